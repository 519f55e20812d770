"""A Gymnasium environment as a world."""

from typing import Any

import numpy as np
from pydantic import ConfigDict

from robotd.errors import SettingsError
from robotd.learn.spec import Signal, Spec
from robotd_sim.worlds.own import python_world
from robotd_sim.worlds.world import EpisodicSettings, World

try:
    import gymnasium
except ImportError:
    raise SettingsError("Gymnasium is not installed: pip install 'robotd[gym]'.") from None


class GymSettings(EpisodicSettings):
    """Other keys go to `gymnasium.make`. A `cutoff` replaces the environment's own limit."""

    model_config = ConfigDict(extra="allow", ser_json_inf_nan="constants")

    id: str = ""  # or give the kind as "gym:ID"
    low: list[float] | None = None
    high: list[float] | None = None

    def build(self, seed: int) -> World:
        return python_world(GymWorld(self, seed), self.cutoff)


class GymWorld:
    def __init__(self, settings: GymSettings, seed: int) -> None:
        if not (name := settings.kind.partition(":")[2] or settings.id):
            raise SettingsError('world.id is missing. Name an environment: "MountainCar-v0".')
        keys: dict[str, Any] = {"disable_env_checker": True} | (settings.model_extra or {})
        if settings.cutoff:
            keys["max_episode_steps"] = settings.cutoff
        try:
            self._env = gymnasium.make(name, **keys)
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            raise SettingsError(f"cannot make {name}: {error}") from None
        actions, observations = self._env.action_space, self._env.observation_space
        names: tuple[str, ...] = ()
        outputs: tuple[Signal, ...] = ()
        if isinstance(actions, gymnasium.spaces.Discrete):
            self._first_action = int(actions.start)
            names = tuple(str(actions.start + action) for action in range(actions.n))
        elif isinstance(actions, gymnasium.spaces.Box) and actions.is_bounded():
            outputs = _signals("u", actions.low.ravel(), actions.high.ravel())
        else:
            raise SettingsError(
                f"{name} has actions {actions}. A world's must be Discrete, or a bounded Box."
            )
        low, high = _bounds(name, observations, settings)
        tabular = not isinstance(observations, gymnasium.spaces.Box)
        signals = _signals("x", low, high)
        self.spec = Spec(signals, names, episodic=True, outputs=outputs, tabular=tabular)
        self._actions: Any = actions
        self._seed: int | None = seed

    def reset(self) -> Any:
        seed, self._seed = self._seed, None
        return self._env.reset(seed=seed)[0]

    def step(self, action: Any) -> tuple[Any, ...]:
        if self.spec.outputs:
            action = action.astype(self._actions.dtype).reshape(self._actions.shape)
        else:
            action += self._first_action
        return self._env.step(action)[:4]


def _bounds(name: str, space: Any, settings: GymSettings) -> tuple[Any, Any]:
    """The least and the greatest value of each number in an observation."""
    if isinstance(space, gymnasium.spaces.Box):
        low, high = np.ravel(settings.low or space.low), np.ravel(settings.high or space.high)
        # Some environments write "unbounded" as the largest float.
        if not len(low) == len(high) == space.low.size or np.abs([low, high]).max() > 1e30:
            raise SettingsError(
                f"{name} needs bounds for its {space.low.size} observations. "
                "Give them as the lists world.low and world.high."
            )
        return low, high
    parts: Any = space.spaces if isinstance(space, gymnasium.spaces.Tuple) else [space]
    if isinstance(space, gymnasium.spaces.MultiDiscrete):
        low, counts = space.start.ravel(), space.nvec.ravel()
    elif all(isinstance(part, gymnasium.spaces.Discrete) for part in parts):
        low, counts = np.transpose([(part.start, part.n) for part in parts])
    else:
        raise SettingsError(
            f"{name} has observations {space}. "
            "A world's must be a Box, Discrete, MultiDiscrete, or a Tuple of Discrete."
        )
    if settings.low or settings.high:
        raise SettingsError(f"{name} has numbered states, so leave out world.low and world.high.")
    return low, low + counts - 1


def _signals(prefix: str, low: Any, high: Any) -> tuple[Signal, ...]:
    bounds = enumerate(zip(low.tolist(), high.tolist(), strict=True))
    return tuple(Signal(f"{prefix}{i}", a, b if b != a else a + 1) for i, (a, b) in bounds)
