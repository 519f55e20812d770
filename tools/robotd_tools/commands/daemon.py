"""Commands for the daemon and its logs."""

import contextlib
import json
import math
import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from robotd.errors import SettingsError, UserError, printable
from robotd_tools.commands.options import (
    PACE_HELP,
    SEED_HELP,
    Behaviour,
    Ctl,
    Key,
    Kind,
    Port,
    Pub,
    Sets,
    Task,
)
lazy from robotd.agent.kinds import agent_settings
lazy from robotd.agent.task.settings import doing
lazy from robotd.client import Controller
lazy from robotd.daemon.keys import make_key
lazy from robotd.daemon.log import replay as again
lazy from robotd.daemon.log.export import write_csv, write_mcap
lazy from robotd.daemon.log.records import parts
lazy from robotd.daemon.loop import loop, stop_on_signals
lazy from robotd.daemon.settings import LIFE_SETTINGS, DaemonSettings
lazy from robotd.daemon.startup import serial_world, started
lazy from robotd.settings import check, override, read_toml
lazy from robotd_sim.live import PacedWorld
lazy from robotd_sim.runner.seeds import run_seeds
lazy from robotd_sim.worlds.kinds import world_settings

app = typer.Typer()

Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML settings file.")]
Log = Annotated[Path, Argument(help="A state folder, or one segment in its log/.")]


@app.command()
def run(
    port: Port = None,
    robot: Kind = None,
    world: Annotated[
        str | None, Option(metavar="KIND", help="A simulated world, such as arena.")
    ] = None,
    task: Task = None,
    config: Config = None,
    sets: Sets = None,
    behaviour: Behaviour = None,
    seed: Annotated[int | None, Option(metavar="N", help=SEED_HELP)] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Stop after this many ticks.")] = None,
    pace: Annotated[float | None, Option(metavar="X", help=PACE_HELP)] = None,
    state_dir: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for checkpoints and the log.")
    ] = None,
    pub: Pub = None,
    ctl: Ctl = None,
) -> None:
    """Run the daemon, on a robot or in a simulated world."""
    flags: dict[str, Any] = {"robot.port": port, "robot.kind": robot, "world.kind": world}
    flags |= {"seed": seed, "steps": steps, "pace": pace}
    flags |= {"state_dir": state_dir, "pub": pub, "ctl": ctl}
    settings, world_seed, agent_seed = read_settings(config, sets, flags, task)
    folder = settings.state_dir if settings.world is None else None
    if folder and (lived := folder / LIFE_SETTINGS).is_file():
        typer.echo(printable(f"This is a trial's life, whose settings are in {lived}."), err=True)
        settings, world_seed, agent_seed = read_settings(config, sets, flags, task, under=lived)
    chosen = settings.task
    if settings.world is not None:
        if chosen and settings.world.get("kind") != "arena":
            raise SettingsError("a task needs a robot, or the arena as its world.")
        simulated = world_settings(
            settings.world | ({"task": chosen.model_dump()} if chosen else {})
        )
        chosen = getattr(simulated, "task", None)
        place = simulated.model_dump(mode="json") | {"seed": world_seed}
        usual = simulated.default_agent
        open_world: Any = partial(PacedWorld, simulated, world_seed, settings.pace)
    elif settings.robot:
        (place, open_world), usual = serial_world(settings.robot, chosen), {"kind": "robot"}
    else:
        raise SettingsError(
            "there is nothing to run. Give a robot's --port, such as /dev/ttyUSB0,\n"
            "or a simulated --world, such as arena. `robotd demo` needs neither."
        )
    agent = agent_settings(doing(chosen, _agent_table(settings, usual)))
    # Imported before a long first compile, during which an upgrade might replace the files.
    run_until = loop
    with started(settings, agent, agent_seed, place, open_world, behaviour) as daemon:
        stop, last = stop_on_signals(), settings.steps or math.inf
        run_until(daemon, lambda: stop.is_set() or daemon.steps >= last)


@app.command(context_settings={"ignore_unknown_options": True})
def ctl(
    cmd: Annotated[str, Argument(metavar="COMMAND", help="The request, such as status.")],
    words: Annotated[list[str] | None, Argument(metavar="ARGS", help="What it takes.")] = None,
    endpoint: Annotated[
        str | None,
        Option("--ctl", metavar="ENDPOINT", help="The daemon's endpoint, if it is not found."),
    ] = None,
    key: Key = None,
) -> None:
    """Send a request, and print the reply as JSON.

    COMMAND is one of: status, pause, resume, reward VALUE, drive ACTION, drive LEFT RIGHT, release,
    signal NAME=VALUE ..., behaviour NAME, freeze, thaw, save [NAME], load NAME, forget.
    """
    arguments = _arguments(cmd, words) if words else {}
    print(json.dumps(Controller(endpoint, key).request(cmd, **arguments), indent=2))


@app.command()
def keys(
    folder: Annotated[Path, Argument(help="The daemon's key folder; made if need be.")],
    name: Annotated[str, Argument(help="Whom the key is for.")] = "client",
) -> None:
    """Make a key that may reach the daemon over TCP."""
    key = make_key(folder, name)
    print(f"Start or restart the daemon with: --set keys={folder} --ctl tcp://0.0.0.0:9873")
    print(f"Move {key} to the other machine, and there:")
    print(f"robotd ctl status --ctl tcp://HOST:9873 --key {key.name}")


