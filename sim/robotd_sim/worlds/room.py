"""Rooms: walls and furniture as line segments, from a TOML file or from a seed. Units are mm."""

import cmath
import itertools
import math
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from robotd.errors import SettingsError
from robotd.learn.arrays import Floats, constant
from robotd.settings import Settings, check, read_toml, suggest

_SHIPPED = Path(__file__).with_name("rooms")
_ROUND_SIDES = 12
_SPOTS_TRIED, _PIECES_TRIED = 2000, 200
_WALL_BRIGHTNESSES = (0.5, 1.3)  # the range that a random room's walls are drawn from
_PASSAGE_MM = 450  # between pieces, so that none walls off part of the room
# A dock is a dark box, with its emitter just behind its face.
_DOCK_SIZE_MM, _DOCK_BRIGHTNESS, _EMITTER_MM = (40.0, 130.0), 0.5, 30.0

_Length = Annotated[float, Field(ge=10, le=50_000)]
_Brightness = Annotated[float, Field(ge=0, le=4)]


class Furniture(Settings):
    """A box, or with `round` an ellipse. Brightness 1 is that of a pale wall."""

    centre: tuple[float, float]
    size: tuple[_Length, _Length]
    angle_deg: float = 0
    round: bool = False
    brightness: _Brightness = 1


class DockPlace(Settings):
    """`back` is the middle of the side that stands against a wall. Facing 0 is east, 90 north."""

    back: tuple[float, float]
    facing_deg: float

    def ahead(self, mm: float) -> tuple[float, float]:
        point = complex(*self.back) + cmath.rect(mm, math.radians(self.facing_deg))
        return point.real, point.imag


class RoomFile(Settings):
    size: tuple[_Length, _Length]
    wall_brightness: tuple[_Brightness, _Brightness, _Brightness, _Brightness] = (1, 1, 1, 1)
    furniture: list[Furniture] = Field([], max_length=200)
    dock: DockPlace | None = None

    @model_validator(mode="after")
    def _dock_is_inside(self) -> Self:
        if self.dock:
            x, y = self.dock.ahead(_EMITTER_MM)
            if not (0 < x < self.size[0] and 0 < y < self.size[1]):
                raise ValueError("the dock must stand within the walls, and face into the room.")
        return self


class Room(NamedTuple):
    width_mm: float
    height_mm: float
    # [segment, (x, y, dx, dy, brightness)]. Free floor is to the left of each.
    segments: Floats
    dock: Floats  # its emitter's (x, y, facing in radians), or empty


def load_room(name: str, seed: int) -> Room:
    """A shipped room, a `.toml` file, or a random room of `seed`."""
    return _build(_room_file(name, seed))


def has_dock(name: str) -> bool:
    return _room_file(name, 0).dock is not None


def _room_file(name: str, seed: int) -> RoomFile:
    shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}
    if name == "random":
        return _random_room(seed)
    if name in ("random-pen", "random-dock"):
        return _random_pen(seed, with_dock=name == "random-dock")
    if name not in shipped and not name.endswith(".toml"):
        choices = suggest(name, ["random", "random-pen", "random-dock", *shipped])
        raise SettingsError(f"there is no room {name!r}. {choices} Or give a .toml file.")
    return check(RoomFile, read_toml(shipped.get(name, Path(name))), "room")


def free_spot(room: Room, seed: int, clearance_mm: float) -> tuple[float, float]:
    """A random point of open floor."""
    points = np.random.default_rng(seed).uniform(
        0, (room.width_mm, room.height_mm), (_SPOTS_TRIED, 2)
    )
    starts, spans = room.segments[:, :2], room.segments[:, 2:4]
    for point in points:
        to_point = point - starts
        along = np.clip((to_point * spans).sum(1) / (spans**2).sum(1), 0, 1)
        gaps = np.hypot(*(to_point - along[:, None] * spans).T)
        # The outlines' winding number is 1 about open floor, and 0 inside furniture.
        z_start, z_end = to_point @ (1, 1j), (to_point - spans) @ (1, 1j)
        if gaps.min() > clearance_mm and np.angle(z_end / z_start).sum() > math.pi:
            return float(point[0]), float(point[1])
    raise SettingsError("the room has no space for the robot. Make it larger, or less furnished.")


