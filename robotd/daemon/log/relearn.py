"""Teaching an agent from the log: exactly as it was lived, or under other settings."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

from robotd.daemon.life import Life
from robotd.daemon.log import records
from robotd.daemon.log.convert import convert
from robotd.daemon.log.migration import GAINED
from robotd.daemon.log.store import Store, part_number
from robotd.learn.spec import CUT, Spec, Step

# A life's first ticks hold its exploring, and so most of its bumps. These are 13 and 38 minutes.
_FIRST_TICKS, _LAST_TICKS = 8_000, 24_000
_MOST_S = 20.0  # of relearning, after which a slow agent goes without the rest


def catch_up(life: Life, number: int, store: Store, warnings: list[str]) -> records.Part | None:
    """Live the log from part `number`, whose checkpoint `life` is. Returns the last part lived."""
    last = None
    for tail in (each for each in records.part_paths(store.folder) if int(each.stem) >= number):
        part = records.read_part(tail)
        if last:
            follows = part and part.header.follows == last.end
        else:
            start = number, life.ticks, life.spec.signal_names
            follows = part and (part.number, part.header.ticks, part.header.signal_names) == start
        if not (part and follows):
            warnings.append(f"The log breaks off before {tail}. Going on from tick {life.ticks}.")
            break
        if part.records:
            life.mark()
        for record in part.records:
            life.redo(record)
        last = part
    return last


def relearn(life: Life, store: Store, last: Spec, after: int = -1) -> int:
    """Learn from the life that the robot or world `last` has lived since part `after` of the log.

    Only a blank agent, which has no `after`, learns from ticks that were lived frozen. Returns the
    ticks learned.
    """
    deadline, before, frozen = time.monotonic() + _MOST_S, life.ticks, life.agent.frozen
    paths = [path for path in _parts_of_life(life, store, last) if int(path.stem) > after]
    life.agent.freeze(False)
    life.mark()
    with life.agent.relearning(), life.agent.unscored():
        for step in _steps(life, paths, with_frozen=after < 0):
            life.act(step)
            if time.monotonic() > deadline:
                break
    life.agent.freeze(frozen and life.ticks == before)  # or else its frozen test is out of date
    return life.ticks - before


def _steps(life: Life, paths: list[Path], with_frozen: bool) -> Iterator[Step]:
    """The logged steps, converted for `life`, which takes on each part's behaviour in turn."""
    end = None
    for part in _chosen(paths):
        if part.header.behaviour:
            life.keep_behaviour(part.header.behaviour)
        steps, frozen = [], part.header.frozen
        for record in part.records:
            if isinstance(record, records.Note):
                if record.event_kind in ("freeze", "thaw"):
                    frozen = record.event_kind == "freeze"
            elif with_frozen or not frozen:  # the first tick after a thaw is a cut
                steps.append(record.step)
        cut = end is None or part.header.follows != end
        for step in convert(steps, part.header.spec, life.spec):
            yield step._replace(flow=CUT) if cut else step
            cut = False
        end = part.end


def _parts_of_life(life: Life, store: Store, last: Spec) -> list[Path]:
    """The log's parts since the agent last began blank, oldest first, but for other robots'."""
    wanted, later_ticks = life.spec, math.inf
    gained = {signal.name for signal in GAINED}  # which parts from 0.1 lack
    allowed = {*last.signal_names} | gained
    needed = ({*last.signal_names} & {*wanted.signal_names}) - gained
    found = []
    paths = records.part_paths(store.folder)
    parts = {path: part for path in paths if (part := records.read_part(path, limit=0))}
    undone = _undone_forgets(store, {part.number: part.header.ticks for part in parts.values()})
    for path, part in reversed(parts.items()):
        if part.number in undone:
            continue
        names = {*part.header.signal_names}
        if not (needed <= names <= allowed or names == {*wanted.signal_names}):
            continue
        if part.header.agent.get("kind") != life.settings.kind:
            found.append(path)
        elif part.header.ticks < later_ticks:  # or else a `load` has gone back to before it
            found.append(path)
            if not (later_ticks := part.header.ticks):
                break
    return found[::-1]


def _undone_forgets(store: Store, ages: dict[int, int]) -> set[int]:
    """The parts between a `forget` and a `load` that went back to the life before it.

    `ages` has the agent's ticks at the start of each part. The part after a backup's is the old
    agent's last, and the next is the new agent's first.
    """
    forgets = [part_number(path) + 1 for path in store.backups("forget")]
    undone: set[int] = set()
    for load in (part_number(path) + 1 for path in store.backups("load")):
        replaced_age, loaded_age = ages.get(load, math.inf), ages.get(load + 1, 0)
        if replaced_age < loaded_age:
            earlier = [each for each in forgets if each < load and ages.get(each, 0) >= loaded_age]
            undone.update(range(max(earlier, default=load) + 1, load + 1))
    return undone


def _chosen(paths: list[Path]) -> Iterator[records.Part]:
    """The first ticks and the last, in order. A status or an event counts as a tick here."""
    latest, room = [], _LAST_TICKS
    while paths and room > 0:
        if part := records.read_part(paths.pop()):
            latest.append(part)
            room -= len(part.records)
    room = _FIRST_TICKS
    for path in paths:
        if room > 0 and (part := records.read_part(path, limit=room)):
            room -= len(part.records)
            yield part
    yield from reversed(latest)
