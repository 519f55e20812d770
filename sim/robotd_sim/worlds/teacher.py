"""A scripted teacher, who presses as people do: late, rarely, and sometimes wrongly."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from robotd.body.signals import FORWARD, LEFT, RIGHT
from robotd.learn.arrays import Floats, Scalars, constant, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, seeded, uniform
from robotd.settings import Settings

# The action wanted in the open, and near a wall.
LESSONS = {"spin-left": (LEFT, LEFT), "spin-right": (RIGHT, RIGHT), "avoid": (FORWARD, RIGHT)}
# A wall is near above the middle figure. Between the outer two is borderline, and not scored.
_NEAR_BY = {
    "distance": (0.24, 0.4, 0.57),  # the true answer: a bump in 270, 180 or 120 mm
    "light": (75, 150, 300),  # the brightest light signal
}
_MOST_DELAY_S = 4

_Lesson = tuple[Literal["spin-left", "spin-right", "avoid"], Annotated[float, Field(gt=0)]]


class TeacherSettings(Settings):
    """`lessons` are taught in turn, each for its seconds. The last is still scored after that."""

    lessons: list[_Lesson] = Field([], max_length=1000)
    near_by: Literal["distance", "light"] = "distance"
    every_s: float = Field(1.5, ge=0.1)  # between presses, give or take half
    delay_s: Annotated[float, Field(ge=0, le=_MOST_DELAY_S / 2)] = 0.5
    jitter_s: Annotated[float, Field(ge=0, le=_MOST_DELAY_S / 2)] = 0.2
    errors: float = Field(0.1, ge=0, le=1)
    bias: float = Field(0, ge=0, le=1)  # the share of blame left unsaid


class Teacher(NamedTuple):
    lessons: Floats  # [lesson, (action in the open, action near a wall, frame at which it ends)]
    frame_s: float
    by_light: bool
    borders: Floats
    every_s: float
    delay_s: float
    jitter_s: float
    errors: float
    bias: float
    due: Floats  # presses on their way, by frame
    now: Scalars
    rng: Rng


def new_teacher(settings: TeacherSettings, frame_s: float, seed: int) -> Teacher:
    ends = np.cumsum([seconds / frame_s for _, seconds in settings.lessons])
    lessons = [(*LESSONS[name], end) for (name, _), end in zip(settings.lessons, ends, strict=True)]
    return Teacher(
        constant(np.reshape(lessons, (-1, 3))),
        frame_s,
        settings.near_by == "light",
        constant(_NEAR_BY[settings.near_by]),
        settings.every_s,
        settings.delay_s,
        settings.jitter_s,
        settings.errors,
        settings.bias,
        np.zeros(round(_MOST_DELAY_S / frame_s) + 1),
        scalars(frame=0, lesson=0, wait_s=settings.every_s, near=False, followed=math.nan),
        seeded(seed + 1),
    )


@inner
def watch(teacher: Teacher, action: int, bump_soon: float, lights: Floats) -> float:
    """See one frame, and return the press that lands on it, or 0."""
    now, lessons, rng, due = teacher.now[0], teacher.lessons, teacher.rng, teacher.due
    if not len(lessons):
        return 0.0
    now.frame += 1
    now.lesson += now.lesson + 1 < len(lessons) and now.frame > lessons[now.lesson, 2]
    in_open, near_wall, end = lessons[now.lesson, 0], lessons[now.lesson, 1], lessons[now.lesson, 2]
    nearness = 0.0 if teacher.by_light else bump_soon
    for light in lights[: len(lights) * teacher.by_light]:
        nearness = max(nearness, light)
    now.near = nearness > teacher.borders[1]
    right = action == (near_wall if now.near else in_open)
    borderline = in_open != near_wall and teacher.borders[0] < nearness < teacher.borders[2]
    now.followed = math.nan if borderline else 1.0 * right
    now.wait_s -= teacher.frame_s
    if now.wait_s <= 0 and now.frame <= end:
        now.wait_s = teacher.every_s * (0.5 + uniform(rng))
        praise = right != (uniform(rng) < teacher.errors)
        delay_s = max(teacher.delay_s + teacher.jitter_s * (2 * uniform(rng) - 1), 0.0)
        if praise or uniform(rng) >= teacher.bias:
            due[(now.frame + round(delay_s / teacher.frame_s)) % len(due)] = 1.0 if praise else -1.0
    press, due[now.frame % len(due)] = due[now.frame % len(due)], 0.0
    return float(press)
