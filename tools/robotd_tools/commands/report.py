"""Reports."""

import warnings
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from robotd.errors import UserError

app = typer.Typer()


@app.command()
def report(
    source: Annotated[
        Path,
        Argument(help="An experiment's folder, a daemon's state folder, or a table of scores."),
    ],
    out: Annotated[
        Path | None, Option(help="Where to write. Default: that folder, or NAME-report for a file.")
    ] = None,
    score: Annotated[
        str, Option(help="auc, last-N% (such as last-20%), episode-mean or episode-median.")
    ] = "auc",
    measure: Annotated[
        str | None, Option(help="The measure to score by, or a table's column.")
    ] = None,
    lower: Annotated[
        bool | None,
        Option("--lower-is-better/--higher-is-better", help="Default: by the measure's name."),
    ] = None,
    paired: Annotated[
        bool, Option("--paired", help="In a table, runs of the same number shared a seed.")
    ] = False,
    centre: Annotated[Literal["mean", "median"], Option(help="Of learning curves.")] = "mean",
    band: Annotated[
        Literal["confidence", "tolerance"], Option(help="Of learning curves.")
    ] = "confidence",
    figures: Annotated[Literal["svg", "pdf", "png"], Option(help="The figures' format.")] = "svg",
) -> None:
    """Analyse an experiment, a robot's night, or another tool's scores."""
    if not source.exists():
        raise UserError(f"there is no {source}. Give a folder from `robotd sim`, or a table.")
    import matplotlib

    from robotd.daemon.log.records import is_log
    from robotd_tools.report import page, plotting

    out = out or (source if source.is_dir() else source.with_name(f"{source.stem}-report"))
    with matplotlib.rc_context(plotting.STYLE), warnings.catch_warnings():
        # Steps that no run scored are NaN, and a browser has the glyphs that Matplotlib lacks.
        warnings.filterwarnings("ignore", "Mean of empty|invalid value|Glyph")
        if is_log(source):
            from robotd_tools.report.night import report_night

            found = report_night(source)
        else:
            from robotd_tools.report import experiment, study

            if source.is_dir():
                runs = study.from_experiment(source, measure, score)
            else:
                from robotd_tools.report.table import from_table

                runs = from_table(source, measure, paired)
            runs.lower = lower
            found = experiment.report_study(runs, centre, band)
        page.write(found, out, figures)
    page.show(found)
    print(f"Wrote {out / 'report.html'}, summary.json and figures/.")
