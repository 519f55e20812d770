"""A Create in a room, a frame at a time: wheels, bumper, reflected light and dock.

docs/arena.md says which figures were measured on real robots and which are guesses.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from robotd.body.description import CREATE1, CREATE2, MAX_LIGHT, MM_PER_COUNT, Description
from robotd.body.signals import DescriptionSettings
from robotd.learn.arrays import Floats, Scalars, constant, scalars
from robotd.learn.jit import inline, inner, kernel
from robotd.learn.rng import Rng, normal, seeded, uniform
from robotd.learn.spec import Signal
from robotd_sim.worlds.dock import RECEIVERS_AHEAD_MM, Dock, new_dock, sense, wrap
from robotd_sim.worlds.room import Room, free_spot, has_dock, load_room

BUMPER_RADIUS_MM = 174.25
_BUMPER_TRAVEL_MM = 4.0
_SPEED_STEP_MM_S = MM_PER_COUNT * CREATE2.frame_hz
_ACCELERATION_MM_S2 = 1000.0
_WHEEL_SLIP = 0.03
_START_GAP_MM = 50  # the least between a new robot's bumper and anything else
_LEAST_OVERLAP_MM = 1e-6  # any less is rounding, from being pushed out of a wall
_RANGE_MM, _NOTHING_MM = 2000.0, 1e6  # a ranger's reach, and the gap along a ray that meets nothing
_RAYS_RAD = (-0.2, 0.0, 0.2)  # the width of a sensor's view
_RANGE_NOISE_SHARE, _RANGE_NOISE_MM = 0.02, 3.0
# Each ray of a pale wall, square on, reads _LIGHT_SCALE / (gap² + _LIGHT_DEPTH_MM²). Within
# _COLLAPSE_MM the reflection misses the receiver, and the signal falls to its mount's share.
_LIGHT_SCALE, _LIGHT_DEPTH_MM, _COLLAPSE_MM = 1.1e6, 35.0, 25.0
_LEAST_GAIN, _GAIN_SPREAD = 0.8, 0.6  # each light sensor draws its own gain
_LIGHT_NOISE_SHARE, _DARK_LEVEL, _DARK_NOISE = 0.05, 4.0, 4.0
_BEARING, _GAIN, _CONTACT_SHARE = range(3)  # the columns of `Physics.mounts`

# For each sensor: its bearing, and the share of its signal left when a wall touches it.
_Mounts = tuple[tuple[float, float], ...]
_BEAMS = range(-90, 90)
SENSORS: dict[str, tuple[Description, _Mounts]] = {
    "create2": (CREATE2, ((43, 0.7), (25, 0.7), (10, 0.45), (-10, 0), (-30, 1), (-66, 1))),
    "create1": (CREATE1, ((-75, 1),)),
    "range": (Description((Signal("range_mm", 0, _RANGE_MM),)), ((0, 1),)),
    "lidar": (
        Description(tuple(Signal(f"beam_{n}", 0, _RANGE_MM) for n in range(len(_BEAMS)))),
        tuple((-bearing, 1) for bearing in _BEAMS),
    ),
    "none": (Description(), ()),
}
_DOCK_RECEIVERS = {"create2": 3, "create1": 1}


class PhysicsSettings(DescriptionSettings):
    room: str = "furnished"
    sensors: Literal["create2", "create1", "range", "lidar", "none"] = "create2"
    delay_frames: int = Field(2, ge=0, le=64)
    both_deg: float = Field(20, ge=0, le=90)

    def robot(self) -> Description:
        robot = SENSORS[self.sensors][0]
        return self.amend(robot._replace(senses_dock=robot.senses_dock and has_dock(self.room)))


class Physics(NamedTuple):
    room: Room
    frame_s: float
    wheel_base_mm: float
    both_rad: float  # a touch this near straight ahead closes both switches
    is_range: bool
    mounts: Floats  # [sensor, (bearing, gain, share left at contact)]
    now: Scalars
    orders: Floats  # [frames until it takes effect, (left, right)]
    readings: Floats
    rng: Rng
    dock: Dock
    # Write these to stage a change in mid-life. They start at zero.
    weaker: Floats  # [(left, right)]: the share of its speed that the wheel has lost
    dead: Floats  # [sensor]: 1 makes it read 0
    sunlight: Floats  # [sensor]: added to a light's reading


def new_physics(settings: PhysicsSettings, seed: int) -> Physics:
    room, robot = load_room(settings.room, seed), settings.robot()
    x, y = free_spot(room, seed, BUMPER_RADIUS_MM + _START_GAP_MM)
    rng = seeded(seed)
    mounts = [
        (math.radians(bearing), _LEAST_GAIN + _GAIN_SPREAD * uniform(rng), share)
        for bearing, share in SENSORS[settings.sensors][1]
    ]
    now = scalars(
        x_mm=x,
        y_mm=y,
        heading=2 * math.pi * uniform(rng),
        left_mm_s=0.0,
        right_mm_s=0.0,
        clear_mm=0.0,  # how far the robot can surely go without touching; 0 after moving it
        bump_left=False,
        bump_right=False,
        blocked=False,  # the wheels turn, but something holds the robot back
    )
    return Physics(
        room,
        1 / robot.frame_hz,
        float(robot.wheel_base_mm),
        math.radians(settings.both_deg),
        settings.sensors in ("range", "lidar"),
        constant(np.reshape(mounts, (-1, 3))),
        now,
        np.zeros((settings.delay_frames + 1, 2)),
        np.zeros(len(mounts)),
        rng,
        new_dock(room.dock, _DOCK_RECEIVERS.get(settings.sensors, 0), seed),
        np.zeros(2),
        np.zeros(len(mounts)),
        np.zeros(len(mounts)),
    )


@kernel
def advance(physics: Physics, left_mm_s: int, right_mm_s: int) -> tuple[float, float]:
    """One frame under this command. Returns how far each wheel turned, in mm."""
    slip = _WHEEL_SLIP * (2 * uniform(physics.rng) - 1)
    move(physics, physics.now, physics.orders, left_mm_s, right_mm_s, slip)
    return physics.now[0].left_mm_s * physics.frame_s, physics.now[0].right_mm_s * physics.frame_s


@inner
def move(
    physics: Physics, motion: Scalars, orders: Floats, left_mm_s: int, right_mm_s: int, slip: float
) -> None:
    """One frame for `motion` and `orders`, which are the robot's own or an imagined copy."""
    now = motion[0]
    for wait in range(len(orders) - 1):
        orders[wait, 0], orders[wait, 1] = orders[wait + 1, 0], orders[wait + 1, 1]
    orders[-1, 0], orders[-1, 1] = left_mm_s, right_mm_s
    now.left_mm_s = _accelerate(now.left_mm_s, orders[0, 0], physics.weaker[0], physics.frame_s)
    now.right_mm_s = _accelerate(now.right_mm_s, orders[0, 1], physics.weaker[1], physics.frame_s)
    left_mm = now.left_mm_s * physics.frame_s * (1 + slip)
    right_mm = now.right_mm_s * physics.frame_s * (1 - slip)
    forward_mm = (left_mm + right_mm) / 2
    now.heading += (right_mm - left_mm) / physics.wheel_base_mm
    now.x_mm += forward_mm * math.cos(now.heading)
    now.y_mm += forward_mm * math.sin(now.heading)
    now.clear_mm -= abs(forward_mm)
    now.bump_left = now.bump_right = now.blocked = False
    if now.clear_mm <= 0:
        _touch(physics.room.segments, physics.both_rad, motion)