@app.command()
def replay(
    log: Log,
    task: Task = None,
    config: Config = None,
    sets: Sets = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save the final agent, as NAME.npz.")
    ] = None,
) -> None:
    """Replay a log, and check that the agent does the same again.

    With --task, --config or --set, train a blank agent with those settings on it instead.
    """
    if task or config or sets:
        agents = [part.header.agent for _, part in parts(log, limit=0)]
        logged = agents[-1] if agents else {}
        settings, _, seed = read_settings(config, sets, {}, task, logged.get("task"))
        if settings.task:  # these are the default controller's
            logged = {key: value for key, value in logged.items() if key not in ("alpha", "gamma")}
        seeded = settings.model_fields_set & {"seed", "agent_seed"}
        agent = agent_settings(doing(settings.task, _agent_table(settings, logged)))
        done = again.retrain(log, agent, seed if seeded else None)
        verdict = f"Trained on {done.ticks:,} ticks."
    else:
        done = again.reproduce(log)
        verdict = (
            f"Replayed {done.ticks:,} ticks. Every action, prediction and later checkpoint "
            f"({done.checkpoints}) came out identical."
        )
    for note in done.skipped:
        typer.echo(f"Skipped: {printable(note)}", err=True)
    if not done.life:
        raise UserError(f"nothing in {log} can be replayed. Name a whole segment or state folder.")
    if done.differences:
        raise UserError(
            f"the replay differs from the log, first at {done.differences[0]}.\n"
            "It is exact only with the same version of robotd, on the same kind of processor."
        )
    print(verdict)
    if status := done.life.agent.status():
        status.get("task", {}).pop("life", None)
        print(json.dumps(status, indent=2))
    if out:
        done.life.save(out)


@app.command()
def export(
    log: Log,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="FILE.csv or FILE.mcap. Without it, CSV is printed."),
    ] = None,
) -> None:
    """Write a log's ticks as CSV, or all its messages as MCAP."""
    parts(log)  # refuses, if there is no log, before `out` is overwritten
    if out is None:
        write_csv(log, sys.stdout)
        return
    if out.suffix.lower() == ".csv":
        with out.open("w", encoding="utf-8", newline="") as text:
            ticks = write_csv(log, text)
    elif out.suffix.lower() == ".mcap":
        with out.open("wb") as binary:
            ticks = write_mcap(log, binary)
    else:
        raise UserError(f"cannot tell the format from {out}. End its name in .csv or .mcap.")
    print(f"Wrote {ticks:,} ticks to {out}.")


@app.command()
def install() -> None:
    """Install the systemd service. Needs sudo.

    This also installs its udev rule and its settings file.
    """
    package = Path(__file__).parents[1]
    # A wheel has the files inside the package, and a checkout at its top.
    folder = next(p for p in (package / "systemd", package.parents[1] / "systemd") if p.is_dir())
    os.execvp("sh", ["sh", str(folder / "install.sh"), sys.executable])


def _arguments(cmd: str, words: list[str]) -> dict[str, Any]:
    """A request's keys. What is no number stays text, for the daemon to explain."""

    def number(text: str) -> float | str:
        with contextlib.suppress(ValueError):
            return float(text)
        return text

    text = " ".join(words)
    if cmd == "signal":
        pairs = (word.partition("=") for word in text.replace(",", " ").split())
        return {"values": {name: number(value) for name, _, value in pairs}}
    speeds = [number(word) for word in text.strip("[]").replace(",", " ").split()]
    if cmd == "drive":
        is_name = len(speeds) == 1 and not isinstance(speeds[0], float)
        return {"action": text} if is_name or text.isdigit() else {"wheels": speeds}
    return {"value": number(text)} if cmd == "reward" else {"name": text}


def assignments(flags: dict[str, Any]) -> list[str]:
    """The flags that were given, in the KEY=VALUE form of --set."""
    given = {key: value for key, value in flags.items() if value is not None}
    return [f"{k}={json.dumps(v, ensure_ascii=False, default=str)}" for k, v in given.items()]


def read_settings(
    config: Path | None,
    sets: list[str] | None,
    flags: dict[str, Any],
    task: str | None,
    usual_task: dict[str, Any] | None = None,
    under: Path | None = None,
) -> tuple[DaemonSettings, int, int]:
    """The file's settings under --set and then `flags`, and the world's and the agent's seeds.

    Whatever tables the file lacks, and keys of `[robot]`, come from the file `under`.
    """
    given, base = (read_toml(path) if path else {} for path in (config, under))
    table = base | given
    if isinstance(base.get("robot"), dict) and isinstance(given.get("robot"), dict):
        table["robot"] = base["robot"] | given["robot"]
    if task:
        table["task"] = task
    elif usual_task:
        table.setdefault("task", dict(usual_task))
    if isinstance(table.get("task"), str):  # so that --set can amend it
        table["task"] = {"like": table["task"]}
    override(table, [*(sets or []), *assignments(flags)])
    settings = check(DaemonSettings, table)
    world_seed, agent_seed = run_seeds(settings.seed)
    return (
        settings,
        world_seed if settings.world_seed is None else settings.world_seed,
        agent_seed if settings.agent_seed is None else settings.agent_seed,
    )


def _agent_table(settings: DaemonSettings, usual: dict[str, Any]) -> dict[str, Any]:
    """An `[agent]` that names no kind amends the usual one."""
    return settings.agent if "kind" in settings.agent else usual | settings.agent
