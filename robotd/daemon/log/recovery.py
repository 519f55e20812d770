"""Starting from where the last daemon left off."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from robotd.daemon.life import CannotRebuild, Life
from robotd.daemon.log import checkpoint, records
from robotd.daemon.log.store import Store
from robotd.errors import UserError
from robotd.learn.agent import AgentSettings
from robotd.learn.spec import Spec

_MOST_BACKUPS_USED = 8  # each costs the start a tenth of a second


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
            life = _from_backups(store, settings, spec, seed, warnings)
            store.keep(path, name := store.backup_name("settings"))
            warnings.append(f"{str(error).splitlines()[0]} It is saved as {name}.")
            return Recovered(life, None, warnings)
    else:
        if store.number:
            warnings.append("There is no sound checkpoint, so the agent starts blank.")
        return Recovered(Life(settings, spec, seed), None, warnings)

    if old.misfits:
        store.keep(path, name := store.backup_name("code"))
        warnings.append(
            f"The agent's code changed, and has no place for: {', '.join(old.misfits)}. "
            f"Its old state is saved as {name}."
        )
    last = _catch_up(old, path, store, warnings)
    was, wanted = (getattr(each, "behaviour", None) for each in (old.settings, settings))
    if old.has_settings(settings, spec, seed):
        life, old.settings = old, settings
    else:
        old.good = {}
        life = _from_backups(store, settings, spec, seed, warnings)
        store.save(name := store.backup_name("settings"), old.header(), old.agent.snapshot())
        lost = life.inherit(old)
        outcome = f"Not carried over: {'; '.join(lost)}" if lost else "All it learned carries over"
        warnings.append(
            f"The agent's settings changed. {outcome}. Its old state is saved as {name}."
        )
    # A behaviour chosen while running outlasts a restart, unless the setting itself was edited.
    last_behaviour, edited = old.behaviour, None not in (was, wanted) and wanted != was
    if wanted != was:
        life.keep_behaviour(wanted)
    same = life is old and wanted == was and not old.misfits
    # Format 1 was written by other learners, so a replay must not run on from it.
    unbroken = same and last and (last.number, last.header.format) == (store.number, records.FORMAT)
    return Recovered(life, last if unbroken else None, warnings, last_behaviour, edited)


def _catch_up(life: Life, saved_at: Path, store: Store, warnings: list[str]) -> records.Part | None:
    """Live the log that follows a checkpoint. Returns the last part that was lived."""
    last = None
    for tail in (each for each in records.part_paths(store.folder) if each.stem >= saved_at.stem):
        part = records.read_part(tail)
        if not part or not (
            part.header.follows == last.end if last else tail.stem == saved_at.stem
        ):
            warnings.append(
                f"The log breaks off before {tail}. Carrying on from tick {life.ticks}."
            )
            break
        if part.records:
            life.mark()
        for record in part.records:
            life.redo(record)
        last = part
    return last


def _from_backups(
    store: Store, settings: AgentSettings, spec: Spec, seed: int, warnings: list[str]
) -> Life:
    """A life with all that fits of what earlier settings learned, the later over the earlier.

    So undoing an edit, or going back to another robot, brings back what was dropped.
    """
    life, used = Life(settings, spec, seed), None
    for path in reversed([*_latest_backups(store, settings, spec)][:_MOST_BACKUPS_USED]):
        with contextlib.suppress(UserError):
            if life.agent.fits((earlier := Life.load(path, settings)).agent):
                life.inherit(earlier)
                used = path.stem
    if used:
        warnings.append(f"What the last agent lacked is brought back from backups, up to {used}.")
    return life


def _latest_backups(store: Store, settings: AgentSettings, spec: Spec) -> Iterator[Path]:
    """For each of the settings that this kind of agent had on these signals, newest first."""
    seen = []
    for path in reversed(store.backups("settings")):
        with contextlib.suppress(UserError):
            header = checkpoint.read_header(path)
            alike = (header.agent.get("kind"), header.spec.signals) == (settings.kind, spec.signals)
            if alike and (header.agent, header.spec) not in seen:
                seen.append((header.agent, header.spec))
                yield path
