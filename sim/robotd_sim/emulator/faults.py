"""Faults that come and go. Each is a generator that is advanced once a frame."""

import math
import random
from collections.abc import Callable, Iterator

from robotd.robots import oi
from robotd_sim.emulator.create import CAPACITY_MAH, FLASH_TEXT, Create
from robotd_sim.emulator.terminal import Emulator

Fault = Iterator[object]


def stage_at_random(
    emulator: Emulator, every_s: float, seed: int, announce: Callable[[str], object]
) -> None:
    """Stage one fault after another, about `every_s` robot seconds apart."""
    rng = random.Random(seed)

    def one_after_another() -> Fault:
        while True:
            yield from range(round(rng.expovariate(1 / every_s) / emulator.physics.frame_s) + 1)
            name, fault = rng.choice(list(_faults(emulator, rng).items()))
            announce(name)
            yield from fault

    emulator.each_frame = one_after_another().__next__


def _faults(emulator: Emulator, rng: random.Random) -> dict[str, Fault]:
    robot, frames = emulator.robot, rng.randint(1, round(4 / emulator.physics.frame_s))

    def lasting(target: object, name: str, value: object, frames: int = frames) -> Fault:
        usual = getattr(target, name)
        setattr(target, name, value)
        yield from range(frames)
        setattr(target, name, usual)

    def splice(insert: bytes, drop: int) -> Fault:
        def damage(data: bytes) -> bytes:
            at = rng.randint(0, len(data))
            return data[:at] + insert + data[at + drop :] if rng.random() < 0.3 else data

        return lasting(emulator, "damage", damage)

    def once(name: str, value: object) -> Fault:
        setattr(robot, name, value)
        yield None

    def replug() -> Fault:
        emulator.unplug()
        yield from range(frames)
        emulator.plug()

    def sleep(create: Create) -> Fault:
        create.sleep()
        yield from range(frames)
        create.asleep = False

    faults = {
        "text": splice(FLASH_TEXT, 0),
        "dropped bytes": splice(b"", rng.randint(1, 5)),
        "garbage": lasting(emulator, "damage", lambda data: rng.randbytes(len(data))),
        "silence": lasting(emulator, "damage", lambda data: b""),
        "bursts": lasting(emulator, "burst", 5),
        "deaf": lasting(robot, "deaf", True),
        "jammed bumper": lasting(robot, "jammed", True),
    }
    if emulator.link:
        faults["unplugged"] = replug()
    if isinstance(robot, Create):
        faults |= {
            "lifted": lasting(robot, "lifted", True),
            "stalled": lasting(robot, "stalled", True),
            "slipping": lasting(robot, "slipping", True),
            "button": lasting(robot, "buttons", rng.choice((1, 2, 4)), frames=8),
            "cliff": once("cliff_mm", 1.0),
            "cliff that stays": lasting(robot, "cliff_mm", math.inf),
            "Safe mode lost": once("mode", min(robot.mode, oi.PASSIVE)),
            "low battery": lasting(robot, "charge_mah", 0.1 * CAPACITY_MAH),
            "asleep": sleep(robot),
        }
    return faults
