"""A scripted teacher, who presses and drives as people do: late, noisily, and sometimes wrongly."""

import math
import re
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from robotd.body.expression import Expression, evaluate, parse
from robotd.errors import SettingsError
from robotd.learn.arrays import Floats, Indices, Scalars, constant, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, below, normal, seeded, uniform
from robotd.learn.spec import APPLIED, NEXT, VECTOR, Spec
from robotd.settings import Settings, suggest
from robotd_sim.worlds.lessons import AVOID, LESSONS, Lesson, Rule
from robotd_sim.worlds.stream import new_override

# What it sees besides the robot's signals. The arena fills these in.
SIGHTS = ("brightest", "true.bump_any", "dock.distance_mm", "dock.bearing_deg", "dock.off_axis_deg")
_WAYS = ("pressing", "driving", "stepping-in")
_PRESSING, _DRIVING, _STEPPING_IN = range(3)
_MOST_DELAY_S = 4
_NO_WISH = -2  # in place of an action, where its rule gives none
_ACTION, _LEFT, _RIGHT = range(3)  # the columns of `wishes`
# A lesson's expressions: where it is unscored, and its rule, which has two if it gives speeds.
_UNSCORED, _RULE, _RIGHT_RULE = range(3)
_FIRST_STEP, _END, _FIRST_NUMBER = range(3)  # the last axis of `spans`
_LATENESS = 2  # its place in `wobbles`
# Wheel speeds are right if they are off by under this share of the wanted ones, or of a crawl.
_TOLERANCE, _CRAWL_MM_S = 0.35, 100.0
# It also praises progress: speeds whose error is under this share of its mean over so long.
_BETTER, _LATELY_S = 0.8, 5.0
_SLIP_S = 0.4  # of driving by a wrong action
_WOBBLE_S = 0.5  # the time over which the noise on its speeds, and its lateness, drift
_PATIENCE_S, _STEP_IN_S = 0.3, 1.5  # it steps in after so long a mistake, and drives for so long

_Delay = Annotated[float, Field(ge=0, le=_MOST_DELAY_S / 2)]


class TeacherSettings(Settings):
    """`lessons` are taught in turn, each for its seconds. The last is still scored after that."""

    lessons: list[tuple[Rule, Annotated[float, Field(gt=0)]]] = Field([], max_length=1000)
    by: Literal["pressing", "driving", "stepping-in"] = "pressing"
    near_by: Literal["distance", "light"] = "distance"
    every_s: float = Field(1.5, ge=0.1)  # between presses, give or take half
    delay_s: _Delay = 0.5
    jitter_s: _Delay = 0.2
    errors: float = Field(0.1, ge=0, le=1)
    bias: float = Field(0, ge=0, le=1)  # the share of blame left unsaid
    reaction_s: _Delay = 0.3  # how late its driving is, give or take a third
    wobble_mm_s: float = Field(25, ge=0, le=500)  # the standard deviation of each wheel's noise


class Teacher(NamedTuple):
    rules: Expression  # all of them, end to end
    spans: Indices  # [lesson, (unscored, action or left, right), (first step, end, first number)]
    ends: Floats  # [lesson], in frames
    values: Floats  # what rules read: the signals, SIGHTS, and the actions' numbers
    sights: Floats  # a view of `values`
    vectors: Floats
    wishes: Floats  # [ticks ago, (action, left, right)]
    frame_s: float
    tick_s: float
    way: int
    every_s: float
    delay_s: float
    jitter_s: float
    errors: float
    bias: float
    reaction_s: float
    wobble_mm_s: float
    due: Floats  # presses on their way, by frame
    wobbles: Floats  # [(left, right, lateness)], in standard deviations
    override: Scalars
    now: Scalars
    rng: Rng


