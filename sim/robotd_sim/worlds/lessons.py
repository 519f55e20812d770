"""The scripted teacher's shipped lessons. docs/teaching.md says what a rule may read."""

from typing import NamedTuple

# An expression that gives a named action, or one for each wheel's speed in mm/s.
Rule = str | tuple[str, str]


class Lesson(NamedTuple):
    rule: Rule
    unscored: str = "0"  # where a person could not say which action is right


_BUMPED = "bump_left or bump_right"
_AHEAD = "max(light_center_left, light_center_right, light_front_left)"
_LEFT = "max(light_left, light_front_left, light_center_left)"
_RIGHT = "max(light_right, light_front_right, light_center_right)"
_TURNING = "left if turn_deg > 1 else right if turn_deg < -1"
# It aims at a point on the dock's axis, and slows down until it faces that point.
_OFF_COURSE_DEG = "(dock.bearing_deg + max(min(2 * dock.off_axis_deg, 60), -60))"
_DOCK_TURN = f"max(min(3 * {_OFF_COURSE_DEG}, 120), -120)"
_DOCK_SPEED = f"min(60 + dock.distance_mm / 4, 200) * max(1 - abs({_OFF_COURSE_DEG}) / 60, 0)"

# `avoid` drives forward, and turns right near a wall. By distance, it turns when a bump is 180 mm
# away (0.4), and is not scored from 270 mm (0.24) to 120 mm (0.57).
AVOID = {
    "distance": Lesson("right if true.bump_any > 0.4 else forward", "0.24 < true.bump_any < 0.57"),
    "light": Lesson(f"right if brightest > 150 or {_BUMPED} else forward", "75 < brightest < 300"),
}
LESSONS = {
    "spin-left": Lesson("left"),
    "spin-right": Lesson("right"),
    "follow-right": Lesson(
        f"left if {_AHEAD} > 60 or light_front_right > 150 or light_right > 1200 or {_BUMPED}"
        " else right if 15 < light_right < 150 and light_front_right < 20 else forward"
    ),
    "turn-away": Lesson(
        f"forward if brightest < 150 and not ({_BUMPED})"
        f" else {_TURNING} else right if {_LEFT} > {_RIGHT} else left"
    ),
    "shy": Lesson(f"left if brightest > 35 or {_BUMPED} else forward"),
    "follow-left": Lesson(
        f"right if max({_RIGHT}, light_center_left) > 60 or light_left > 400 or {_BUMPED}"
        " else left if 20 < light_left < 50 and light_front_left < 20 else forward"
    ),
    "bold": Lesson(f"left if {_AHEAD} > 600 or {_BUMPED} else forward"),
    "long-way": Lesson(
        f"forward if brightest < 100 and not ({_BUMPED})"
        f" else {_TURNING} else left if {_LEFT} > {_RIGHT} else right"
    ),
    "bounce": Lesson(f"right if {_BUMPED} or (turn_deg < -1 and brightest > 40) else forward"),
    "dock": Lesson(
        (
            f"-100 if {_BUMPED} else {_DOCK_SPEED} - {_DOCK_TURN}",
            f"-100 if {_BUMPED} else {_DOCK_SPEED} + {_DOCK_TURN}",
        )
    ),
}
