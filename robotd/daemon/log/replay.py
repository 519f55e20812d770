"""Living a log again: exactly, or as another agent."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from robotd.body.description import MAX_SPEED_MM_S, WHEELS, is_wheelless
from robotd.daemon.life import Life
from robotd.daemon.log import checkpoint, records
from robotd.daemon.log.convert import convert
from robotd.daemon.log.migration import with_trailing
from robotd.errors import UserError
from robotd.learn.agent import AgentSettings
from robotd.learn.spec import CUT, Spec


@dataclass
class Replayed:
    life: Life | None = None
    ticks: int = 0
    checkpoints: int = 0  # that were compared with the replayed agent
    differences: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def reproduce(path: Path) -> Replayed:
    """Replay from the log's own checkpoints, comparing every tick and every later checkpoint."""
    done, end = Replayed(), None
    for part_path, part in records.parts(path):
        if part.header.format == 1:
            done.skipped.append(f"{part_path} is from robotd 0.1, whose learners were others.")
            continue
        saved = _load(part_path.with_suffix(".npz"), done)
        if not (done.life and end and part.header.follows == end):
            if not saved:
                done.skipped.append(f"{part_path} has no checkpoint, and follows nothing replayed.")
                continue
            done.life = saved
        elif saved:
            done.checkpoints += 1
            if not same_arrays(saved, done.life):
                done.differences.append(f"the checkpoint at tick {saved.ticks}")
        done.life.mark()
        for record in part.records:
            if not done.life.redo(record) and not done.differences:
                done.differences.append(f"tick {done.life.ticks}")
            done.ticks += isinstance(record, records.Tick) and record.flow != CUT
        end = part.end
    return done


def retrain(path: Path, settings: AgentSettings, seed: int | None) -> Replayed:
    """Teach a blank agent from the logged actions, whatever it would have chosen.

    It has the signals, actions and tick length of the log's last part.
    """
    headers = [part.header for _, part in records.parts(path, limit=0)]
    if not headers:
        return Replayed()
    seed = headers[0].seed if seed is None else seed
    life = Life(settings, _spec_for(settings, headers[-1]), seed)
    with life.agent.unscored():
        return _train(life, path)


def _train(life: Life, path: Path) -> Replayed:
    done, spec, end, cut = Replayed(life), life.spec, None, True
    for part_path, part in records.parts(path):
        header = part.header
        if not {*header.signal_names} <= {*spec.signal_names}:
            done.skipped.append(f"{part_path} has signals that the last part lacks.")
            continue
        cut |= header.follows != end
        if header.behaviour != life.behaviour:
            life.keep_behaviour(header.behaviour)
        life.mark()
        for is_tick, run in itertools.groupby(part.records, lambda r: isinstance(r, records.Tick)):
            if not is_tick:
                for note in run:
                    if isinstance(note, records.Note) and note.event_kind != "freeze":
                        life.redo(note)
                continue
            steps = [record.step for record in run if isinstance(record, records.Tick)]
            for step in steps if header.spec == spec else convert(steps, header.spec, spec):
                life.tick(step._replace(flow=CUT) if cut else step)
                cut = False
                if life.rolled_back:
                    raise UserError(
                        f"these settings diverge at tick {life.ticks}. Lower the step size."
                    )
        done.ticks, end = life.ticks, part.end
    return done


def _spec_for(settings: AgentSettings, logged: records.Header) -> Spec:
    """The log's, but with a task's wheels at that task's speed, as the daemon will have them."""
    spec, task = logged.spec, getattr(settings, "task", None)
    if not (task and spec.outputs) or is_wheelless(spec):
        return spec
    wheels, others = spec.outputs[: len(WHEELS)], spec.outputs[len(WHEELS) :]
    top = wheels[0].high
    if top == (logged.agent.get("task") or {}).get("speed_mm_s"):  # the robot's own is not known
        top = MAX_SPEED_MM_S
    top = float(min(top, task.speed_mm_s))
    slowed = (wheel._replace(low=-top, high=top) for wheel in wheels)
    return with_trailing(spec)._replace(outputs=(*slowed, *others))


def same_arrays(one: Life, other: Life) -> bool:
    return list(_contents(one)) == list(_contents(other))


def _contents(life: Life) -> Iterable[bytes]:
    for array in life.agent.snapshot().values():
        # The padding between a record's fields is no part of its value.
        yield from (array[name].tobytes() for name in array.dtype.names or [...])


def _load(path: Path, done: Replayed) -> Life | None:
    try:
        return Life.load(path)
    except checkpoint.Damaged as error:
        done.skipped.append(str(error))
    except FileNotFoundError:
        pass
    return None
