"""The arena as a Gymnasium environment: `gymnasium.make("robotd_sim.gym:robotd/Arena-v0")`."""

from typing import Any

import gymnasium
import numpy as np

from robotd.errors import SettingsError
from robotd.learn.arrays import Floats
from robotd_sim.worlds.kinds import world_settings
from robotd_sim.worlds.world import reset, step


class ArenaEnv(gymnasium.Env[Floats, np.int64]):
    """Keywords are the arena's settings. An episode is a new life, and never terminates."""

    def __init__(self, render_mode: None = None, **settings: Any) -> None:
        if "task" in settings:
            raise SettingsError("robotd/Arena-v0 takes no task. Run one with `robotd sim`.")
        self._settings = world_settings(settings | {"kind": "arena"})
        self._world = self._settings.build(0)
        signals, actions = self._world.spec.signals, self._world.spec.actions
        self._low, self._high = np.array([(s.low, s.high) for s in signals], np.float64).T
        self.observation_space = gymnasium.spaces.Box(self._low, self._high, dtype=np.float64)
        self.action_space = gymnasium.spaces.Discrete(len(actions))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._world = self._settings.build(int(self.np_random.integers(2**32)))
        reset(self._world.state)
        return self._observe(), {}

    def step(self, action: np.int64) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        reward, applied, _ = step(self._world.state, int(action))
        return self._observe(), reward, False, False, {"applied": applied}

    def _observe(self) -> Floats:
        signals: Floats = self._world.state.signals
        return signals.clip(self._low, self._high)


gymnasium.register("robotd/Arena-v0", f"{__name__}:ArenaEnv", max_episode_steps=6400)
