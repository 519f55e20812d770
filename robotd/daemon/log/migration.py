"""Reading what robotd 0.1 wrote, which is format 1. Nothing is rewritten in place."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robotd.body.description import DOCK, LIGHTS, SENSORS, Description
from robotd.body.signals import (
    ACTIONS,
    BACK,
    DOCK_SIGNALS,
    FORWARD,
    LEADING,
    LEFT,
    RIGHT,
    STOP,
    TRAILING,
)
from robotd.learn.arrays import Arrays
from robotd.learn.spec import Action, Signal, Spec
lazy from robotd.learn.agent import Agent

# The signals that robots have gained since.
GAINED = (*TRAILING, *DOCK_SIGNALS)
_FEWEST_LIGHTS = 3  # 0.1 took this many logarithmic sensors, or more, for a fan of lights

# The start of each of the robot agent's array names, then and now. The rest held nothing learned.
_ROBOT_ARRAYS = {
    "replay.": "predictions.replay.",
    "verifier.": "predictions.verifier.",
    "predictions": "predictions.answers",
    "online.": "predictor.",
    "driver.weights": "controller.weights",
    "driver.active": "controller.active",
    "driver.arrivals": "controller.arrivals",
    "driver.now": "controller.counts",
    "lessons.now": "teacher.state",
    "lessons.": "teacher.",
    "habits.now": "scripts.state",
    "inputs.usual": "core.usual",
    "rng": "core.rng",
}


def upgrade_spec(spec: Spec, world: Mapping[str, Any]) -> Spec:
    """With what 0.1 took every robot to be. `world` is its settings, which only the log has."""
    if spec.signals[: len(LEADING)] != LEADING:
        return spec
    sensors, usual = spec.signals[len(LEADING) :], Description()
    groups = {SENSORS: tuple(sensor.name for sensor in sensors)}
    if len(sensors) >= _FEWEST_LIGHTS and all(sensor.log for sensor in sensors):
        groups[LIGHTS] = groups[SENSORS]
    speeds, top = ACTIONS | world.get("actions", {}), float(usual.top_speed_mm_s)
    return spec._replace(
        outputs=(Signal("left", -top, top), Signal("right", -top, top)),
        vectors=tuple(tuple(map(float, speeds.get(name, (0, 0)))) for name in spec.actions),
        groups=groups,
        constants={"wheel_base_mm": usual.wheel_base_mm},
    )


def with_trailing(spec: Spec) -> Spec:
    """With the TRAILING signals, if it is a wheeled robot's from before they were logged."""
    if {*LEADING} <= {*spec.signals} and "bump" not in spec.signal_names:
        return spec._replace(signals=(*spec.signals, *TRAILING))
    return spec


def asked_action(applied: Action, last_ordered: Action | None, spec: Spec) -> Action:
    """Safety turns a refused action into `stop`, so only then can the two differ."""
    refused = spec.vectors and applied == STOP
    return last_ordered if refused and last_ordered is not None else applied


def upgrade_arrays(arrays: Arrays, agent: Agent) -> Arrays:
    """The arrays of a checkpoint, as a snapshot of `agent`, which is blank."""
    if not agent.behaviours:
        return {
            name.replace("predictor.debt", "predictor.pending"): a for name, a in arrays.items()
        }
    new = {}
    for name, array in arrays.items():
        if old := next(filter(name.startswith, _ROBOT_ARRAYS), None):
            new[name.replace(old, _ROBOT_ARRAYS[old], 1).replace(".debt", ".pending")] = array
    blank = agent.arrays()
    # These have gained the absent feature, and the teacher's model has gained tilings too.
    for name in ("predictions.replay.weights", "teacher.weights"):
        new[name] = np.pad(new[name], ((0, 0), (0, blank[name].shape[1] - new[name].shape[1])))
    for name in ("teacher.recent", "teacher.ticks"):
        gained = [-1] * (blank[name].shape[-1] - new[name].shape[-1])
        new[name] = np.insert(new[name], gained, blank["teacher.weights"].shape[1] - 1, axis=-1)

    # The controller worked out from each stored tick which actions could follow it.
    arrivals = arrays["driver.arrivals"]
    alloweds = np.ones((len(arrivals), len(agent.spec.actions)), bool)
    alloweds[:, [BACK, STOP]], alloweds[:, FORWARD] = False, ~arrivals["bumped"]
    alloweds[:, LEFT], alloweds[:, RIGHT] = arrivals["action"] != RIGHT, arrivals["action"] != LEFT
    rewards = blank["core.rewards"].copy()
    rewards["largest"] = max(np.abs(arrivals["reward"]).max(), 1.0)
    for field in ("bumps", "bump_reward"):
        rewards[field] = arrays["driver.now"][field]
    return new | {"controller.alloweds": alloweds, "core.rewards": rewards}


def kept_view(agent: Agent, spec: Spec) -> Spec | None:
    """What to tell an agent that began under 0.1 of today's world, if not `spec` itself.

    The robot agent keeps the fan of lights that 0.1 assumed. Any other was built for a fixed list
    of signals, so it goes on without those that its robot has gained since.
    """
    old, view = agent.spec, spec
    if not agent.behaviours:
        gained = [signal for signal in GAINED if signal not in old.signals]
        view = spec._replace(signals=tuple(s for s in spec.signals if s not in gained))
        if not {*view.groups.get(DOCK, ())} <= {*view.signal_names}:
            view = view._replace(groups={g: names for g, names in spec.groups.items() if g != DOCK})
    elif LIGHTS in old.groups and {*old.groups[LIGHTS]} <= {*spec.signal_names}:
        view = spec._replace(groups={LIGHTS: old.groups[LIGHTS], **spec.groups})
    return None if view == spec else view
