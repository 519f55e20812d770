"""The arena as a world: the same body as on a real robot, over simulated physics."""

import math
from typing import Any, NamedTuple

import numpy as np
from pydantic import model_validator

from robotd.agent.questions import ANY_SOON, BOTH_SOON, BUMP_GAMMA, BUMPS, LEFT_SOON, RIGHT_SOON
from robotd.agent.task.settings import GivenTask, task_room
from robotd.body import frames
from robotd.body.description import Description
from robotd.body.signals import FORWARD, BodySettings
from robotd.learn.arrays import Floats, Scalars, scalars
from robotd.learn.jit import inner, kernel
from robotd.learn.spec import GOES_ON
from robotd_sim.worlds.dock import seen_from
from robotd_sim.worlds.physics import (
    Physics,
    PhysicsSettings,
    advance,
    look,
    move,
    new_physics,
    sense_dock,
)
from robotd_sim.worlds.teacher import Teacher, TeacherSettings, drive, new_teacher, watch, wish
from robotd_sim.worlds.world import World, WorldSettings, resets, scores, steps

_HORIZON_TICKS = 66  # beyond which a true answer is under 0.001

MEASURES = ("reward", "bumps", "distance_m", "error", "followed")
_REWARD, _BUMPS, _DISTANCE_M, _ERROR, _FOLLOWED = range(len(MEASURES))
_SCORED_QUESTIONS = 3  # left, right and both
_SPEED_MARGIN = 1.1  # a wheel's speed is rounded to a step, which may be over the one asked for


class Arena(NamedTuple):
    physics: Physics
    body: frames.Body
    teacher: Teacher
    signals: Floats
    outputs: Floats
    override: Scalars
    measures: Floats
    truths: Floats  # the true answers to the four bump questions, for scoring only
    asked: Floats  # the true answers before the last step; NaN if the robot was touching
    imagined: Scalars
    imagined_orders: Floats
    scored: Scalars


class ArenaSettings(WorldSettings, PhysicsSettings, BodySettings):
    kind: str = "arena"
    teacher: TeacherSettings = TeacherSettings()
    task: GivenTask | None = None  # the robot agent does it: see `task.settings.doing`

    @model_validator(mode="before")
    @classmethod
    def _room_of_task(cls, table: Any) -> Any:
        room = task_room(table.get("task")) if isinstance(table, dict) else None
        return {"room": room} | table if room else table

    def robot(self) -> Description:
        return super().robot().slowed_to(self.task.speed_mm_s if self.task else None)

    def build(self, seed: int) -> World:
        physics = new_physics(self, seed)
        body, spec = frames.new_body(self, self.robot())
        measures = (*MEASURES, "success") if self.task and self.task.success else MEASURES
        teacher = new_teacher(self.teacher, spec, physics.frame_s, seed)
        arena = Arena(
            physics,
            body,
            teacher,
            body.signals,
            body.outputs,
            teacher.override,
            np.zeros(len(measures)),
            np.zeros(len(BUMPS)),
            np.zeros(_SCORED_QUESTIONS),
            physics.now.copy(),
            physics.orders.copy(),
            scalars(bumps=0, distance_mm=0.0),
        )
        spec = spec._replace(episodic=bool(self.task and self.task.episodic))
        return World(arena, spec, measures, has_safety=True)


@resets.of(Arena)
@kernel
def _reset(arena: Arena) -> None:
    _finish_tick(arena)


@steps.of(Arena)
@kernel
def _step(arena: Arena, action: int) -> tuple[float, int, int]:
    physics, body, now = arena.physics, arena.body, arena.physics.now[0]
    for question in range(_SCORED_QUESTIONS):
        arena.asked[question] = math.nan if body.safety[0].touching else arena.truths[question]
    teaches = len(arena.teacher.ends) > 0
    if teaches:
        _show_teacher(arena)
        action = drive(arena.teacher, action, arena.outputs)
    applied = frames.put_in_force(body, action)
    for _ in range(body.tick_frames):
        left_mm_s, right_mm_s = frames.command(body)
        left_mm, right_mm = advance(physics, left_mm_s, right_mm_s)
        # Its wheels never stall, and nothing on a robot would tell it at once that they slip.
        frames.take_frame(body, now.bump_left, now.bump_right, left_mm, right_mm, False)
        frames.take_dock(body, sense_dock(physics))
        if teaches:
            frames.press(body, watch(arena.teacher, applied, arena.outputs))
    return _finish_tick(arena), applied, GOES_ON


@scores.of(Arena)
@kernel
def _score(arena: Arena, agent: Any, reward: float) -> None:
    now, scored = arena.body.totals[0], arena.scored[0]
    arena.measures[_REWARD] = reward
    arena.measures[_BUMPS] = now.bumps - scored.bumps
    arena.measures[_DISTANCE_M] = (now.distance_mm - scored.distance_mm) / 1000
    scored.bumps, scored.distance_mm = now.bumps, now.distance_mm
    arena.measures[_ERROR] = 0.0 if len(agent.predictions) >= _SCORED_QUESTIONS else math.nan
    for question in range(min(len(agent.predictions), _SCORED_QUESTIONS)):
        error = agent.predictions[question] - arena.asked[question]
        arena.measures[_ERROR] += error**2 / _SCORED_QUESTIONS
    arena.measures[_FOLLOWED] = arena.teacher.now[0].followed


@inner
def _show_teacher(arena: Arena) -> None:
    """Fill the teacher's `sights`, in the order of SIGHTS, and have it decide what it wants."""
    physics, sights, now = arena.physics, arena.teacher.sights, arena.physics.now[0]
    sights[0], sights[1] = 0.0, arena.truths[ANY_SOON]
    for reading in physics.readings:
        sights[0] = max(sights[0], reading)
    distance_mm, bearing, off_axis = seen_from(physics.dock, now.x_mm, now.y_mm, now.heading)
    sights[2], sights[3], sights[4] = distance_mm, math.degrees(bearing), math.degrees(off_axis)
    wish(arena.teacher, arena.signals)


@inner
def _finish_tick(arena: Arena) -> float:
    look(arena.physics)
    _imagine(arena)
    return frames.end_tick(arena.body, arena.physics.readings)


@inner
def _imagine(arena: Arena) -> None:
    """Fill `truths` by rolling a copy of the robot forward, with no wheel slip, until it bumps."""
    physics, body, orders = arena.physics, arena.body, arena.imagined_orders
    arena.imagined[0] = physics.now[0]
    for wait in range(len(orders)):
        orders[wait, 0], orders[wait, 1] = physics.orders[wait, 0], physics.orders[wait, 1]
    now = arena.imagined[0]
    left_mm_s, right_mm_s = int(body.vectors[FORWARD, 0]), int(body.vectors[FORWARD, 1])
    tick_mm = _SPEED_MARGIN * max(left_mm_s, right_mm_s) * physics.frame_s * body.tick_frames
    left = right = False
    ticks = 0
    while ticks < _HORIZON_TICKS and not (left or right):
        ticks += 1
        if now.clear_mm > (_HORIZON_TICKS - ticks + 1) * tick_mm:
            break
        for _ in range(body.tick_frames):
            go = not (left or right)
            move(physics, arena.imagined, orders, left_mm_s * go, right_mm_s * go, 0.0)
            left, right = left or now.bump_left, right or now.bump_right
    answer = BUMP_GAMMA ** (ticks - 1)
    arena.truths[LEFT_SOON], arena.truths[RIGHT_SOON] = answer * left, answer * right
    arena.truths[BOTH_SOON] = answer * (left and right)
    arena.truths[ANY_SOON] = answer * (left or right)
