"""Kill the daemon at random moments, and fuzz what it reads. 200 and a million with --full."""

import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgpack
import zmq

from daemons import Daemon, live, logged, stepped
from robotd.daemon.life import Life
from robotd.daemon.log import messages, records
from robotd.daemon.log.replay import reproduce, retrain, same_arrays
from robotd.daemon.requests import Requests
from robotd.errors import UserError
from robotd_sim.emulator import Emulator
from table import row

KILLS, INPUTS = (200, 1_000_000) if "--full" in sys.argv else (15, 100_000)
VALUES = [None, True, 0, -1, 2**63, 1e308, float("nan"), "", "left", "teach", "../x", b"x", [], {}]
VALUES += [[100, 1e308], [50, -50], {"lamp": 1}]
rng = random.Random(0)


def mutated(data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.randint(0, 3)] = rng.randbytes(rng.randint(0, 3))
    return bytes(data)


def kill_often(folder, count, *flags, pace=20, longest_s=1.5):
    restarts_s, lost_s, saving = [], [], 0
    with Emulator(pace=pace) as emulator, Daemon(folder, "--port", emulator.port, *flags) as daemon:
        for _ in range(count):
            daemon.request("resume")  # five crashes in a minute make a hold
            with daemon.subscribe("tick") as subscriber, zmq.Context().socket(zmq.REQ) as line:
                seen = next(subscriber.ticks()).ticks
                time.sleep(rng.uniform(0, longest_s))
                line.linger = 0
                line.connect(daemon.ctl)
                if rng.random() < 0.4:
                    line.send(msgpack.packb({"cmd": "save"}))
                time.sleep(rng.uniform(0, 0.05))
                daemon.stop(signal.SIGKILL)
                while tick := subscriber.receive(0.02):
                    seen = getattr(tick, "ticks", seen)
            saving += any(daemon.state.rglob("*.partial"))
            began = time.perf_counter()
            tick_s = daemon.start().first_status["tick_s"]
            restarts_s.append(time.perf_counter() - began)
            while not (kept := re.search(r"from tick (\d+),", daemon.errors.read_text())):
                time.sleep(0.01)
            lost_s.append(max(seen - int(kept[1]), 0) * tick_s)
        daemon.stop()
    return daemon, restarts_s, lost_s, saving


def small_disk(folder):
    """With a tick on every frame, so that the log grows six times as fast."""
    (disk := folder / "state").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "none", disk]).returncode:
        return
    try:
        flags = "--set=robot.tick_frames=1", "--set=robot.low_battery=0"
        _, _, lost_s, _ = kill_often(folder, 30, *flags, pace=60, longest_s=5)
        ticks = logged(disk, "tick")
        filled = ticks[-1]["ticks"] / len(ticks)
        what = f"30 kills on a 20 MB disk, with {filled:.1f} times the log that fits: most lost"
        row(what, f"{max(lost_s):.2f} robot s", "1 s")
    finally:
        subprocess.run(["umount", disk], check=True)


def kills(folder):
    daemon, restarts_s, lost_s, saving = kill_often(folder, KILLS)
    what = f"{KILLS} kills, {saving} of them during a save"
    row(f"{what}: slowest restart", f"{max(restarts_s):.2f} s", "2 s")
    row(f"{what}: most experience lost", f"{max(lost_s):.2f} robot s", "1 s")
    last = Life.load(max(daemon.state.rglob("*.npz")))
    from_blank = retrain(daemon.state, last.settings, None).life
    same = same_arrays(last, from_blank) and not reproduce(daemon.state).differences
    figure = f"{'identical' if same else 'DIFFERENT'} after {last.ticks:,} ticks"
    row(f"{what}: weights against a replay from blank", figure, "identical")


def fuzz_requests(folder):
    commands = [
        "status",
        "reward",
        "pause",
        "resume",
        "drive",
        "signal",
        "behaviour",
        "save",
        "load",
        "forget",
    ]
    with stepped(folder) as daemon:
        requests, replies, slowest_s = Requests(daemon), [], 0.0
        daemon.sockets.reply = lambda frames, reply: replies.append(reply["ok"])
        daemon.publisher.say = str
        for _ in range(INPUTS):
            keys = rng.sample(["value", "name", "action", "wheels", "values"], rng.randint(0, 1))
            fields = {"cmd": rng.choice(commands)} | {key: rng.choice(VALUES) for key in keys}
            body = msgpack.packb(fields)
            body = rng.choices([body, mutated(body), rng.randbytes(20)], [1, 80, 19])[0]
            began = time.perf_counter()
            requests.handle([body])
            slowest_s = max(slowest_s, time.perf_counter() - began)
            daemon.between_ticks()
    figure = (
        f"{len(replies):,} answered, {sum(replies):,} accepted, slowest {slowest_s * 1000:.0f} ms"
    )
    row(f"{INPUTS:,} fuzzed requests", figure, "no crash or hang")


def fuzz_log(folder):
    with stepped(folder, {"kind": "mountain-car"}) as daemon:
        live(daemon, 2)
    path = records.part_paths(folder)[0]
    _, header, entries = records.read_part(path)
    sound, read = (
        [records.frame(records.pack(value)) for value in (header.model_dump(), *entries)],
        0,
    )
    with path.open("r+b", buffering=0) as file:
        for _ in range(INPUTS):
            frames, at = sound.copy(), rng.randrange(len(sound))
            # Half get a right checksum, so as to reach the checks behind it.
            frames[at] = (
                records.frame(mutated(frames[at][8:]))
                if rng.random() < 0.5
                else mutated(frames[at])
            )
            file.truncate(os.pwrite(file.fileno(), b"".join(frames), 0))
            try:
                read += sum(1 for _ in messages(path))
            except UserError as error:
                assert "newer robotd" in str(error)
    row(f"{INPUTS:,} fuzzed logs", f"no crash; {read:,} messages read", "no crash or hang")


for job in (kills, small_disk, fuzz_requests, fuzz_log):
    with tempfile.TemporaryDirectory() as folder:
        job(Path(folder))
