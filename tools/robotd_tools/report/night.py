"""The report on a daemon's log: the story of a robot's night."""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, MultipleLocator

from robotd.client import Map
from robotd.daemon.log import steady_messages
from robotd.errors import UserError
from robotd_tools.report.learning import report_tasks
from robotd_tools.report.page import Heading, Plot, Report, Table
from robotd_tools.report.plotting import COLOURS, panels, pen
from robotd_tools.report.stints import read_stints
from robotd_tools.report.words import clock, number, percent

QUESTIONS = ("bump_left", "bump_right", "bump_both")
EXCERPT_S = 12
MAX_ROWS = 300
_TICK = np.dtype(
    [(name, float) for name in ("time", "reward", "forward_mm")]
    + [("bumped", float, 3), ("predicted", float, 3)]
)


@dataclass
class Night:
    ticks: Any = None  # of _TICK, with NaN for what this world lacks
    tick_s: float = math.nan
    # From statuses: a panel's label, then a line's name, then (time, value) pairs.
    gauges: dict[str, dict[str, list[tuple[float, float]]]] = field(default_factory=dict)
    presses: list[tuple[float, float]] = field(default_factory=list)
    stops: list[Map] = field(default_factory=list)
    events: list[Map] = field(default_factory=list)

    def stop(self, now: float, state: str, reason: str) -> None:
        self.end_stop(now)
        self.stops.append({"time": now, "state": state, "reason": reason, "seconds": None})

    def end_stop(self, now: float) -> None:
        if self.stops and self.stops[-1]["seconds"] is None:
            self.stops[-1]["seconds"] = now - self.stops[-1]["time"]

    def bumps(self) -> Any:
        """1 at each tick that begins a touch."""
        return np.diff(self.ticks["bumped"].max(1), prepend=0).clip(0)


