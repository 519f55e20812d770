"""Offline experiments."""

import math
import re
import shlex
import signal
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option
lazy import numpy as np

from robotd.errors import SettingsError, UserError, printable
from robotd_tools.commands import daemon
from robotd_tools.commands.options import PACE_HELP, Ctl, Kind, Port, Pub, Sets
lazy from robotd.settings import override, read_toml, toml_value
lazy from robotd_sim.conformance import check_agent, check_world
lazy from robotd_sim.runner import pool as runner
lazy from robotd_sim.runner.results import Results, read_row, row_settings
lazy from robotd_sim.runner.shipped import experiment_path, shipped
lazy from robotd_sim.trial.plan import plan_trial
lazy from robotd_sim.trial.run import run_trial

app = typer.Typer()
_MOST_ROWS = 40
_INTERRUPTED = 128 + signal.SIGINT  # the exit status
_TERMINAL_GAP_S, _LOG_GAP_S = 0.1, 5.0  # between lines of progress
_Runs = Annotated[
    int | None, Option(metavar="N", help="Runs of each condition, overriding the file.")
]


@app.command()
def sim(
    experiment: Annotated[str, Argument(help="A shipped experiment, or a TOML file.")] = "",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The results folder.  [default: results/NAME]")
    ] = None,
    runs: _Runs = None,
    sets: Sets = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, max=1024, help="Processes.  [default: one a core]")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on Dask.")] = None,
    shard: Annotated[
        str, Option(metavar="I/N", help="Do only part I of N of the runs, as in a job array.")
    ] = "0/1",
    listing: Annotated[bool, Option("--list", help="List the shipped experiments.")] = False,
    show: Annotated[
        bool, Option("--show", help="Print a shipped experiment's file, to copy and edit.")
    ] = False,
) -> None:
    """Run an experiment: many seeded runs in simulated worlds."""
    if listing:
        _print_table([[name, description] for name, description in shipped().items()], left=2)
        return
    if not experiment:
        raise SettingsError("name an experiment or a file. `robotd sim --list` shows some.")
    path = experiment_path(experiment)
    if show:
        print(path.read_text("utf-8"), end="")
        return
    share = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", shard)
    if not share or int(share[1]) > int(share[2]):
        raise SettingsError(f"--shard takes I/N, with I from 0 to N-1 or 1 to N, not {shard!r}.")

    out = out or Path("results") / path.stem
    # Slurm ends a job that is out of time with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        results = runner.run(
            path,
            out,
            runs=runs,
            sets=sets or [],
            workers=workers,
            scheduler=scheduler,
            shard=(int(share[1]), int(share[2])),
            progress=_Progress(),
        )
    except KeyboardInterrupt:
        print("\nInterrupted. The same command does the runs that are missing.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    _summarise(results)
    print(printable(f"Next: robotd report {shlex.quote(str(out))}"))


@app.command()
def trial(
    experiment: Annotated[str, Argument(help="An experiment's TOML file, or a shipped one.")],
    port: Port = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The results folder.  [default: trials/NAME]")
    ] = None,
    robot: Kind = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A daemon settings file that describes the robot.")
    ] = None,
    runs: _Runs = None,
    sets: Sets = None,
    pub: Pub = None,
    ctl: Ctl = None,
) -> None:
    """Run an experiment on a real robot, which MOVES it."""
    path = experiment_path(experiment)
    table, out = read_toml(path), out or Path("trials") / path.stem
    flags = {"robot.port": port, "robot.kind": robot, "runs": runs, "pub": pub, "ctl": ctl}
    override(table, [*(sets or []), *daemon.assignments(flags)])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        planned = plan_trial(table, read_toml(config) if config else {}, path.stem, out)
        results = run_trial(planned)
    except KeyboardInterrupt:
        print("\nInterrupted. The same command carries on from here.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    _summarise(results)
    if planned.tests:
        print("\nFrozen, at the end of each life:")
        _summarise(planned.tests)
    print(printable(f"Next: robotd report {shlex.quote(str(out))}"))


@app.command()
def repeat(
    folder: Annotated[Path, Argument(help="An experiment's folder.")],
    row: Annotated[int, Argument(help="A number from the `row` column of its runs.csv.")],
    watch: Annotated[
        bool, Option("--watch", help="Run it in the daemon, so that `robotd monitor` can show it.")
    ] = False,
    pace: Annotated[float, Option(metavar="X", help=PACE_HELP)] = 1,
    sets: Sets = None,
) -> None:
    """Repeat one run of an experiment, and compare the results."""
    if watch:
        same = [f"{key}={toml_value(value)}" for key, value in row_settings(folder, row).items()]
        with tempfile.TemporaryDirectory() as blank:
            daemon.run(sets=[*same, f"state_dir={toml_value(blank)}", *(sets or [])], pace=pace)
        return
    if sets:
        raise SettingsError("--set changes the daemon's settings, so it needs --watch.")
    again, recorded = runner.repeat(folder, row)[0].table[0], read_row(folder, row)
    rows = [[key, recorded[key], str(again[key].item())] for key in again.dtype.names or ()]
    _print_table([["", "recorded", "repeated"], *rows], left=1)
    if not all(old == new or math.isclose(float(old), float(new)) for _, old, new in rows):
        raise UserError("the run went differently: the code, the CPU or a data file has changed.")
    print("The same. Add --watch to follow it in `robotd monitor`.")


@app.command()
def check(
    agent: Annotated[str, Option(metavar="MODULE:CLASS", help="Your agent.")] = "",
    world: Annotated[
        str, Option(metavar="MODULE:CLASS", help="Your world, or the world to check your agent in.")
    ] = "",
    sets: Sets = None,
) -> None:
    """Check that your own agent or world keeps to the interface."""
    if not (agent or world):
        raise SettingsError("give --agent MODULE:CLASS, --world MODULE:CLASS, or both.")
    tables = {"agent": {"kind": agent}, "world": {"kind": world}}
    override(tables, sets or [])
    if world:
        check_world(tables["world"])
        print(printable(f"{world} conforms."))
    if agent:
        saved = check_agent(tables["agent"], tables["world"] if world else None)
        print(printable(f"{agent} conforms. Checkpoints keep: {', '.join(saved) or 'nothing'}."))


class _Progress:
    """One line rewritten on a terminal, or a line now and then in a log."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._shown = 0.0

    def __call__(self, done: int, total: int) -> None:
        now, terminal = time.monotonic(), sys.stderr.isatty()
        text = f"{done:,} of {total:,} runs" if total else "No runs are missing."
        if 0 == done < total:
            text += " (the first may wait for a compile)"
        elif done < total:
            # The pace is taken from the first batch on, to leave compiling out.
            if not self._first:
                self._first, self._shown = (now, done), now
            if now - self._shown < (_TERMINAL_GAP_S if terminal else _LOG_GAP_S):
                return
            left_s = int((now - self._first[0]) * (total - done) / (done - self._first[1]))
            self._shown, text = now, f"{text}, {timedelta(seconds=left_s)} left"
        start = "\r\x1b[K" if terminal else ""  # which clears the line
        end = "" if terminal and done < total else "\n"
        print(start + text, end=end, file=sys.stderr, flush=True)


def _summarise(results: Results) -> None:
    several_worlds = len({condition.world for condition in results.conditions}) > 1
    counts = ["episodes", "cutoffs", "diverged"]
    rows = [["agent", "measure", "runs", "auc", "std. error", "auc_final", *counts]]
    for index, condition in enumerate(results.conditions[:_MOST_ROWS]):
        if len(table := results.scores(index)[0]):
            with np.errstate(all="ignore"):
                error = table["auc"].std() / np.sqrt(len(table) - 1)
                scores = [table["auc"].mean(), error, table["auc_final"].mean()]
            name = f"{condition.world}: {condition.label}" if several_worlds else condition.label
            rows.append([name, condition.measure, str(len(table))])
            rows[-1] += [f"{score:.{n}g}" for score, n in zip(scores, (5, 2, 5), strict=True)]
            rows[-1] += [f"{table[count].sum():,}" for count in counts]
    _print_table(rows, left=2)
    if (more := len(results.conditions) - _MOST_ROWS) > 0:
        print(f"and {more:,} more settings, in runs.csv")


def _print_table(rows: list[list[str]], left: int) -> None:
    """The first `left` columns are flush left, and the rest flush right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{'<' if i < left else '>'}{widths[i]}}" for i, cell in enumerate(row))
        print("  ".join(cells).rstrip())
