"""The arena's camera, and examples/camera.py."""

import contextlib
import itertools
import math
import subprocess
import sys
import threading

import numpy as np
import pytest

from camera_lives import EXAMPLE, EXAMPLES, any_bump_explained, camera_life
from daemons import Daemon, logged
from lives import Life
from robotd.client import Controller
from robotd_sim.worlds.camera import Camera
from robotd_sim.worlds.physics import PhysicsSettings, new_physics

FLOOR, WALL = (150, 110, 70), (120, 130, 160)
SETTINGS = EXAMPLES / "camera.toml"


def wall_on_the_left(scale=1):
    """It stands halfway up the picture."""
    picture = np.full((48 * scale, 64 * scale, 3), FLOOR, np.uint8)
    picture[: 24 * scale, : 8 * scale] = WALL
    return picture


def example(*arguments):
    command = [sys.executable, EXAMPLES / "camera.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_foot_of_a_wall_is_where_perspective_puts_it():
    physics = new_physics(PhysicsSettings(room="pen", sensors="none"), 0)
    camera, now, floor = Camera(physics, 0), physics.now[0], EXAMPLE["Floor"]()
    focal_pixels = 32 / math.tan(math.radians(31))
    for gap_mm in (1200, 800, 500, 350):
        now["x_mm"], now["y_mm"], now["heading"] = 2000 - gap_mm, 750, 0
        pixels_below_centre = focal_pixels * math.tan(math.atan2(400, gap_mm) - math.radians(35))
        seen = floor.signals(camera.picture())["floor_ahead"]
        assert seen == pytest.approx(0.5 - pixels_below_centre / 48, abs=0.06)


def test_neither_the_exposure_nor_a_long_stand_at_a_wall_changes_what_is_floor():
    floor, expected = EXAMPLE["Floor"](), {"floor_left": 0.5, "floor_ahead": 1, "floor_right": 1}
    for exposure in (1, 0.8, 1.2, 1):
        assert floor.signals(wall_on_the_left() * exposure) == expected
    for _ in range(400):
        assert not any(floor.signals(np.full((48, 64, 3), WALL)).values())
    assert floor.signals(wall_on_the_left()) == expected


def test_bump_predictions_become_good_with_the_camera():
    seeing = camera_life(0, 10, behaviour="explore")
    blind = Life(0, {"sensors": "none"}, behaviour="explore").go(10)
    assert any_bump_explained(seeing[-1920:]) > 0.6 > 0.4 > any_bump_explained(blind[-1920:])


def test_a_video_file_becomes_signals_and_its_end_stands_the_robot(home):
    cv2 = pytest.importorskip("cv2")
    file = cv2.VideoWriter(str(home / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
    for _ in range(30):
        file.write(wall_on_the_left(scale=10))
    file.release()
    with Daemon(home, "--config", SETTINGS, "--world", "arena") as daemon:
        done = example(home / "a.avi", daemon.ctl)
        assert done.stdout.startswith("floor_left=0.50 floor_ahead=1.00 floor_right=1.00 \n")
        daemon.until_state("waiting")
        daemon.stop()
    assert not done.returncode and logged(daemon.state, "tick")[-1]["sensors"]["floor_left"] == 0.5
    failed = example(SETTINGS)
    assert failed.returncode and "cannot open" in failed.stderr and "Traceback" not in failed.stderr


def test_the_emulated_robot_drives_on_its_pictures(home):
    with contextlib.closing(EXAMPLE["arena"](home / "port")) as pictures:
        next(pictures)
        with Daemon(
            home, "--config", SETTINGS, "--robot", "line", "--port", home / "port"
        ) as daemon:
            enough = threading.Event()
            taken = itertools.takewhile(lambda _: not enough.is_set(), pictures)
            arguments = taken, Controller(daemon.ctl)
            sender = threading.Thread(target=EXAMPLE["send"], args=arguments, daemon=True)
            sender.start()
            daemon.until_ticks(15)
            enough.set()
            sender.join()
            daemon.stop()
    assert len({tick["sensors"]["floor_ahead"] for tick in logged(daemon.state, "tick")}) > 1