def new_teacher(settings: TeacherSettings, spec: Spec, frame_s: float, seed: int) -> Teacher:
    names = (*spec.signal_names, *SIGHTS, *spec.actions)
    steps: list[Indices] = [np.zeros((0, 4), np.int32)]
    numbers: list[Floats] = [np.zeros(0)]
    spans = []
    first_step = first_number = 0
    for given, _ in settings.lessons:
        rule, unscored = _lesson(given, settings.near_by, names, spec.actions)
        for text in (unscored, *((rule, None) if isinstance(rule, str) else rule)):
            parsed = parse(text, names, "teacher.lessons")
            spans.append((first_step, first_step + len(parsed.steps) * bool(text), first_number))
            steps.append(parsed.steps)
            numbers.append(parsed.numbers)
            first_step += len(parsed.steps)
            first_number += len(parsed.numbers)
    values = np.zeros(len(names))
    values[-len(spec.actions) :] = range(len(spec.actions))
    return Teacher(
        Expression(
            constant(np.concatenate(steps), np.int32),
            constant(np.concatenate(numbers)),
            np.zeros(first_step),
        ),
        constant(np.reshape(spans, (-1, 3, 3)), np.int32),
        constant(np.cumsum([seconds / frame_s for _, seconds in settings.lessons])),
        values,
        values[len(spec.signals) :][: len(SIGHTS)],
        constant(spec.vectors),
        np.full((math.ceil(_MOST_DELAY_S / spec.tick_s) + 1, 3), float(_NO_WISH)),
        frame_s,
        spec.tick_s,
        _WAYS.index(settings.by),
        settings.every_s,
        settings.delay_s,
        settings.jitter_s,
        settings.errors,
        settings.bias,
        settings.reaction_s,
        settings.wobble_mm_s,
        np.zeros(round(_MOST_DELAY_S / frame_s) + 1),
        np.zeros(3),
        new_override(),
        scalars(
            frame=0,
            taught=0,  # frames, but for those of resets
            lesson=0,
            wait_s=settings.every_s,
            unscored=False,
            followed=math.nan,
            wrong_s=0.0,  # for which the robot has been wrong
            drive_s=0.0,  # for which it goes on driving, having stepped in
            usual_gap=0.0,  # between the wheels' speeds and the wanted ones, lately
            slip=0,
            slip_s=0.0,
        ),
        seeded(seed + 1),
    )


def _lesson(given: Rule, near_by: str, names: tuple[str, ...], actions: tuple[str, ...]) -> Lesson:
    if not isinstance(given, str):
        return Lesson(given)
    shipped = LESSONS | {"avoid": AVOID[near_by]}
    if given not in (*shipped, *names) and given.replace("-", "").isalpha():
        hint = suggest(given, shipped)
        raise SettingsError(f"teacher.lessons: there is no lesson {given!r:.60}. {hint}")
    if given not in shipped and {*re.findall(r"\w+", given)}.isdisjoint(actions):
        raise SettingsError(
            f"teacher.lessons: {given!r:.60} names no action. "
            "A rule is like `left if brightest > 150 else forward`."
        )
    return shipped.get(given, Lesson(given))


@inner
def wish(teacher: Teacher, signals: Floats) -> None:
    """Work out what it wants of the coming tick, once `sights` are filled."""
    now, wishes, spans = teacher.now[0], teacher.wishes, teacher.spans
    if now.lesson + 1 < len(spans) and now.taught >= teacher.ends[now.lesson]:
        now.lesson += 1
    for place in range(len(signals)):
        teacher.values[place] = signals[place]
    for ago in range(len(wishes) - 1, 0, -1):
        for place in range(3):
            wishes[ago, place] = wishes[ago - 1, place]
    now.unscored, first = _value(teacher, _UNSCORED) != 0, _value(teacher, _RULE)
    if spans[now.lesson, _RIGHT_RULE, _FIRST_STEP] < spans[now.lesson, _RIGHT_RULE, _END]:
        wishes[0, _LEFT], wishes[0, _RIGHT] = first, _value(teacher, _RIGHT_RULE)
        wishes[0, _ACTION] = VECTOR if math.isfinite(first + wishes[0, _RIGHT]) else _NO_WISH
    elif 0 <= first < len(teacher.vectors):
        wishes[0, _ACTION] = action = int(first)
        wishes[0, _LEFT], wishes[0, _RIGHT] = teacher.vectors[action, 0], teacher.vectors[action, 1]
    else:
        wishes[0, _ACTION] = _NO_WISH


