"""Filling a blank agent after a change of settings: from the last agent, backups and the log."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from robotd.body.description import another_robot, sensor_names
from robotd.daemon.life import Life
from robotd.daemon.log import checkpoint
from robotd.daemon.log.relearn import catch_up, relearn
from robotd.daemon.log.store import Store, part_number
from robotd.errors import UserError
from robotd.learn.part import Fit
from robotd.learn.spec import Spec

_MOST_BACKUPS_TRIED = 12  # each costs the start a tenth of a second


class _Backup(NamedTuple):
    name: str
    last_part: int  # of the log, that it has learned from


def carry_over(life: Life, old: Life | None, store: Store, warnings: list[str]) -> Life:
    """Fill `life` from `old` and from the backups that earlier changes of settings left.

    The source that fits best is inherited last, and so prevails. Undoing an edit, or going back to
    another robot, thus brings back what was dropped. The log teaches `life` whatever no source
    has, and what the robot has lived since the backup was made.
    """
    backups = _backups(life, store)
    sources = [*backups, *filter(None, [old])]
    latest = next((each for each in reversed(sources) if _is_relative(life, each)), None)
    sources.sort(key=lambda source: life.agent.fit(source.agent))  # the later wins a tie
    ticks = 0  # learned again from the log
    if latest and life.agent.fit(sources[-1].agent) < Fit.WIDENED:
        ticks = relearn(life, store, latest.spec)
        sources = [each for each in sources if each in (old, latest) or each.ticks > ticks]
    best = sources[-1] if sources else None
    lost: list[str] = []
    for source in sources:
        lost = life.inherit(source)
    if latest and best in backups and best is not latest:
        if sensor_names(latest.spec) == sensor_names(life.spec):
            relearn(life, store, latest.spec, after=backups[best].last_part)
        life.agent.top_up(latest.agent, best.agent)
        life.ticks = max(life.ticks, latest.ticks)
    same_settings = [each for each in sources if each in backups and each.settings == life.settings]
    if revived := best if best in backups else next(reversed(same_settings), None):
        warnings.append(f"What it had learned before is brought back from {backups[revived].name}.")
    if lost:
        warnings.append(f"Not carried over: {'; '.join(lost)}.")
    if ticks:
        warnings.append(f"What did not fit is learned again, from {ticks:,} logged ticks.")
    return life


def _is_relative(life: Life, old: Life) -> bool:
    """Whether `life` is the same kind of agent as `old`, on much the same robot or world."""
    if life.agent.behaviours:
        return bool(life.agent.fit(old.agent))
    names, old_names = {*life.spec.signal_names}, {*old.spec.signal_names}
    return life.settings.kind == old.settings.kind and (names <= old_names or old_names <= names)


def _unrelated(one: Spec, other: Spec) -> bool:
    """Whether they are two robots, or else worlds with no signal in common."""
    apart = one.signals != other.signals and {*one.signal_names}.isdisjoint(other.signal_names)
    return apart or another_robot(one, other)


def _last_replaced(life: Life, store: Store) -> int:
    """The part of the log in which a person last had this agent `forget`, or `load` another.

    Backups from before then are of an agent that they no longer wanted. -1 if there was none.
    """
    for path in reversed(store.backups("forget", "load")):
        with contextlib.suppress(UserError):
            header = checkpoint.read_header(path)
            same_kind = header.agent.get("kind") == life.settings.kind
            if same_kind and not _unrelated(header.spec, life.spec):
                return part_number(path)
    return -1


def _backups(life: Life, store: Store) -> dict[Life, _Backup]:
    """The agents that changes of settings left and that fit `life`, oldest first."""
    newest: dict[str, Path] = {}
    agent, own, replaced = life.header().agent, None, _last_replaced(life, store)
    for path in store.backups("settings"):
        with contextlib.suppress(UserError):
            header = checkpoint.read_header(path)
            if header.agent.get("kind") == agent["kind"] and part_number(path) > replaced:
                settings = repr((header.agent, header.spec))
                newest.pop(settings, None)
                newest[settings] = path
                own = path if (header.agent, header.spec) == (agent, life.spec) else own
    found = {}
    for path in newest.values():
        if path == own or path in [*newest.values()][-_MOST_BACKUPS_TRIED:]:
            with contextlib.suppress(UserError):
                if life.agent.fit((earlier := Life.load(path, life.settings)).agent):
                    # If its class could not be imported, the log that follows was never learned.
                    last = catch_up(earlier, part_number(path), store, [])
                    found[earlier] = _Backup(path.stem, last.number if last else part_number(path))
    return found
