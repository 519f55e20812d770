"""The real daemon on the emulator, in real time: start-up, memory, latency and missed ticks.

A cold start has an empty cache, and a cable just plugged in. The warm starts follow it.
"""

import bisect
import contextlib
import multiprocessing
import os
import sys
import tempfile
import time

import msgpack
import numpy as np
import zmq

from daemons import Daemon, peak_mb, robotd
from robotd.client import Tick
from robotd.robots.settings import SerialSettings
from robotd.settings import check
from robotd_sim.emulator import Emulator
from table import row

SECONDS = 120 if "--full" in sys.argv else 15
# With a Create 2's 16 signals, over 10,000 questions.
MANY = f"agent.question_sets=[{{horizons_s={np.geomspace(0.1, 30, 770).round(4).tolist()}}}]"


@contextlib.contextmanager
def on_emulator(*flags, **options):
    with tempfile.TemporaryDirectory() as folder, Emulator() as emulator:
        yield emulator, Daemon(folder, "--port", emulator.port, *flags, **options)


def first_tick(daemon):
    """The seconds from launch to the first tick, and the memory used."""
    with daemon.subscribe("tick") as subscriber:
        began = time.time()
        with daemon:
            figures = next(subscriber.ticks()).time - began, peak_mb(daemon.process.pid)
            daemon.stop()  # five kills in a minute would hold the robot
    return figures


def watch(emulator, daemon):
    """Each tick's delay in ms from its last frame to a subscriber, and the ticks missed."""
    sent, ticks, received = [], [], []
    emulator.damage = lambda frame: sent.append(time.time()) or frame
    with daemon.subscribe("tick") as subscriber:
        time.sleep(0.5)
        while subscriber.receive(0):
            pass
        while not ticks or received[-1] - received[0] < SECONDS:
            ticks.append(subscriber.receive())
            received.append(time.time())
    if lost := sum(not isinstance(tick, Tick) or tick.cut for tick in ticks):
        return [np.nan], lost
    first = min(bisect.bisect(sent, tick.time) - 1 - 6 * n for n, tick in enumerate(ticks))
    delays_ms = 1000 * (np.array(received) - sent[first::6][: len(ticks)])
    return delays_ms, int((delays_ms > 6000 / 64).sum())


def missed(delays_ms, count):
    return f"{count} of {len(delays_ms)}; the latest came {max(delays_ms):.0f} ms after its frame"


def flood(endpoint):
    with zmq.Context().socket(zmq.DEALER) as line:
        line.connect(endpoint)
        while True:
            line.send_multipart([b"", os.urandom(200)])


def keep_saving(endpoint):
    with zmq.Context().socket(zmq.REQ) as line:
        line.connect(endpoint)
        while True:
            line.send(msgpack.packb({"cmd": "save"}))
            assert msgpack.unpackb(line.recv())["ok"]
            time.sleep(0.5)


def crowd(endpoint):
    context, poller = zmq.Context(), zmq.Poller()
    lines = [context.socket(zmq.SUB) for _ in range(50)]
    for line in lines:
        line.rcvhwm = 1
        line.subscribe("")
        line.connect(endpoint)
    for line in lines[:25]:
        poller.register(line, zmq.POLLIN)
    while True:
        for line, _ in poller.poll():
            line.recv_multipart()


@contextlib.contextmanager
def meanwhile(*jobs):
    fork = multiprocessing.get_context("fork")
    processes = [fork.Process(target=job, args=[where]) for job, where in jobs]
    for process in processes:
        process.start()
    try:
        yield
        assert all(process.is_alive() for process in processes)
    finally:
        for process in processes:
            process.kill()


def line_us(columns, lines=2000):
    """CPU time from a text board's line to its frame."""
    table = {"kind": "text", "frame_hz": 20, "command": "{left} {right}\n", "bump_left": "x0 < 8"}
    table["columns"] = {f"x{column}": [0, 200] for column in range(columns)}
    driver = check(SerialSettings, table, "robot").driver()
    rows = np.random.default_rng(0).integers(200, size=(lines, columns))
    printed = [f"{','.join(map(str, numbers))}\r\n".encode() for numbers in rows]
    driver.read(printed[0] * 2)
    began = time.process_time()
    assert sum(len(driver.read(line)) for line in printed) == lines
    return (time.process_time() - began) / lines * 1e6


for task, flags in (("", []), (", with the task `wall`", ["--task=wall"])):
    with (
        tempfile.TemporaryDirectory() as cache,
        on_emulator(*flags, env=os.environ | {"ROBOTD_CACHE_DIR": cache}) as (_, daemon),
    ):
        (cold_s, cold_mb), *warm = [first_tick(daemon) for _ in range(6)]
    row(f"First tick after a cold start{task}", f"{cold_s:.1f} s", "20 s")
    row(f"First tick after a warm start{task}", f"{np.median(warm, axis=0)[0]:.2f} s", "1.5 s")
    row(f"The daemon's peak memory, on a start that compiles{task}", f"{cold_mb:.0f} MB", "250 MB")

row("Reading a text board's line of 3 or 60 numbers", f"{line_us(3):.0f} or {line_us(60):.0f} µs")

with on_emulator() as (emulator, daemon), daemon:
    delays_ms, _ = watch(emulator, daemon)
    timing = daemon.status()["timing"]
    figure = f"median {timing['p50_ms']:.2f} ms, 99th percentile {timing['p99_ms']:.2f} ms"
    row("A default tick in the daemon, replay included", figure, "1 ms at the 99th percentile")
    figure = "median {:.2f} ms, 99th percentile {:.2f} ms".format(
        *np.percentile(delays_ms, [50, 99])
    )
    row("From a tick's last frame to a subscriber", figure, "2 ms at the 99th percentile")
    row("The daemon's peak memory, warm", f"{peak_mb(daemon.process.pid):.0f} MB", "250 MB")
    began = time.perf_counter()
    assert robotd("ctl", "status", "--ctl", daemon.ctl).returncode == 0
    row("`robotd ctl status`", f"{time.perf_counter() - began:.2f} s", "0.3 s")
    with meanwhile((flood, daemon.ctl), (keep_saving, daemon.ctl), (crowd, daemon.pub)):
        what = "Ticks missed with constant saving, 50 subscribers (25 never read) and a junk flood"
        row(what, missed(*watch(emulator, daemon)), "none")

with on_emulator("--set", MANY) as (emulator, daemon), daemon:
    with meanwhile((keep_saving, daemon.ctl)), daemon.subscribe("questions") as subscriber:
        what = f"{len(subscriber.receive().predictions):,} questions"
        row(
            f"Ticks missed with {what}, saving constantly", missed(*watch(emulator, daemon)), "none"
        )
    row(f"Peak memory with {what}", f"{peak_mb(daemon.process.pid):.0f} MB", "600 MB")
