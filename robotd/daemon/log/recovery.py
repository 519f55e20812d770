"""Starting from where the last daemon left off."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from robotd.daemon.life import CannotRebuild, Life
from robotd.daemon.log import checkpoint, records
from robotd.daemon.log.relearn import relearn
from robotd.daemon.log.store import Store
from robotd.errors import UserError
from robotd.learn.agent import AgentSettings
from robotd.learn.part import Fit
from robotd.learn.spec import Spec

_MOST_BACKUPS_TRIED = 12  # each costs the start a tenth of a second


class Recovered(NamedTuple):
    life: Life
    # The log's last part, if the life carries on from its very end.
    part: records.Part | None
    warnings: list[str]
    last_behaviour: str | None = None  # even if today's agent has no such behaviour
    behaviour_edited: bool = False


def recover(store: Store, settings: AgentSettings, spec: Spec, seed: int) -> Recovered:
    """The newest sound checkpoint, brought up to date from the log, under today's settings."""
    warnings: list[str] = []
    for path in reversed(store.checkpoints()):
        try:
            old = Life.load(path, settings)
            break
        except checkpoint.Damaged as error:
            kept = store.folder / "damaged" / path.name
            kept.parent.mkdir(exist_ok=True)
            path.replace(kept)
            warnings.append(f"{error} It is kept in {kept.parent}.")
        except CannotRebuild as error:
            store.keep(path, name := store.backup_name("settings", int(path.stem)))
            warnings.append(f"{str(error).splitlines()[0]} It is saved as {name}.")
            life = _carry_over(Life(settings, spec, seed), None, store, warnings)
            return Recovered(life, None, warnings)
    else:
        if store.number:
            warnings.append("There is no sound checkpoint, so the agent starts blank.")
        return Recovered(Life(settings, spec, seed), None, warnings)

    last = _catch_up(old, int(path.stem), store, warnings)
    was, wanted = (getattr(each, "behaviour", None) for each in (old.settings, settings))
    life = old.successor(settings, spec, seed)
    changed = life is not old
    if old.misfits:
        store.keep(path, name := store.backup_name("code"))
        warnings.append(
            f"The agent's code changed, and has no place for: {', '.join(old.misfits)}. "
            f"Its old state is saved as {name}."
        )
        if not changed and old.agent.fit(old.agent) == Fit.PARTLY:
            life = _carry_over(old.blank(), old, store, warnings)
    if old.from_format_1:  # as 0.1 wrote it, for anyone who goes back
        store.keep(path, name := store.backup_name("upgrade"))
        warnings.append(f"The state is from robotd 0.1. Its last checkpoint is kept as {name}.")
    if changed:
        old.good = {}
        life = _carry_over(life, old, store, warnings)
        store.save(name := store.backup_name("settings"), old.header(), old.agent.snapshot())
        if not old.from_format_1:
            warnings.append(f"The settings changed. The agent as it was is saved as {name}.")
    # A behaviour chosen while running outlasts a restart, unless the setting itself was edited.
    last_behaviour, edited = old.behaviour, None not in (was, wanted) and wanted != was
    if (behaviour := wanted if wanted != was else last_behaviour) != life.behaviour:
        life.keep_behaviour(behaviour)
    same = life is old and wanted == was and not old.misfits and not old.from_format_1
    unbroken = same and last and last.number == store.number
    return Recovered(life, last if unbroken else None, warnings, last_behaviour, edited)


def _catch_up(life: Life, number: int, store: Store, warnings: list[str]) -> records.Part | None:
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


def _carry_over(life: Life, old: Life | None, store: Store, warnings: list[str]) -> Life:
    """Fill a blank `life` from the log, from backups and from `old`, the better fit over the worse.

    So undoing an edit, or going back to another robot, brings back what was dropped.
    """
    backups = _backups(life, store)
    sources = [*backups, *filter(None, [old])]
    sources.sort(key=lambda source: life.agent.fit(source.agent))  # the later wins a tie
    best = sources[-1] if sources else None
    incomplete = not best or life.agent.fit(best.agent) < Fit.WIDENED
    if old and incomplete and _is_relative(life, old):
        ticks = relearn(life, store.folder, old.spec)
        if ticks:
            warnings.append(f"What did not fit is learned again, from {ticks:,} logged ticks.")
    lost = [life.inherit(source) for source in sources][-1:]
    undone = [source for source in backups if source.settings == life.settings][-1:]
    for source in [best] if best and best is not old else undone:
        warnings.append(f"What it had learned before is brought back from {backups[source]}.")
    if best is old and lost and lost[0]:
        warnings.append(f"Not carried over: {'; '.join(lost[0])}.")
    return life


def _is_relative(life: Life, old: Life) -> bool:
    """Whether `life` is the same kind of agent as `old`, on what seems to be the same robot."""
    if life.agent.behaviours:
        return bool(life.agent.fit(old.agent))
    names, old_names = {*life.spec.signal_names}, {*old.spec.signal_names}
    return life.settings.kind == old.settings.kind and (names <= old_names or old_names <= names)


def _backups(life: Life, store: Store) -> dict[Life, str]:
    """Those that settings changes left and that fit, oldest first, with their names."""
    newest: dict[str, Path] = {}
    agent, own = life.header().agent, None
    for path in store.backups("settings"):
        with contextlib.suppress(UserError):
            header = checkpoint.read_header(path)
            if header.agent.get("kind") == agent["kind"]:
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
                    _catch_up(earlier, int(path.stem.rpartition("-")[2]), store, [])
                    found[earlier] = path.stem
    return found
