import gc
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

# Kernels stay cached across tests, while each test gets a home of its own.
os.environ.setdefault("ROBOTD_CACHE_DIR", str(Path.home() / ".cache" / "robotd"))
# Hundreds of processes are started, and each would compile robotd's source to bytecode again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# As the command does. Idle BLAS threads spin, and take the other worker's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_configure(config):
    # Hypothesis cannot see the frozen object that keeps its generator alive.
    config.addinivalue_line("filterwarnings", "ignore:It looks like `register_random`")


@pytest.fixture(autouse=True)
def short_collections():
    """Collecting all that numba has built would silence an emulator, whose daemon would notice."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """Keep tests away from a real robot's state and sockets."""
    home = tmp_path_factory.mktemp("h")
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home))


@pytest.fixture
def home():
    """This test's own folder, short enough for a socket's path."""
    return Path(os.environ["XDG_RUNTIME_DIR"])


@pytest.fixture
def small_disk(home):
    """Mounts a disk of the given options, such as "size=20m", and returns its folder."""
    folder = home / "disk"

    def mount(options):
        folder.mkdir()
        if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", folder]).returncode:
            pytest.skip("needs the right to mount a tmpfs")
        return folder

    yield mount
    if folder.is_mount():
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def real_data():
    """The folder of real robots' data, which is not ours to ship."""
    folder = Path(os.environ.get("ROBOTD_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real robots' data: set ROBOTD_DATA")
    return folder