@inline
def _accelerate(speed_mm_s: float, order_mm_s: float, weaker: float, frame_s: float) -> float:
    target = round(order_mm_s / _SPEED_STEP_MM_S) * _SPEED_STEP_MM_S * (1 - weaker)
    most = _ACCELERATION_MM_S2 * frame_s
    return min(max(target, speed_mm_s - most), speed_mm_s + most)


@inner
def _touch(segments: Floats, both_rad: float, motion: Scalars) -> None:
    """Close the switches that something presses, and push the robot out of whatever it entered."""
    now = motion[0]
    now.clear_mm = math.inf
    for i in range(len(segments)):
        x, y = segments[i, 0] - now.x_mm, segments[i, 1] - now.y_mm
        dx, dy = segments[i, 2], segments[i, 3]
        along = min(max(-(x * dx + y * dy) / (dx * dx + dy * dy), 0.0), 1.0)
        x, y = x + along * dx, y + along * dy
        distance = math.sqrt(x * x + y * y)
        depth = BUMPER_RADIUS_MM - distance
        now.clear_mm = min(now.clear_mm, -depth)
        if depth > 0:
            bearing = wrap(math.atan2(y, x) - now.heading)
            now.bump_left |= -both_rad < bearing < math.pi / 2
            now.bump_right |= -math.pi / 2 < bearing < both_rad
            # Only the front half is sprung.
            excess = depth - (_BUMPER_TRAVEL_MM if abs(bearing) < math.pi / 2 else 0.0)
            if excess > _LEAST_OVERLAP_MM:
                now.blocked = True
                now.x_mm -= x / distance * excess
                now.y_mm -= y / distance * excess


