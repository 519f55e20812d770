"""Status lines, for where there is no terminal."""

import time

from robotd.errors import printable
from robotd_tools.monitor import panels
from robotd_tools.monitor.sources import Source

EVERY_S = 2.0


def print_lines(source: Source) -> None:
    seen, due, troubled = source.seen, 0.0, False
    while not source.over:
        time.sleep(0.05)
        source.poll()
        while seen.events:
            print(printable(seen.events.popleft().text), flush=True)
        if (trouble := source.trouble()) and not troubled:
            print(printable(trouble), flush=True)
        troubled = bool(trouble)
        if seen.status and seen.ticks and (source.over or (not trouble and time.monotonic() > due)):
            due, tick = time.monotonic() + EVERY_S, seen.ticks[-1]
            latest = {name: line[-1] for name, line in panels.learning_curves(seen, 60).items()}
            figures = dict(list(tick.predictions.items())[:3]) | latest
            parts = [text.strip() for text, _ in panels.vitals(seen)[:2]]
            parts += [f"{name} {panels.figure(value)}" for name, value in figures.items()]
            print(printable("  ".join([f"tick {tick.ticks}", *parts])), flush=True)
