"""A million fuzzed inputs to each robot's frame parser."""

import random
import time

from robotd.robots.kinds import DRIVERS
from robotd.robots.line import encode
from robotd_sim.emulator import Emulator
from table import row

INPUTS = 1_000_000


def mutate(frame: bytes, rng: random.Random) -> bytes:
    """Noise, or a damaged frame, often with its checksum put right so that it gets further."""
    how, at = rng.random(), rng.randrange(len(frame))
    if how < 0.2:
        return rng.randbytes(rng.randrange(100))
    frame = frame[:at] + rng.randbytes(rng.randrange(3)) + frame[at + rng.randrange(3) :]
    if how < 0.6 or len(frame) < 8:
        return frame
    if frame.startswith(b"$"):
        return encode(frame[1:-6].decode("latin-1"))
    return frame[:-1] + bytes([-sum(frame[:-1]) % 256])


for kind, driver_class in DRIVERS.items():
    driver, robot, rng = driver_class(), Emulator(kind).robot, random.Random(0)
    answer = robot.receive(b"".join(driver.greeting))
    driver.read(answer)
    frames = [answer + robot.frame() for _ in range(10)] + [robot.frame() for _ in range(90)]
    slowest_s = 0.0
    for _ in range(INPUTS):
        data = mutate(rng.choice(frames), rng)
        start = time.thread_time()
        driver.read(data)
        slowest_s = max(slowest_s, time.thread_time() - start)
    assert driver.read(frames[0] * 2), "the parser did not recover"
    figure = f"no crash; slowest {slowest_s * 1000:.1f} ms"
    row(f"{INPUTS:,} fuzzed inputs to the {kind} frame parser", figure, "no crash or hang")
