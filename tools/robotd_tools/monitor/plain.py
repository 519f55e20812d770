"""Status lines, for where there is no terminal."""

import time

from robotd.errors import printable
from robotd_tools import progress
from robotd_tools.monitor import panels, task_panels
from robotd_tools.monitor.seen import Seen
from robotd_tools.monitor.sources import Source

EVERY_S = 2.0
_POLL_S = 0.05


def print_lines(source: Source) -> None:
    seen, due, troubled, told = source.seen, 0.0, False, ""
    while not source.over:
        time.sleep(_POLL_S)
        source.poll()
        while seen.events:
            print(printable(seen.events.popleft().text), flush=True)
        if seen.task and (task := progress.describe(seen.task)) != told:
            print(printable(told := task), flush=True)
        if (trouble := source.trouble()) and not troubled:
            print(printable(trouble), flush=True)
        troubled = bool(trouble)
        if seen.status and seen.ticks and (source.over or (not trouble and time.monotonic() > due)):
            due = time.monotonic() + EVERY_S
            print(printable(status_line(seen)), flush=True)


def status_line(seen: Seen) -> str:
    tick = seen.ticks[-1]
    vitals = panels.vitals(seen)[: panels.essential_vitals(seen)]
    parts = [f"tick {tick.ticks}", *(text.strip() for text, _ in vitals)]
    if seen.task:
        outputs = tick.outputs or {}
        driven = " ".join(f"{name} {value:.3g}" for name, value in outputs.items())
        if seen.only_wheels:
            driven = "wheels " + " ".join(f"{speed:.0f}" for speed in outputs.values())
        parts += [driven, *task_panels.trends(seen), task_panels.test(seen)]
        if seen.task["episodic"]:
            parts.append(f"episodes {seen.task['episodes']}")
    latest = {name: line[-1] for name, line in panels.learning_curves(seen, 60).items()}
    figures = dict(list(tick.predictions.items())[:3]) | latest
    parts += [f"{name} {panels.figure(value)}" for name, value in figures.items()]
    return "  ".join(filter(None, parts))
