"""The report on a daemon's log: the story of a robot's night."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from robotd.client import Map
from robotd.daemon.log.clock import Clock
from robotd.errors import UserError
from robotd_tools.report.learning import report_tasks
from robotd_tools.report.night_figures import excerpts, timeline
from robotd_tools.report.night_log import BATTERY, Night, per_metre, read_night
from robotd_tools.report.page import Heading, Report, Table
from robotd_tools.report.stints import read_stints
from robotd_tools.report.words import clock, lasting, number, percent

MAX_ROWS = 300


def report_night(path: Path) -> Report:
    steady = Clock.of(path)
    night = read_night(steady.parts(path))
    if not len(night.ticks):
        raise UserError(f"the log in {path} has no tick yet. Let the robot run first.")
    ticks, last = night.ticks, night.ticks[-len(night.ticks) // 10 :]
    of_tasks, details, tasks = report_tasks(read_stints(path, steady))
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
        "final_bumps_per_m": per_metre(
            night.bumps()[-len(last) :].sum(), last["forward_mm"].clip(0).sum()
        ),
        "praise": sum(value > 0 for _, value in night.presses),
        "blame": sum(value < 0 for _, value in night.presses),
        "last": {
            label: {name: line[-1][1] for name, line in lines.items()}
            for label, lines in night.gauges.items()
        },
        "stops": night.stops,
        "clock_steps_s": [step.seconds for step in steady.steps],
    }
    details += [Heading("Over time"), timeline(night, with_reward=not tasks)]
    if night.bumps().any() and np.isfinite(ticks["predicted"]).any():
        details += [Heading("Predictions, and the bumps that followed"), excerpts(night)]
    events = [{"time": clock(event["time"]), "event": event["text"]} for event in night.events]
    for title, rows in (("Earlier stops", _stop_rows(night.stops[:-10])), ("Other events", events)):
        if rows:
            details += [Heading(title), Table(rows[-MAX_ROWS:])]
        if len(rows) > MAX_ROWS:
            details.append(f"These are the last {MAX_ROWS} of {len(rows):,}.")
    opening, *rest = _brief(night, summary)
    brief = [opening, *of_tasks, *rest]
    return Report(f"The log in {path.resolve().name}", brief, details, summary)


def _brief(night: Night, facts: Map) -> Iterator[str | Table]:
    reward = number(facts["reward_per_tick"], 3)
    yield (
        f"From {clock(facts['start'])} to {clock(facts['end'])}: {facts['ticks']:,} ticks"
        + (f", with a mean reward of {reward}." if reward else ".")
    )
    if facts["distance_m"] > 0:
        lately = number(facts["final_bumps_per_m"], 2) or "it drove nowhere"
        yield (
            f"In {lasting(facts['robot_s'])} of robot time it drove {facts['distance_m']:,.1f} m "
            f"and bumped {facts['bumps']:,.0f} times: {facts['bumps'] / facts['distance_m']:.2f} "
            f"a metre, and {lately} in the last tenth."
        )
    if errors := facts["last"].get("verified error (RMS)"):
        listed = ", ".join(f"{question} {number(error, 2)}" for question, error in errors.items())
        yield f"Verified error (RMS) at the end: {listed}."
    if night.presses:
        yield f"Human reward: {facts['praise']} presses to praise, and {facts['blame']} to blame."
    if battery := night.gauges.get(BATTERY):
        first, last = battery[""][0][1], battery[""][-1][1]
        yield f"The battery went from {percent(first / 100)} to {percent(last / 100)}."
    if timing := night.gauges.get("time per tick (ms)"):
        yield f"The slowest tick took {number(max(ms for _, ms in timing['max']), 3)} ms."
    if steps_s := facts["clock_steps_s"]:
        listed = ", ".join(
            f"{'back' if s < 0 else 'forward'} {lasting(abs(s))}" for s in steps_s[:5]
        )
        yield (
            f"The clock stepped {listed}{', and more' * (len(steps_s) > 5)}. "
            "Times are moved to take that out, so that durations and order hold."
        )
    yield f"Stops: {len(night.stops):,}." + " The last ten:" * (len(night.stops) > 10)
    yield Table(_stop_rows(night.stops[-10:]))


def _stop_rows(stops: list[Map]) -> list[dict[str, str]]:
    return [
        {
            "time": clock(stop["time"]),
            "state": stop["state"],
            "lasted": "" if stop["seconds"] is None else lasting(stop["seconds"]),
            "reason": stop["reason"],
        }
        for stop in stops
    ]
