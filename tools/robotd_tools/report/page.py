"""A report as blocks, written as a web page with its figures and summary, or to the terminal."""

import base64
import csv
import dataclasses
import io
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rich.console
import rich.table
from matplotlib.figure import Figure
from rich.text import Text

from robotd import __version__
from robotd.errors import printable
from robotd.files import csv_text
from robotd_tools.report.plotting import fit_labels

FORMAT = 1

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 68em; margin: 2em auto;
       padding: 0 1em; overflow-wrap: break-word }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd }
p { margin: .5em 0 } figure { margin: 1.5em 0 } img { max-width: 100% }
figcaption { color: #555; font-size: 90% }
div { overflow-x: auto; margin: 1em 0 }
table { border-collapse: collapse; font-size: 90%; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; text-align: left; border-bottom: 1px solid #e4e4e4 }
td { white-space: nowrap } td:first-child, td:last-child { white-space: normal }
td:first-child { min-width: 9em }
th { border-color: #888; vertical-align: bottom }
"""


class Heading(NamedTuple):
    text: str


class Table(NamedTuple):
    """Each row maps a column's title to its text. Empty columns are left out."""

    rows: Sequence[dict[str, str]]

    def cells(self) -> list[list[str]]:
        titles = [title for title in self.rows[0] if any(row[title] for row in self.rows)]
        return [
            [*map(printable, titles)],
            *([printable(row[title]) for title in titles] for row in self.rows),
        ]


class Plot(NamedTuple):
    name: str
    figure: Figure
    caption: str
    # What it shows, in blocks of rows. Each maps a column to an array, or to one value for all.
    data: Sequence[Mapping[str, Any]]


Block = str | Heading | Table | Plot


class Report(NamedTuple):
    title: str
    brief: list[str | Table]  # opens the page, and is all that the terminal gets
    details: list[Block]
    summary: dict[str, Any]


def write(report: Report, folder: Path, figure_format: str) -> None:
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    parts = [f"<h1>{escape(printable(report.title))}</h1>"]
    captions = []
    for block in [*report.brief, *report.details]:
        match block:
            case Heading(text):
                parts.append(f"<h2>{escape(printable(text))}</h2>")
            case Table(rows) if rows:
                titles, *body = block.cells()
                lines = [_row("th", titles), *(_row("td", row) for row in body)]
                parts.append(f"<div><table>{''.join(lines)}</table></div>")
            case Plot(name, figure, caption, data):
                fit_labels(figure)
                path = folder / "figures" / f"{name}.{figure_format}"
                figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
                if figure_format == "svg":
                    path.write_bytes(svg.getvalue())
                else:
                    figure.savefig(path)
                _write_data(data, path.with_suffix(".csv"))
                caption = printable(caption)
                captions.append(f"{path.name}: {caption}\n")
                source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
                parts.append(
                    f'<figure><img alt="{name}" src="{source}">'
                    f"<figcaption>{escape(caption)}</figcaption></figure>"
                )
            case str():
                parts.append(f"<p>{escape(printable(block))}</p>")
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(printable(report.title))}</title><style>{_STYLE}</style>"
    )
    summary = _plain({"format": FORMAT, "version": __version__, **report.summary})
    (folder / "report.html").write_text("\n".join([head, *parts, "</html>"]), "utf-8")
    (folder / "figures" / "captions.txt").write_text("\n".join(captions), "utf-8")
    (folder / "summary.json").write_text(json.dumps(summary, indent=1) + "\n")


def show(report: Report) -> None:
    console = rich.console.Console(highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(Text(printable(report.title), "bold"))
    for block in report.brief:
        if isinstance(block, str):
            console.print(Text(printable(block)), soft_wrap=not console.is_terminal)
        elif block.rows:
            head, *body = block.cells()
            columns = (rich.table.Column(title, overflow="fold") for title in head)
            table = rich.table.Table(*columns, box=None, pad_edge=False)
            for row in body:
                table.add_row(*map(Text, row))
            console.print("", table, "")


def _write_data(blocks: Sequence[Mapping[str, Any]], path: Path) -> None:
    titles = list(dict.fromkeys(title for block in blocks for title in block))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(titles)
        for block in blocks:
            values = [block.get(title, "") for title in titles]
            rows = max((len(value) for value in values if np.ndim(value)), default=1)
            columns = [
                map(_cell, value.tolist())
                if np.ndim(value)
                else itertools.repeat(_cell(value), rows)
                for value in values
            ]
            writer.writerows(zip(*columns, strict=True))


def _cell(value: object) -> object:
    if isinstance(value, str):
        return csv_text(printable(value))
    return "" if value != value else value  # NaN is blank


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"


def _plain(value: Any) -> Any:
    """`value` in JSON's own types, which have no NaN."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
