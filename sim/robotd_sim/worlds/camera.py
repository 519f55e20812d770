"""A cheap colour camera on the arena's robot, which looks ahead and down at the floor.

It gives pictures and nothing else. docs/camera.md says what is modelled, and what is left out.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from robotd.learn.arrays import Floats
from robotd.learn.jit import kernel
from robotd_sim.worlds.physics import Physics, cast

WIDTH, HEIGHT = 64, 48  # in pixels
# On a mast over the robot's centre, just high enough not to see a Create's own body.
_MAST_MM, _TILT_DEG, _FIELD_DEG = 400.0, 35.0, 62.0
_BEARINGS = 160  # along which surfaces are looked for, across the whole picture

_WALL_REFLECTS = 0.55  # the share of light, at a brightness of 1
_FLOOR_REFLECTS = (0.15, 0.6)
# Standard deviations of logarithms: of each colour of a surface, of each plank, and of blotches.
_TINT, _PLANK, _BLOTCH = 0.25, 0.12, 0.1
_PLANK_MM, _TEXEL_MM, _TEXELS = 120.0, 15.0, 256
_LAMP_MM, _AMBIENT = 2200.0, 0.3  # its height; the light everywhere, as a share of that under it

_MID_GREY, _GAMMA = 0.18, 2.2
_ADAPTS = 0.2  # the share of its error that the exposure makes up with each picture
_NOISE = 3.0  # in levels out of 255


class Camera:
    """`seed` colours the room, and places its lamp."""

    def __init__(self, physics: Physics, seed: int) -> None:
        self._physics, room = physics, physics.room
        self._random = random = np.random.default_rng([seed, 4])
        # Surfaces of one brightness, such as the sides of one box, have one colour.
        self._shades = np.unique(room.segments[:, 4])
        floor = math.exp(random.uniform(*np.log(_FLOOR_REFLECTS)))
        greys = np.append(_WALL_REFLECTS * self._shades, floor)[:, None]
        self._colours = np.minimum(greys * random.lognormal(0, _TINT, (len(greys), 3)), 1.0)
        blotches = gaussian_filter(random.normal(size=(_TEXELS, _TEXELS)), 2, mode="wrap")
        self._blotches = np.exp(_BLOTCH * blotches / blotches.std())
        self._planks = random.lognormal(0, _PLANK, _TEXELS)
        self._lamp = random.uniform(0, (room.width_mm, room.height_mm))
        self._exposure = 0.0

        # Each pixel's ray: its bearing, and how far it falls for each mm along the floor.
        pitch = math.tan(math.radians(_FIELD_DEG / 2)) / (WIDTH / 2)
        down, right = (
            (axis - axis.mean()) * pitch for axis in np.indices((HEIGHT, WIDTH)).reshape(2, -1)
        )
        cos, sin = math.cos(math.radians(_TILT_DEG)), math.sin(math.radians(_TILT_DEG))
        ahead = cos - down * sin
        self._falls = (sin + down * cos) / np.hypot(ahead, right)
        bearings = np.arctan2(-right, ahead)
        self._bearings = np.linspace(bearings.min(), bearings.max(), _BEARINGS)
        self._bearing_of = np.abs(bearings[:, None] - self._bearings).argmin(1)
        self._vignette = 1 / (1 + down**2 + right**2)

    def picture(self) -> NDArray[np.uint8]:
        """[row, column, colour], from where the robot stands."""
        light = self._light()
        right_exposure = _MID_GREY / max(light.mean(), 1e-3)
        self._exposure += (right_exposure - self._exposure) * (_ADAPTS if self._exposure else 1)
        levels = 255 * (light * self._exposure) ** (1 / _GAMMA)
        levels += _NOISE * self._random.standard_normal(levels.shape, np.float32)
        return np.clip(levels, 0, 255).astype(np.uint8).reshape(HEIGHT, WIDTH, 3)

    def _light(self) -> Floats:
        """[pixel, colour]. Every ray falls, and everything in the room is taller than the mast."""
        now, of = self._physics.now[0], self._bearing_of
        angles = now["heading"] + self._bearings
        gaps, shades = np.zeros((2, _BEARINGS))
        _scan(self._physics.room.segments, now["x_mm"], now["y_mm"], angles, gaps, shades)
        to_floor = _MAST_MM / self._falls
        on_floor, reach = to_floor < gaps[of], np.minimum(to_floor, gaps[of])
        x, y = now["x_mm"] + reach * np.cos(angles)[of], now["y_mm"] + reach * np.sin(angles)[of]
        height = _MAST_MM - reach * self._falls
        surface = np.where(on_floor, -1, np.searchsorted(self._shades, shades)[of])
        across, along = _texels(x + y * ~on_floor, _TEXEL_MM), np.where(on_floor, y, height)
        grain = self._blotches[across, _texels(along, _TEXEL_MM)]
        grain *= np.where(on_floor, self._planks[_texels(y, _PLANK_MM)], 1.0)
        from_lamp = ((x - self._lamp[0]) ** 2 + (y - self._lamp[1]) ** 2) / _LAMP_MM**2
        lit = _AMBIENT + (1 + from_lamp) ** -1.5
        return np.asarray(self._colours[surface] * (grain * lit * self._vignette)[:, None])


def _texels(mm: Floats, size_mm: float) -> NDArray[np.intp]:
    return (mm / size_mm).astype(np.intp) % _TEXELS


@kernel
def _scan(
    segments: Floats, x: float, y: float, angles: Floats, gaps: Floats, shades: Floats
) -> None:
    for ray in range(len(angles)):
        gaps[ray], _, shades[ray] = cast(segments, x, y, angles[ray])
