"""The real daemon at high pace, under random faults: one robot hour, or 24 with --full."""

import subprocess
import sys
import tempfile
from collections import Counter, deque
from pathlib import Path

from robotd.body.description import CREATE2
from robotd.client import Controller, Status, Subscriber, Tick
from robotd_sim.emulator import Emulator
from robotd_sim.emulator.faults import stage_at_random
from table import row

HOURS, CAP_MB = (24, 40) if "--full" in sys.argv else (1, 10)
FRAMES = HOURS * 3600 * CREATE2.frame_hz
PACE, FAULT_EVERY_S = 60, 60
FORBIDDEN = {7: "reset", 132: "Full", 134: "Spot", 135: "Clean", 136: "Max"}


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6


def disk_mb(folder: str) -> float:
    sizes = subprocess.run(["du", "-sb", folder], capture_output=True).stdout
    return int(sizes.split()[0]) / 1e6


with (
    tempfile.TemporaryDirectory() as folder,
    Emulator(room="random", seed=1, pace=PACE, link=f"{folder}/port") as emulator,
):
    sent: deque[tuple[float, ...]] = deque(maxlen=100_000)
    live = emulator.robot.frame

    def remembered() -> bytes:
        frame = live()
        sent.appendleft(tuple(emulator.physics.readings.tolist()))
        return frame

    emulator.robot.frame = remembered
    pub, ctl, state = f"ipc://{folder}/pub", f"ipc://{folder}/ctl", f"{folder}/state"
    command = [sys.executable, "-m", "robotd_tools", "run", "--port", emulator.port]
    command += ["--state-dir", state, "--pub", pub, "--ctl", ctl]
    command += ["--set", f"log_cap_mb={CAP_MB}", "--set", "robot.leave_dock_at=0.5"]
    staged: list[str] = []
    states: Counter[str] = Counter()
    memory_mb, most_disk_mb, ticks, invented, first = [], 0.0, 0, 0, None
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon,
        Subscriber(pub, ("tick", "status")) as subscriber,
    ):
        try:
            while first is None or emulator.frames - first < FRAMES:
                assert daemon.poll() is None, "the daemon died"
                message = subscriber.receive(1)
                if isinstance(message, Tick):
                    if first is None:
                        first = emulator.frames
                        stage_at_random(emulator, FAULT_EVERY_S, 1, staged.append)
                    ticks += 1
                    with emulator.lock:
                        invented += (
                            tuple(message.sensors[s.name] for s in CREATE2.sensors) not in sent
                        )
                elif isinstance(message, Status) and first is not None:
                    states[message.state] += 1
                    if states.total() % 10 == 0:
                        most_disk_mb = max(most_disk_mb, disk_mb(state))
                    if emulator.frames - first > FRAMES / 4:
                        memory_mb.append(resident_mb(daemon.pid))
                    if message.state in ("stuck", "parked"):
                        Controller(ctl).request("resume")
        finally:
            daemon.terminate()
    assert daemon.returncode == 0, "the daemon did not exit cleanly"

what = f"Soak of {HOURS} robot-hours at {PACE}x"
heard = [name for opcode, name in FORBIDDEN.items() if emulator.robot.heard[opcode]]
row(what, f"no crash in {ticks:,} ticks, {len(staged)} faults, {len(states)} states", "no crash")
row(f"{what}: ticks with light signals that the robot did not send", str(invented), "0")
row(f"{what}: cleaning, reset or Full opcodes", ", ".join(heard) or "none", "none")
low, high = min(memory_mb), max(memory_mb)
growth = f"{low:.0f} to {high:.0f} MB ({high / low - 1:.1%})"
row(f"{what}: memory, after the first quarter", growth, "within 5%")
row(f"{what}: the state folder at its largest", f"{most_disk_mb:.1f} MB", f"{CAP_MB} MB")
