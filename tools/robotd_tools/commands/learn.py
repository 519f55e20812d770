"""Predictions from a logged table."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from robotd.errors import SettingsError, printable

app = typer.Typer()


@app.command()
def learn(
    table: Annotated[Path, Argument(help="A robot's signals, with a row for each time step.")],
    predict: Annotated[list[str], Option(metavar="A,B", help="The columns to predict.")],
    gamma: Annotated[
        list[str] | None,
        Option(metavar="G,H", help="Discounts: G looks 1/(1-G) rows ahead.  [default: 0.95]"),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--from", metavar="C,D", help="The inputs.  [default: every numeric column]"),
    ] = None,
    out: Annotated[Path | None, Option(help="A CSV file for each row's predictions.")] = None,
    sets: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a setting of the learner. Repeatable."),
    ] = None,
) -> None:
    """Learn to predict columns of any robot's log, a row at a time."""
    from robotd.learn.predict.settings import PredictorSettings
    from robotd.settings import Table as Keys
    from robotd.settings import check, override
    from robotd_sim.tables import Table
    from robotd_tools.tables.learn import learn_table

    gammas = list(dict.fromkeys(map(_gamma, _split(gamma or ["0.95"], []))))
    keys: Keys = {}
    override(keys, sets or [])
    settings = check(PredictorSettings, keys)
    source = Table(table)
    asked, given = (
        list(dict.fromkeys(map(source.find, _split(names, source.names))))
        for names in (predict, inputs or [])
    )
    scores, notes = learn_table(source, asked, gammas, given, settings, out)

    for note in notes:
        print(printable(f"robotd: {note}"), file=sys.stderr)
    width = max(len("variance explained"), *(len(printable(name)) for name in scores))
    print(f"{'variance explained':{width}}  all rows  second half")
    for name, shares in scores.items():
        whole, late = ("-" if math.isnan(share) else f"{share:.1%}" for share in shares)
        print(f"{printable(name):{width}}  {whole:>8}  {late:>11}")
    if any(math.isnan(share) for shares in scores.values() for share in shares):
        print("-: the return is constant there, or the table is too short for this gamma")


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
