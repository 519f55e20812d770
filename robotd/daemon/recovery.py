"""Starting from where the last daemon left off."""

from typing import NamedTuple

from robotd.daemon import checkpoint, log
from robotd.daemon.life import Life
from robotd.daemon.store import Store
from robotd.learn.agent import AgentSettings
from robotd.learn.spec import Spec


class Recovered(NamedTuple):
    life: Life
    # The log's last part, if the life carries on from its very end.
    part: log.Part | None
    warnings: list[str]


def recover(store: Store, settings: AgentSettings, spec: Spec, seed: int) -> Recovered:
    """The newest sound checkpoint, brought up to date from the log, under today's settings."""
    warnings: list[str] = []
    for path in reversed(store.checkpoints()):
        try:
            old = Life.load(path)
            break
        except checkpoint.Damaged as error:
            kept = store.folder / "damaged" / path.name
            kept.parent.mkdir(exist_ok=True)
            path.replace(kept)
            warnings.append(f"{error} It is kept in {kept.parent}.")
    else:
        if store.number:
            warnings.append("There is no sound checkpoint, so the agent starts blank.")
        return Recovered(Life(settings, spec, seed), None, warnings)

    last = None
    for tail in (each for each in log.part_paths(store.folder) if each.stem >= path.stem):
        part = log.read_part(tail)
        if not part or not (part.header.follows == last.end if last else tail.stem == path.stem):
            warnings.append(f"The log breaks off before {tail}. Carrying on from tick {old.ticks}.")
            break
        if part.records:
            old.mark()
        for record in part.records:
            old.redo(record)
        last = part

    was, wanted = (getattr(each, "behaviour", None) for each in (old.settings, settings))
    life, lost = old.under(settings, spec, seed)
    if life is not old:
        name = store.backup_name("settings")
        old.save(store.saved_path(name))
        store.list_saved()
        outcome = f"Not carried over: {'; '.join(lost)}" if lost else "All it learned carries over"
        warnings.append(
            f"The agent's settings changed. {outcome}. Its old state is saved as {name}."
        )
    # A behaviour chosen while running outlasts a restart, unless the setting itself was edited.
    if wanted != was:
        life.keep_behaviour(wanted)
    unbroken = life is old and wanted == was and last and last.number == store.number
    return Recovered(life, last if unbroken else None, warnings)
