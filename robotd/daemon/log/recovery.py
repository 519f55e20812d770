"""Starting from where the last daemon left off."""

from typing import NamedTuple

from robotd.daemon.life import CannotRebuild, Life
from robotd.daemon.log import checkpoint, records
from robotd.daemon.log.carry_over import carry_over
from robotd.daemon.log.relearn import catch_up
from robotd.daemon.log.store import Store
from robotd.learn.agent import AgentSettings
from robotd.learn.part import Fit
from robotd.learn.spec import Spec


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
            life = carry_over(Life(settings, spec, seed), None, store, warnings)
            return Recovered(life, None, warnings)
    else:
        if store.number:
            warnings.append("There is no sound checkpoint, so the agent starts blank.")
        return Recovered(Life(settings, spec, seed), None, warnings)

    last = catch_up(old, int(path.stem), store, warnings)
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
            life = carry_over(old.blank(), old, store, warnings)
    if old.from_format_1:  # as 0.1 wrote it, for anyone who goes back
        store.keep(path, name := store.backup_name("upgrade"))
        warnings.append(f"The state is from robotd 0.1. Its last checkpoint is kept as {name}.")
    if changed:
        old.good = {}
        life = carry_over(life, old, store, warnings)
        store.save(name := store.backup_name("settings"), old.header(), old.agent.snapshot())
        if not old.from_format_1:
            warnings.append(f"The settings changed. The agent as it was is saved as {name}.")
    # A behaviour chosen while running outlasts a restart, unless the setting itself was edited.
    last_behaviour, edited = old.behaviour, None not in (was, wanted) and wanted != was
    if (behaviour := wanted if wanted != was else last_behaviour) != life.behaviour:
        life.keep_behaviour(behaviour)
    if life.agent.frozen != old.agent.frozen:
        life.freeze(old.agent.frozen)
    same = life is old and wanted == was and not old.misfits and not old.from_format_1
    unbroken = same and last and last.number == store.number
    return Recovered(life, last if unbroken else None, warnings, last_behaviour, edited)
