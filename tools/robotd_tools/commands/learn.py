"""Predictions from a logged table."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from robotd.errors import SettingsError, printable
from robotd_tools.commands.options import Sets
lazy from robotd.learn.predict.settings import PredictorSettings
lazy from robotd.settings import Table as Keys
lazy from robotd.settings import check, override
lazy from robotd_sim.logs.log import Log
lazy from robotd_tools.tables import plot as plotting
lazy from robotd_tools.tables.learn import learn_log

app = typer.Typer()


@app.command()
def learn(
    table: Annotated[Path, Argument(help="A table, a serial capture or a ROS export.")],
    predict: Annotated[list[str], Option(metavar="A,B", help="The columns to predict.")],
    gamma: Annotated[
        list[str] | None,
        Option(metavar="G,H", help="Discounts: G looks 1/(1-G) rows ahead.  [default: 0.95]"),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--from", metavar="C,D", help="The inputs.  [default: every numeric column]"),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV file for each row's predictions.")
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="A PNG, SVG or PDF plot of the predictions and their returns."),
    ] = None,
    keep_glitches: Annotated[
        bool, Option("--keep-glitches", help="Also learn from rare outliers.")
    ] = False,
    sets: Sets = None,
) -> None:
    """Learn to predict columns of any robot's log, row by row."""
    gammas = list(dict.fromkeys(map(_gamma, _split(gamma or ["0.95"], []))))
    keys: Keys = {}
    override(keys, sets or [])
    settings = check(PredictorSettings, keys)
    if plot:
        _check_plot(plot, table, out)
    typed = predict + (inputs or [])
    source = Log(table, typed + _split(typed, []))
    asked, given = (
        list(dict.fromkeys(map(source.find, _split(names, source.names))))
        for names in (predict, inputs or [])
    )
    predictions, notes = learn_log(source, asked, gammas, given, settings, out, keep_glitches)
    scores = {prediction.name: prediction.explained() for prediction in predictions}

    for note in notes:
        print(printable(f"robotd: {note}"), file=sys.stderr)
    width = max(len("variance explained"), *(len(printable(name)) for name in scores))
    print(f"{'variance explained':{width}}  all rows  second half")
    for name, shares in scores.items():
        whole, late = ("-" if math.isnan(share) else f"{share:.1%}" for share in shares)
        print(f"{printable(name):{width}}  {whole:>8}  {late:>11}")
    if any(math.isnan(share) for shares in scores.values() for share in shares):
        print("-: the return is constant there, or the table is too short for this gamma")
    if plot:
        plotting.plot(predictions, plot)
        if len(predictions) > plotting.MAX_PLOTTED:
            print(f"robotd: --plot drew only the first {plotting.MAX_PLOTTED}.", file=sys.stderr)


def _check_plot(plot: Path, table: Path, out: Path | None) -> None:
    if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise SettingsError(f"--plot takes a name that ends in .png, .svg or .pdf, not {plot}.")
    if plot.resolve() in (table.resolve(), out and out.resolve()):
        raise SettingsError(f"--plot would overwrite {plot}. Name another file.")
    if not plot.parent.is_dir():
        raise SettingsError(f"cannot write {plot}: there is no folder {plot.parent}.")


def _split(options: list[str], whole: list[str]) -> list[str]:
    """Comma-separated items. One of `whole` may itself hold a comma."""
    return [part for text in options for part in ([text] if text in whole else text.split(","))]


def _gamma(text: str) -> float:
    try:
        if 0 <= float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise SettingsError(f"--gamma takes numbers from 0 to under 1, such as 0.95, not {text!r}.")
