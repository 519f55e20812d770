"""The demo's map, drawn from the emulator's own pose, which the agent never sees."""

import cmath
import itertools
import math
from collections import deque

from robotd_sim.emulator import Emulator
from robotd_sim.worlds.physics import BUMPER_RADIUS_MM
from robotd_tools.monitor.draw import Dots, Line

_TRAIL_STEP_MM = 60
_DOCK_MM = 200
_RIM = [cmath.rect(BUMPER_RADIUS_MM, math.tau * side / 12) for side in range(13)]


class RoomMap:
    def __init__(self, emulator: Emulator) -> None:
        self._physics = emulator.physics
        self._trail = deque([self._place()], maxlen=120)
        self._walls: dict[tuple[int, int], Dots] = {}
        emulator.each_frame = self._follow

    def __call__(self, width: int, height: int) -> list[Line]:
        room, now = self._physics.room, self._physics.now[0]
        scale = min((2 * width - 2) / room.width_mm, (4 * height - 2) / room.height_mm)
        middle = complex(room.width_mm, room.height_mm) / 2

        def dot(point: complex) -> complex:
            return (point - middle).conjugate() * scale + complex(width - 0.5, 2 * height - 0.5)

        if (width, height) not in self._walls:
            self._walls = {(width, height): (walls := Dots())}
            for x, y, dx, dy, _ in room.segments.tolist():
                walls.line(dot(complex(x, y)), dot(complex(x + dx, y + dy)), "")
            if (dock := self._physics.dock).present:
                # A T, whose stem points the way that the robot must come from.
                at, ahead = complex(dock.x_mm, dock.y_mm), cmath.rect(_DOCK_MM, dock.facing)
                for start, end in ((at - 0.5j * ahead, at + 0.5j * ahead), (at, at + ahead)):
                    walls.line(dot(start), dot(end), "bold bright_yellow")
        dots = Dots()
        for start, end in itertools.pairwise(map(dot, tuple(self._trail))):
            dots.line(start, end, "blue")
        dots.cells |= self._walls[width, height].cells
        centre = self._place()
        style = "bold bright_red" if now["bump_left"] or now["bump_right"] else "bold bright_green"
        nose = (0j, cmath.rect(BUMPER_RADIUS_MM, now["heading"]))
        for start, end in (*itertools.pairwise(_RIM), nose):
            dots.line(dot(centre + start), dot(centre + end), style)
        return dots.lines(width, height)

    def _place(self) -> complex:
        now = self._physics.now[0]
        return complex(now["x_mm"], now["y_mm"])

    def _follow(self) -> None:
        if abs((place := self._place()) - self._trail[-1]) > _TRAIL_STEP_MM:
            self._trail.append(place)
