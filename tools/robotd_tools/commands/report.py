"""Reports."""

import shlex
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option
lazy import matplotlib

from robotd.errors import UserError
lazy from robotd.daemon.log.records import is_log
lazy from robotd_sim.runner.results import MANIFEST
lazy from robotd_tools.report import editing, experiment, page, plotting, study
lazy from robotd_tools.report.night import report_night
lazy from robotd_tools.report.outside.columns import Choices
lazy from robotd_tools.report.outside.table import from_tables

app = typer.Typer()


def _column(what: str) -> Any:
    return Option(metavar="COLUMN", help=f"In a table: {what}.")


@app.command()
def report(
    source: Annotated[
        Path,
        Argument(
            help="An experiment's folder, a daemon's state folder, or another tool's results: "
            "a table, or a folder of tables."
        ),
    ],
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="Where to write. Default: that folder, or NAME-report for a file."
        ),
    ] = None,
    score: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auc, last-N% (such as last-20%), final, episode-mean or episode-median.",
        ),
    ] = "auc",
    measure: Annotated[
        str | None,
        Option(metavar="NAME", help="The measure to score by, or a table's column or metric."),
    ] = None,
    lower: Annotated[
        bool | None,
        Option("--lower-is-better/--higher-is-better", help="Default: by the measure's name."),
    ] = None,
    agent: Annotated[list[str] | None, _column("the agent. May be repeated")] = None,
    world: Annotated[list[str] | None, _column("the world or task. May be repeated")] = None,
    setting: Annotated[list[str] | None, _column("a swept setting. May be repeated")] = None,
    run: Annotated[str | None, _column("the run or seed")] = None,
    step: Annotated[str | None, _column("the step of a learning curve")] = None,
    pool: Annotated[
        list[str] | None, _column("a column to pool the runs over. May be repeated")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="In a table: the rows to keep. May be repeated."),
    ] = None,
    wide: Annotated[
        Literal["agent", "run", "world"] | None,
        Option(help="In a table with many columns of scores: what each column stands for."),
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="In a table: the decimal mark.")
    ] = None,
    paired: Annotated[
        bool, Option("--paired", help="In a table: runs of the same number shared a seed.")
    ] = False,
    centre: Annotated[
        Literal["mean", "median"], Option(help="The line of a learning curve.")
    ] = "mean",
    band: Annotated[
        Literal["confidence", "tolerance"], Option(help="The band around a learning curve.")
    ] = "confidence",
    figures: Annotated[Literal["svg", "pdf", "png"], Option(help="The figures' format.")] = "svg",
    size: Annotated[
        str,
        Option(
            metavar="WIDTH",
            help="Of figures: screen, page, column, or inches such as 5.5 or 3.3x2.4.",
        ),
    ] = "screen",
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Rename an agent or a world. May be repeated."),
    ] = None,
    edit: Annotated[
        str | None,
        Option(
            metavar="FIGURE",
            help="The figure that --title, --xlabel, --ylabel, --xlim and --ylim change. "
            "Default: the first.",
        ),
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="That figure's title.")] = None,
    xlabel: Annotated[str | None, Option(metavar="TEXT", help="The label of its x axis.")] = None,
    ylabel: Annotated[str | None, Option(metavar="TEXT", help="The label of its y axis.")] = None,
    xlim: Annotated[str | None, Option(metavar="LOW:HIGH", help="Its limits in x.")] = None,
    ylim: Annotated[str | None, Option(metavar="LOW:HIGH", help="Its limits in y.")] = None,
) -> None:
    """Analyse an experiment, a robot's log, or other tools' results."""
    if not source.exists():
        raise UserError(f"there is no {source}. Give a folder from `robotd sim`, or a table.")
    if not (source.is_dir() or source.is_file()):
        raise UserError(f"{source} is not a plain file. Save the table as one.")
    if not all(all(each.rpartition("=")) for each in rename or []):
        raise UserError("--rename takes OLD=NEW, such as sarsa='Sarsa(λ)'.")
    out = out or (source if source.is_dir() else source.with_name(f"{source.stem}-report"))
    is_table = not (is_log(source) or (source / MANIFEST).exists())
    if not is_table and any((agent, world, setting, run, step, pool, only, wide, decimal)):
        raise UserError(f"{source} is robotd's own, so leave out the options for a table.")
    with matplotlib.rc_context(plotting.style(size)), warnings.catch_warnings():
        # Steps that no run scored are NaN, and a browser has the glyphs that Matplotlib lacks.
        warnings.filterwarnings("ignore", "Mean of empty|invalid value|overflow|Glyph")
        if is_log(source):
            found = report_night(source)
        else:
            if is_table:
                choices = Choices(
                    agent=agent or (),
                    world=world or (),
                    setting=setting or (),
                    run=run,
                    step=step,
                    measure=measure,
                    pool=pool or (),
                    only=only or (),
                    wide=wide,
                    decimal=decimal,
                    paired=paired,
                )
                runs = from_tables(source, choices, score)
            else:
                runs = study.from_experiment(source, measure, score)
            runs.lower = lower
            runs.rename(rename or [])
            found = experiment.report_study(
                runs, centre, band, shlex.join(["robotd", *sys.argv[1:]])
            )
        editing.edit(found, edit, editing.Edits(title, xlabel, ylabel, xlim, ylim))
        page.write(found, out, figures)
    page.show(found)
    print(f"Wrote {out / 'report.html'}, summary.json and figures/.")