@inner
def drive(teacher: Teacher, action: int, wheels: Floats) -> int:
    """The action for the coming tick: the agent's, or else VECTOR, after filling `wheels[NEXT]`."""
    now, override, rng, wobbles = teacher.now[0], teacher.override[0], teacher.rng, teacher.wobbles
    now.drive_s -= teacher.tick_s
    if now.drive_s <= 0 and now.wrong_s > _PATIENCE_S + teacher.reaction_s:
        now.drive_s = _STEP_IN_S
    willing = teacher.way == _DRIVING or (teacher.way == _STEPPING_IN and now.drive_s > 0)
    override.driven = willing and not override.resetting and now.taught < teacher.ends[-1]
    if not override.driven:
        return action
    kept = math.exp(-teacher.tick_s / _WOBBLE_S)
    for place in range(len(wobbles)):
        wobbles[place] = kept * wobbles[place] + math.sqrt(1 - kept * kept) * normal(rng)
    late_s = teacher.reaction_s * (1 + math.tanh(wobbles[_LATENESS]) / 3)
    wanted = teacher.wishes[round(late_s / teacher.tick_s)]
    now.slip_s -= teacher.tick_s
    if now.slip_s <= 0:
        now.slip_s = _SLIP_S
        now.slip = below(rng, len(teacher.vectors)) if uniform(rng) < teacher.errors else -1
    override.driven, override.asked = wanted[_ACTION] != _NO_WISH, VECTOR
    if not override.driven:
        return action
    for wheel in range(2):
        speed = teacher.vectors[now.slip, wheel] if now.slip >= 0 else wanted[_LEFT + wheel]
        wheels[NEXT, wheel] = speed + teacher.wobble_mm_s * wobbles[wheel]
    return VECTOR


@inner
def watch(teacher: Teacher, applied: int, wheels: Floats) -> float:
    """See one frame, and return the press that lands on it, or 0."""
    now, rng, due, wanted = teacher.now[0], teacher.rng, teacher.due, teacher.wishes[0]
    now.frame += 1
    now.taught += not teacher.override[0].resetting
    right = pleased = applied == wanted[_ACTION]
    if applied == VECTOR or wanted[_ACTION] == VECTOR:
        gap = math.hypot(wheels[APPLIED, 0] - wanted[_LEFT], wheels[APPLIED, 1] - wanted[_RIGHT])
        right = gap <= _TOLERANCE * max(math.hypot(wanted[_LEFT], wanted[_RIGHT]), _CRAWL_MM_S)
        pleased = right or gap < _BETTER * now.usual_gap
        now.usual_gap += teacher.frame_s / _LATELY_S * (gap - now.usual_gap)
    judges = wanted[_ACTION] != _NO_WISH and not teacher.override[0].resetting
    now.followed = 1.0 * right if judges and not now.unscored else math.nan
    now.wrong_s = now.wrong_s + teacher.frame_s if judges and not right else 0.0
    now.wait_s -= teacher.frame_s
    if now.wait_s <= 0 and judges and teacher.way == _PRESSING and now.taught <= teacher.ends[-1]:
        now.wait_s = teacher.every_s * (0.5 + uniform(rng))
        praise = pleased != (uniform(rng) < teacher.errors)
        delay_s = max(teacher.delay_s + teacher.jitter_s * (2 * uniform(rng) - 1), 0.0)
        if praise or uniform(rng) >= teacher.bias:
            due[(now.frame + round(delay_s / teacher.frame_s)) % len(due)] = 1.0 if praise else -1.0
    press, due[now.frame % len(due)] = due[now.frame % len(due)], 0.0
    return float(press)


@inner
def _value(teacher: Teacher, part: int) -> float:
    rules, span = teacher.rules, teacher.spans[teacher.now[0].lesson, part]
    first, end, numbers = span[_FIRST_STEP], span[_END], rules.numbers[span[_FIRST_NUMBER] :]
    rule = Expression(rules.steps[first:end], numbers, rules.results[first:end])
    return evaluate(rule, teacher.values)
