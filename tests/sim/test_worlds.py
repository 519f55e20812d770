import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env

from robotd.errors import SettingsError
from robotd.learn.spec import CUT, ENDED, GOES_ON
from robotd_sim.worlds.kinds import world_settings
from robotd_sim.worlds.stream import advance, new_stream
from robotd_sim.worlds.world import reset, step


def build(kind, seed=0, **keys):
    return world_settings({"kind": kind, **keys}).build(seed)


def test_mountain_car_follows_gymnasium_step_for_step():
    env, car = gymnasium.make("MountainCar-v0").unwrapped, build("mountain-car").state
    random, walls = np.random.default_rng(0), 0
    for _ in range(10):
        reset(car)
        env.state, ended = tuple(car.signals), False
        while not ended:
            action = int(random.integers(3) if random.random() < 0.3 else 2 * (car.signals[1] > 0))
            _, reward, ended, _, _ = env.step(action)
            assert step(car, action) == (reward, action, ENDED if ended else GOES_ON)
            assert tuple(car.signals) == tuple(env.state)
            walls += car.signals[0] == -1.2
    assert walls


def test_mountain_car_starts():
    def starts(start):
        car = build("mountain-car", start=start).state
        return {(reset(car), *car.signals)[1:] for _ in range(100)}

    assert starts("fixed") == {(-0.5, 0)}
    assert starts("two") == {(-0.5, 0), (-1.1, 0)}
    assert sum(-0.6 <= position < -0.4 for position, _ in starts("random")) == 100


def test_cliff_walking_follows_gymnasium_from_every_cell():
    env, walk = gymnasium.make("CliffWalking-v1").unwrapped, build("cliff-walking").state
    reset(walk)
    assert walk.signals[0] == env.reset(seed=0)[0]
    for cell, action in np.ndindex(37, 4):
        env.s = walk.signals[0] = cell
        after, reward, ended, _, _ = env.step(action)
        assert step(walk, action) == (reward, action, ENDED if ended else GOES_ON)
        assert walk.signals[0] == after


def test_puddle_world_moves_charges_and_ends():
    world, random = build("puddle-world").state, np.random.default_rng(0)
    segments = [
        np.linspace((0.1, 0.75), (0.45, 0.75), 2000),
        np.linspace((0.45, 0.4), (0.45, 0.8), 2000),
    ]
    slips, flows, rewards = [], [], []
    for _ in range(1500):
        world.signals[:] = before = random.uniform(0.1, 0.95, 2)
        action = int(random.integers(4))
        reward, _, flow = step(world, action)
        depths = [0.1 - np.hypot(*(points - world.signals).T).min() for points in segments]
        assert reward == pytest.approx(-1 - 400 * np.maximum(depths, 0).sum(), abs=0.05)
        assert (flow == ENDED) == (world.signals.sum() >= 1.9)
        slips.append(
            world.signals - before - [(-0.05, 0), (0.05, 0), (0, -0.05), (0, 0.05)][action]
        )
        flows.append(flow)
        rewards.append(reward)
    assert np.std(slips, axis=0) == pytest.approx([0.01, 0.01], rel=0.1)
    assert np.abs(np.mean(slips, axis=0)).max() < 0.001
    assert ENDED in flows and min(rewards) < -40


def test_drifting_arms_walk_at_random():
    bandit = build("bandit", arms=2000, spread=0, drift=0.01).state
    for _ in range(100):
        step(bandit, 0)
    assert bandit.means.std() == pytest.approx(0.1, rel=0.05)
    step(bandit, int(bandit.means.argmax()))
    assert bandit.measures[1] == 1


@pytest.mark.parametrize(
    ("kind", "keys", "length"),
    [
        ("mountain-car", {"cutoff": 5}, 5),
        ("gym:MountainCar-v0", {}, 200),
        ("gym", {"id": "MountainCar-v0", "cutoff": 300}, 300),
    ],
)
def test_a_cut_off_truncates_and_never_terminates(kind, keys, length):
    life = new_stream(build(kind, **keys))
    flows = [advance(life, 1)[2] for _ in range(2 * length + 2)]
    assert flows == [CUT, *[GOES_ON] * length] * 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("CartPole-v1", "world.low and world.high"),
        ("Nowhere-v0", "cannot make"),
    ],
)
def test_gymnasium_environments_that_do_not_fit_say_why(name, message):
    with pytest.raises(SettingsError, match=message):
        build(f"gym:{name}")


class Observes(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, space):
        self.observation_space = space


def test_numbered_observations_keep_their_ranges_and_others_are_refused(monkeypatch):
    spaces, name = gymnasium.spaces, "Observes-v0"
    monkeypatch.setitem(gymnasium.registry, name, EnvSpec(name, Observes))
    pair = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Discrete(5)])
    for space in (pair, spaces.MultiDiscrete([3, 5], start=[-1, 0])):
        spec = build(f"gym:{name}", space=space).spec
        assert spec.tabular and [signal[1:3] for signal in spec.signals] == [(-1, 1), (0, 4)]
    with pytest.raises(SettingsError, match="must be a Box, Discrete"):
        build(f"gym:{name}", space=spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)]))
    with pytest.raises(SettingsError, match=r"leave out world\.low"):
        build("gym:FrozenLake-v1", low=[0])


@pytest.mark.filterwarnings("error")
def test_the_arena_is_a_gymnasium_environment():
    env = gymnasium.make("robotd_sim.gym:robotd/Arena-v0", room="pen")
    check_env(env.unwrapped)
    env.reset(seed=0)
    rewards = [env.step(0)[1] for _ in range(300)]
    assert min(rewards) < -1 < 0 < max(rewards)