@kernel
def look(physics: Physics) -> None:
    """Fill `readings` with the sensors' noisy view from where the robot stands."""
    now, rng = physics.now[0], physics.rng
    for sensor in range(len(physics.mounts)):
        facing = now.heading + physics.mounts[sensor, _BEARING]
        x = now.x_mm + (BUMPER_RADIUS_MM - _BUMPER_TRAVEL_MM) * math.cos(facing)
        y = now.y_mm + (BUMPER_RADIUS_MM - _BUMPER_TRAVEL_MM) * math.sin(facing)
        nearest, light = _RANGE_MM, 0.0
        for ray in _RAYS_RAD:
            gap, square_on, brightness = cast(physics.room.segments, x, y, facing + ray)
            nearest = min(nearest, gap)
            share = physics.mounts[sensor, _CONTACT_SHARE]
            collapse = min(1.0, share + (1 - share) * gap / _COLLAPSE_MM)
            reflected = _LIGHT_SCALE * brightness * square_on**4 * collapse
            light += reflected / (gap * gap + _LIGHT_DEPTH_MM**2)
        if physics.is_range:
            nearest *= 1 + _RANGE_NOISE_SHARE * normal(rng)
            value = min(nearest + _RANGE_NOISE_MM * normal(rng), _RANGE_MM)
        else:
            light *= physics.mounts[sensor, _GAIN] * (1 + _LIGHT_NOISE_SHARE * normal(rng))
            light = light + _DARK_LEVEL + _DARK_NOISE * normal(rng)
            value = min(light + physics.sunlight[sensor], float(MAX_LIGHT))
        physics.readings[sensor] = 0 if physics.dead[sensor] else max(round(value), 0)


@kernel
def sense_dock(physics: Physics) -> int:
    """This frame's dock bits. Call it once a frame, after `advance`."""
    dock, now = physics.dock, physics.now[0]
    if not dock.present:
        return 0
    x = now.x_mm + RECEIVERS_AHEAD_MM * math.cos(now.heading)
    y = now.y_mm + RECEIVERS_AHEAD_MM * math.sin(now.heading)
    dx, dy = x - dock.x_mm, y - dock.y_mm
    # A ray leaves the dock's own box unhindered, since a surface is seen only from outside.
    gap, _, _ = cast(physics.room.segments, dock.x_mm, dock.y_mm, math.atan2(dy, dx))
    return sense(dock, x, y, now.heading, gap > math.hypot(dx, dy))


@inner
def cast(segments: Floats, x: float, y: float, angle: float) -> tuple[float, float, float]:
    """The first surface along a ray: its gap in mm, the cosine of incidence, its brightness."""
    cos, sin = math.cos(angle), math.sin(angle)
    nearest, square_on, brightness = _NOTHING_MM, 0.0, 0.0
    for i in range(len(segments)):
        to_x, to_y, dx, dy = segments[i, 0] - x, segments[i, 1] - y, segments[i, 2], segments[i, 3]
        cross = cos * dy - sin * dx
        if 0 <= to_x * sin - to_y * cos <= cross:
            gap = (to_x * dy - to_y * dx) / cross
            if -1 <= gap < nearest:
                nearest, square_on, brightness = gap, cross / math.hypot(dx, dy), segments[i, 4]
    return max(nearest - _BUMPER_TRAVEL_MM, 0.0), square_on, brightness
