"""Send how much clear floor a camera sees, as signals. Usage: python camera.py SOURCE [ENDPOINT]

SOURCE is a webcam's number, a video file, or `arena` for an emulated robot with a camera. The first
two need OpenCV: pip install opencv-python-headless. See docs/camera.md.
"""

import collections
import contextlib
import math
import sys
import time
from pathlib import Path

import numpy as np

from robotd.client import Controller, NoDaemon, Refused
from robotd.errors import UserError

WIDTH, HEIGHT = 64, 48  # pictures are shrunk to this,
ROWS, COLUMNS = 24, 16  # and then averaged into patches
STRIPS = {"floor_left": slice(0, 3), "floor_ahead": slice(3, 13), "floor_right": slice(13, 16)}
NEAR_ROWS = 3  # at the bottom, which show the floor most of the time
REMEMBERED = 300  # pictures, from which the floor's colour is learned
MOVED = 0.03  # the mean change in log brightness that makes a picture a new view
DARK = 8.0  # added to each level out of 255, so that noise in the dark is not taken for colour
EXTRA_SPREAD = (0.005, 0.005, 0.02)  # lets even a plain floor vary in redness, blueness, brightness
UNLIKE = 3.5  # a patch is not floor if it is this many spreads from the floor's colour
SEND_S, PRINT_S = 0.05, 1.0
ARENA_PORT = "/tmp/camera-robot"


class Floor:
    """Learns what the floor looks like, and finds where it ends."""

    def __init__(self):
        self.views = collections.deque(maxlen=REMEMBERED)
        self.last_view = math.inf

    def signals(self, picture):
        """For each strip, the share of the picture's height that is floor, from the bottom up."""
        patches = picture.reshape(ROWS, HEIGHT // ROWS, COLUMNS, WIDTH // COLUMNS, 3).mean((1, 3))
        red, green, blue = np.log(patches[::-1] + DARK).transpose(2, 0, 1)
        light = (red + green + blue) / 3
        # Differences of logarithms stay the same when the camera changes its exposure.
        colours = np.dstack([red - light, blue - light, light - np.median(light[:NEAR_ROWS])])
        # Only new views count, so that a robot parked at a wall does not take it for the floor.
        if np.abs(light - self.last_view).mean() > MOVED:
            near = colours[:NEAR_ROWS].reshape(-1, 3)
            centre = np.median(near, axis=0)
            self.views.append(np.array([centre, np.abs(near - centre).mean(0) + EXTRA_SPREAD]))
            self.last_view, (self.colour, self.spread) = light, np.median(self.views, axis=0)
        is_floor = np.linalg.norm((colours - self.colour) / self.spread, axis=2) < UNLIKE
        clear = is_floor.cumprod(0).mean(0)
        return {name: float(clear[columns].min()) for name, columns in STRIPS.items()}


def video(source):
    """Pictures from a webcam, or from a file at its own speed."""
    try:
        import cv2
    except ImportError:
        raise UserError("OpenCV is not installed: pip install opencv-python-headless.") from None
    capture = cv2.VideoCapture(int(source) if source.isdecimal() else source)
    if not capture.isOpened():
        raise UserError(f"cannot open {source!r} as a webcam or a video file.")
    capture.set(cv2.CAP_PROP_AUTO_WB, 0)  # or the floor's colour would change with the view
    is_file, began, due = Path(source).is_file(), time.monotonic(), 0.0
    # Every picture is taken, even if it is not used, so that none grows stale in a queue.
    while (taken := capture.read())[0]:
        if is_file:
            time.sleep(max(began + capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 - time.monotonic(), 0))
        if time.monotonic() >= due:
            due = time.monotonic() + SEND_S
            small = cv2.resize(taken[1], (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
            yield cv2.cvtColor(small, cv2.COLOR_BGR2RGB)
    if not is_file:
        raise UserError(f"the camera {source!r} gives no more pictures. Check its cable.")


def arena(port=ARENA_PORT):
    """Pictures from an emulated robot that has no other sensors than its bump switches."""
    from robotd_sim.emulator import Emulator
    from robotd_sim.worlds.camera import Camera

    with Emulator("line", link=port, sensors="none") as emulator:
        print(f"The robot is on {emulator.port}.", flush=True)
        camera = Camera(emulator.physics, seed=0)
        while True:
            yield camera.picture()
            time.sleep(SEND_S)


def send(pictures, robot):
    floor, printed_at = Floor(), -math.inf
    for picture in pictures:
        values, problem = floor.signals(picture), ""
        try:
            robot.request("signal", values=values)
        except (NoDaemon, Refused) as error:
            problem = f"  Not sent: {error}"
        if time.monotonic() - printed_at >= PRINT_S:
            printed_at = time.monotonic()
            print(*(f"{name}={value:.2f}" for name, value in values.items()), problem, flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    try:
        with contextlib.closing(arena() if sys.argv[1] == "arena" else video(sys.argv[1])) as taken:
            send(taken, Controller(*sys.argv[2:]))
    except UserError as error:
        sys.exit(f"camera.py: {error}")
    except KeyboardInterrupt:
        pass
