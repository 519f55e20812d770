"""The demo: an emulated robot, the real daemon as a process, and a view of both."""

import contextlib
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from robotd.errors import UserError, printable
from robotd.files import state_folder
from robotd_sim.emulator import Emulator
from robotd_tools.monitor.sources import Live

# It asks for SIGTERM when its parent dies (PR_SET_PDEATHSIG), so that not even SIGKILL of the demo
# leaves a daemon behind.
_DAEMON = """
import ctypes, signal, sys
if sys.platform == "linux":
    ctypes.CDLL(None).prctl(1, signal.SIGTERM)
from robotd_tools.cli import main
main()
"""


# The emulator's thread must get its turn in time for each frame, whatever is being drawn.
_SWITCH_INTERVAL_S = 0.0005
_EXIT_S = 10  # for the daemon's last checkpoint


class Demo(Live):
    def __init__(self, emulator: Emulator, daemon: subprocess.Popen[bytes], pub: str) -> None:
        super().__init__(pub, None)
        self.emulator, self.daemon, self.pace = emulator, daemon, emulator.pace

    def poll(self) -> None:
        self.over = self.daemon.poll() is not None
        super().poll()

    def trouble(self) -> str:
        if not self.seen.status:
            return "STARTING. The first time, compiling the learner takes some seconds."
        return "" if self.seen.ended else super().trouble()

    def next_pace(self) -> None:
        super().next_pace()
        self.emulator.pace = self.pace or 1


@contextlib.contextmanager
def running(
    emulator: Emulator, options: list[str], state_dir: Path | None, pub: str | None
) -> Iterator[Demo]:
    """`options` are more of `robotd run`'s. Raises UserError if the daemon fails."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    with tempfile.TemporaryDirectory(prefix="robotd-demo-") as folder, emulator:
        pub, said = pub or f"ipc://{folder}/pub", Path(folder, "stderr")
        places = [f"--port={emulator.port}", f"--state-dir={state_dir or folder}", f"--pub={pub}"]
        if not state_dir:  # the demo starts blank, but what a person saves in it is kept
            (kept := state_folder("demo") / "saved").mkdir(parents=True, exist_ok=True)
            Path(folder, "saved").symlink_to(kept)
        with said.open("wb") as stderr:
            daemon = subprocess.Popen(
                [sys.executable, "-c", _DAEMON, "run", *places, *options],
                stdin=subprocess.DEVNULL,
                stdout=stderr,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            yield Demo(emulator, daemon, pub)
            if daemon.poll():
                last_words = said.read_text(errors="replace").rpartition("robotd: ")[2].strip()
                raise UserError(f"the demo's daemon failed ({daemon.returncode}): {last_words}")
        finally:
            daemon.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                daemon.wait(_EXIT_S)
            daemon.kill()
            if not state_dir:
                _keep_saves(Path(folder), said.read_text(errors="replace"))


def _keep_saves(folder: Path, said: str) -> None:
    """A save with no name is only a checkpoint, which would go with the temporary folder."""
    if "Saved." in said.splitlines():
        name = f"demo-{time.strftime('%Y%m%d-%H%M%S')}.npz"
        shutil.copyfile(max(folder.glob("log/*/*.npz")), folder / "saved" / name)
    if "\nSaved" in said:
        kept = printable(str((folder / "saved").resolve()))
        print(f"What you saved is in {kept}. The next demo can load it.")