def report_night(path: Path) -> Report:
    night = _read(path)
    ticks, last = night.ticks, night.ticks[-len(night.ticks) // 10 :]
    of_tasks, details, tasks = report_tasks(read_stints(path))
    summary = {
        "start": ticks["time"][0],
        "end": ticks["time"][-1],
        "ticks": len(ticks),
        "robot_s": len(ticks) * night.tick_s,
        # One task's reward cannot be pooled with another's, nor with the world's.
        "reward_per_tick": math.nan if tasks else ticks["reward"].mean(),
        "tasks": tasks,
        "distance_m": ticks["forward_mm"].clip(0).sum() / 1000,
        "bumps": night.bumps().sum(),
        "final_bumps_per_m": _per_metre(
            night.bumps()[-len(last) :].sum(), last["forward_mm"].clip(0).sum()
        ),
        "praise": sum(value > 0 for _, value in night.presses),
        "blame": sum(value < 0 for _, value in night.presses),
        "last": {
            label: {name: line[-1][1] for name, line in lines.items()}
            for label, lines in night.gauges.items()
        },
        "stops": night.stops,
    }
    details += [Heading("Over time"), _timeline(night, with_reward=not tasks)]
    if night.bumps().any() and np.isfinite(ticks["predicted"]).any():
        details += [Heading("Predictions, and the bumps that followed"), _excerpts(night)]
    events = [{"time": clock(event["time"]), "event": event["text"]} for event in night.events]
    for title, rows in (("Earlier stops", _stop_rows(night.stops[:-10])), ("Other events", events)):
        if rows:
            details += [Heading(title), Table(rows[-MAX_ROWS:])]
        if len(rows) > MAX_ROWS:
            details.append(f"These are the last {MAX_ROWS} of {len(rows):,}.")
    opening, *rest = _brief(night, summary)
    brief = [opening, *of_tasks, *rest]
    return Report(f"The log in {path.resolve().name}", brief, details, summary)


def _read(path: Path) -> Night:
    night, numbers = Night(), array("d")
    alive, seen = False, 0.0
    for topic, fields in steady_messages(path):
        now = fields["time"]
        if topic == "tick":
            sensors, predictions = fields["sensors"], fields["predictions"]
            numbers.extend((now, fields["reward"], sensors.get("forward_mm", math.nan)))
            numbers.extend(
                [of.get(q, math.nan) for of in (sensors, predictions) for q in QUESTIONS]
            )
            night.end_stop(now)
        elif topic == "status":
            night.tick_s = fields["tick_s"]
            for label, name, value in _gauges(fields):
                night.gauges.setdefault(label, {}).setdefault(name, []).append((now, value))
        elif (kind := fields["kind"]) == "press":
            night.presses.append((now, fields["value"]))
        elif kind == "start":
            if alive:
                night.stop(seen, "daemon gone", "it ended without a word: a kill or a power cut")
            alive = True
        elif kind == "exit":
            night.stop(now, "daemon stopped", fields["text"])
            alive = False
        elif kind == "episode":
            pass  # there are thousands, and each task's figure has them
        elif kind != "state":
            night.events.append(fields)
        elif fields["state"] != "running" and (numbers or fields["state"] != "connecting"):
            night.stop(now, fields["state"], fields["reason"])
        seen = now
    if not numbers:
        raise UserError(f"the log in {path} has no tick yet. Let the robot run first.")
    night.ticks = np.frombuffer(numbers, _TICK)
    return night


def _gauges(status: Map) -> Iterator[tuple[str, str, float]]:
    for question, score in list(status.get("verified", {}).items())[: len(COLOURS)]:
        if score["count"]:
            yield "verified error (RMS)", question, score["rmse"]
    if (charge := (status.get("battery") or {}).get("charge")) is not None:
        yield "battery (%)", "", 100 * charge
    for name in ("p50", "p99", "max"):
        if value := status["timing"].get(f"{name}_ms"):
            yield "time per tick (ms)", name, value


def _brief(night: Night, facts: Map) -> Iterator[str | Table]:
    reward = number(facts["reward_per_tick"], 3)
    yield (
        f"From {clock(facts['start'])} to {clock(facts['end'])}: {facts['ticks']:,} ticks"
        + (f", with a mean reward of {reward}." if reward else ".")
    )
    if facts["distance_m"] > 0:
        lately = number(facts["final_bumps_per_m"], 2) or "it drove nowhere"
        yield (
            f"In {_lasting(facts['robot_s'])} of robot time it drove {facts['distance_m']:,.1f} m "
            f"and bumped {facts['bumps']:,.0f} times: {facts['bumps'] / facts['distance_m']:.2f} "
            f"a metre, and {lately} in the last tenth."
        )
    if errors := facts["last"].get("verified error (RMS)"):
        listed = ", ".join(f"{question} {number(error, 2)}" for question, error in errors.items())
        yield f"Verified error (RMS) at the end: {listed}."
    if night.presses:
        yield f"Human reward: {facts['praise']} presses to praise, and {facts['blame']} to blame."
    if battery := night.gauges.get("battery (%)"):
        first, last = battery[""][0][1], battery[""][-1][1]
        yield f"The battery went from {percent(first / 100)} to {percent(last / 100)}."
    if timing := night.gauges.get("time per tick (ms)"):
        yield f"The slowest tick took {number(max(ms for _, ms in timing['max']), 3)} ms."
    yield f"Stops: {len(night.stops):,}." + " The last ten:" * (len(night.stops) > 10)
    yield Table(_stop_rows(night.stops[-10:]))


def _stop_rows(stops: list[Map]) -> list[dict[str, str]]:
    return [
        {
            "time": clock(stop["time"]),
            "state": stop["state"],
            "lasted": "" if stop["seconds"] is None else _lasting(stop["seconds"]),
            "reason": stop["reason"],
        }
        for stop in stops
    ]


def _timeline(night: Night, with_reward: bool) -> Plot:
    ticks = night.ticks
    starts = np.linspace(0, len(ticks), np.clip(len(ticks) // 640, 1, 150), False).astype(int)
    sizes = np.diff(starts, append=len(ticks))
    times = ticks["time"][starts + sizes // 2]
    rewards, bumps, forward_mm = (
        np.add.reduceat(column, starts)
        for column in (ticks["reward"], night.bumps(), ticks["forward_mm"].clip(0))
    )
    charts: dict[str, dict[str, Any]] = {}
    if (forward_mm > 0).any():
        charts["bumps per metre"] = {"": np.c_[times, _per_metre(bumps, forward_mm)]}
    if with_reward or not (charts or night.gauges):
        charts["reward per tick"] = {"": np.c_[times, rewards / sizes]}
    charts |= night.gauges
    if night.presses:
        when, value = np.transpose(night.presses)
        charts["presses so far"] = {
            "praise": np.c_[when, np.cumsum(value > 0)],
            "blame": np.c_[when, np.cumsum(value < 0)],
        }
    figure, axes = panels([""] * len(charts), columns=1, height_in=1.05)
    start, end = ticks["time"].min(), ticks["time"].max() + 1
    steps_s = (5, 15, 60, 300, 900, 3600, 3 * 3600, 12 * 3600)
    step_s = next((s for s in steps_s if end - start < 9 * s), 86400 * ((end - start) // 5e5 + 1))
    form = "%H:%M:%S" if step_s < 60 else "%H:%M" if step_s < 12 * 3600 else "%d %b %H:%M"
    for ax, (label, lines) in zip(axes, charts.items(), strict=True):
        for index, (name, line) in enumerate(lines.items()):
            x, y = np.transpose(line[:: len(line) // 2000 + 1])
            ax.plot(x, y, marker="o" * (len(x) < 20), label=name, **pen(index))
        for_stops = [(stop["time"], stop["seconds"] or 0) for stop in night.stops[-MAX_ROWS:]]
        ax.broken_barh(for_stops, (0, 1), transform=ax.get_xaxis_transform(), color="0.85")
        if any(lines):
            ax.legend(loc="lower right", bbox_to_anchor=(1, 0.92), ncols=len(lines))
        ax.set(ylabel=label, xlim=(start, end), ylim=(min(0, ax.dataLim.y0), None))
        ax.xaxis.set_major_locator(MultipleLocator(step_s))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda at, _: clock(at, form)))
    axes[-1].set_xlabel("local time")
    caption = (
        f"One life, so there are no bands. Rates are over stretches of {sizes[0]:,} ticks. "
        "Verified error compares predictions with the returns that followed. Grey marks a stop."
    )
    return Plot("night", figure, caption)


def _excerpts(night: Night) -> Plot:
    bumps, tick_s = np.flatnonzero(night.bumps() > 0), night.tick_s
    chosen = np.unique(bumps[[min(2, len(bumps) - 1), len(bumps) // 2, -1]])
    titles = [f"{_lasting(at * tick_s)} of robot time" for at in chosen]
    key: Any = {"prediction": pen(0), "real bump": {"color": COLOURS[4], "linewidth": 5}}
    figure, axes = panels(titles + [""] * 2 * len(chosen), key, columns=len(chosen), height_in=0.9)
    for index, ax in enumerate(axes):
        question, at = index // len(chosen), chosen[index % len(chosen)]
        rows = np.arange(max(0, at - int(EXCERPT_S / tick_s)), min(at + 10, len(night.ticks)))
        x, ticks = (rows - at) * tick_s, night.ticks[rows]
        ax.vlines(x[ticks["bumped"][:, question] > 0], 0, 1, color=COLOURS[4])
        ax.plot(x, ticks["predicted"][:, question], **pen(0))
        ax.set(ylabel=QUESTIONS[question], xlabel="robot time (s)", ylim=(0, 1.05))
    caption = (
        "The seconds up to an early, a middle and the last bump. Each prediction is of rolling "
        "forward, so one that rises with no bump after it may mean that the robot turned away."
    )
    return Plot("predictions", figure, caption)


def _per_metre(bumps: Any, forward_mm: Any) -> Any:
    return bumps * 1000 / np.where(forward_mm > 0, forward_mm, np.nan)


def _lasting(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))) if math.isfinite(seconds) else "unknown"