def _build(file: RoomFile) -> Room:
    width, height = file.size
    walls = [0, width, complex(width, height), complex(0, height)]
    outlines = [(walls, list(file.wall_brightness))]
    pieces, emitter = list(file.furniture), []
    if dock := file.dock:
        emitter = [*dock.ahead(_EMITTER_MM), math.radians(dock.facing_deg)]
        box = Furniture(
            centre=dock.ahead(_DOCK_SIZE_MM[0] / 2),
            size=_DOCK_SIZE_MM,
            angle_deg=dock.facing_deg,
            brightness=_DOCK_BRIGHTNESS,
        )
        pieces.append(box)
    for piece in pieces:
        unit = [1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]
        if piece.round:
            unit = list(np.exp(-2j * np.pi * np.arange(_ROUND_SIDES) / _ROUND_SIDES))
        turn = np.exp(1j * math.radians(piece.angle_deg))
        halves = (complex(z.real * piece.size[0], z.imag * piece.size[1]) / 2 for z in unit)
        corners = [complex(*piece.centre) + turn * half for half in halves]
        outlines.append((corners, [piece.brightness] * len(corners)))
    segments = [
        (a.real, a.imag, (b - a).real, (b - a).imag, brightness)
        for corners, shades in outlines
        for (a, b), brightness in zip(
            itertools.pairwise([*corners, corners[0]]), shades, strict=True
        )
    ]
    return Room(width, height, constant(segments), constant(emitter))


def _random_pen(seed: int, with_dock: bool) -> RoomFile:
    """Empty, and no smaller than SenseAct's. A dock stands in the middle third of one wall."""
    rng = np.random.default_rng([seed, 3])
    width, height = rng.uniform((914, 762), (1500, 1200))
    shades = tuple(rng.uniform(*_WALL_BRIGHTNESSES, 4))
    wall, along = int(rng.integers(4)), rng.uniform(1 / 3, 2 / 3)
    x, y = along * width, along * height
    dock = DockPlace(back=((0, y), (x, 0), (width, y), (x, height))[wall], facing_deg=90 * wall)
    return RoomFile(size=(width, height), wall_brightness=shades, dock=dock if with_dock else None)


def _random_room(seed: int) -> RoomFile:
    """3 to 4.5 m a side, with up to two pieces against the walls and three standing free."""
    rng = np.random.default_rng([seed, 1])
    size = rng.uniform(3000, 4500, 2)
    pieces: list[Furniture] = []
    for _ in range(_PIECES_TRIED):
        against_wall = len(pieces) < 2
        extent = rng.uniform(400, 1100, 2) if against_wall else rng.uniform(200, 600, 2)
        centre = rng.uniform(800, size - 800)
        if against_wall:
            axis = rng.integers(2)
            centre[axis] = rng.choice([extent[axis] / 2, size[axis] - extent[axis] / 2])
        reach = math.hypot(*extent) / 2 + _PASSAGE_MM
        if all(math.dist(centre, p.centre) > reach + math.hypot(*p.size) / 2 for p in pieces):
            piece = Furniture(
                centre=tuple(centre),
                size=tuple(extent),
                angle_deg=0 if against_wall else rng.uniform(0, 90),
                round=not against_wall and rng.random() < 0.4,
                brightness=math.exp(rng.uniform(math.log(0.3), math.log(1.5))),
            )
            pieces.append(piece)
        if len(pieces) == 5:
            break
    shades = tuple(rng.uniform(*_WALL_BRIGHTNESSES, 4))
    return RoomFile(size=tuple(size), wall_brightness=shades, furniture=pieces)
