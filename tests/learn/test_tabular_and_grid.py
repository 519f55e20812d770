"""A feature for each state, and discrete agents on a grid over continuous actions."""

import itertools

import numpy as np
import pytest

import robotd_sim
from daemons import live, stepped
from robotd.agent.kinds import agent_settings
from robotd.daemon.log.replay import reproduce
from robotd.errors import SettingsError
from robotd.learn.part import Fit
from robotd.learn.spec import CUT, ENDED, GOES_ON, Signal, Spec
from robotd.learn.tiles import encode
from robotd_sim.worlds.kinds import world_settings

ARM = Spec((Signal("x", 0, 1),), outputs=(Signal("a", -2, 2), Signal("b", 10, 20)))


def build(spec, kind="sarsa", **keys):
    return agent_settings({"kind": kind, **keys}).build(spec, 0)


def final_return(folder, world, agent, **budget):
    experiment = {"runs": 1, "points": 5, "world": world, "agents": {"a": agent}} | budget
    return robotd_sim.run(experiment, folder, workers=1).read(0).curves[0, 0, -1]


@pytest.mark.parametrize(
    ("name", "states"),
    [("FrozenLake-v1", 16), ("CliffWalking-v1", 48), ("Taxi-v4", 500), ("Blackjack-v1", 704)],
)
def test_each_state_has_one_feature_of_its_own(name, states):
    spec = world_settings({"kind": f"gym:{name}"}).build(0).spec
    for coder in (build(spec).state.coder, build(spec, "td").state.learner.tiles):
        active, seen = np.zeros(len(coder.first), np.int32), []
        for state in itertools.product(*(range(s.low, s.high + 1) for s in spec.signals)):
            encode(coder, np.array(state, float), active)
            seen += active.tolist()
        assert sorted(seen) == [*range(states)] == [*range(coder.features)]


@pytest.mark.parametrize(
    ("world", "keys", "episodes", "least"),
    [
        ({"kind": "gym:FrozenLake-v1", "is_slippery": False}, {"gamma": 0.9}, 600, 0.8),
        ({"kind": "gym:Taxi-v4"}, {}, 800, -10),  # acting at random earns about -770
        ({"kind": "gym:Blackjack-v1"}, {"alpha": 0.05}, 10_000, -0.2),  # and here, -0.39
    ],
)
def test_q_learning_learns_gymnasiums_tabular_worlds(tmp_path, world, keys, episodes, least):
    assert final_return(tmp_path, world, {"kind": "q-learning"} | keys, episodes=episodes) > least


@pytest.mark.parametrize("kind", ["linear-q", "network-q-learning"])
def test_neighbouring_states_can_have_any_values(kind):
    spec = Spec((Signal("x", 1, 8), Signal("y", 0, 2)), ("a",), episodic=True, tabular=True)
    agent, states = build(spec, kind), list(itertools.product(range(1, 9), range(3)))
    errors = []
    for x, y in states * 60:
        agent.tick([x, y], 0.0, 0, CUT)
        errors.append(agent.state.values[0] - (x + y) % 2)
        agent.tick([x, y], (x + y) % 2, 0, ENDED)
    assert np.abs(errors[-len(states) :]).max() < 0.05


def test_a_grid_spans_each_output():
    agent = build(ARM, "random", grid=3)
    given = {tuple(agent.tick([0], 0.0, [0.0, 10.0], GOES_ON)) for _ in range(200)}
    assert given == set(itertools.product([-2, 0, 2], [10, 15, 20]))


def test_a_vector_counts_as_the_nearest_point_and_a_frozen_agent_gives_its_best():
    agent = build(ARM, grid=5, epsilon=1)
    agent.tick([0], 0.0, [0.0, 10.0], CUT)
    agent.tick([0], 1.0, [0.7, 99.0], ENDED, driven=True)
    agent.freeze(True)
    assert [agent.tick([0], -9.0, [1.0, 20.0], GOES_ON) for _ in range(20)] == [[1, 20]] * 20
    assert agent.discrete.state.values.sum() == pytest.approx(0.5)

    same, finer = build(ARM, grid=5, alpha=0.1), build(ARM, grid=7)
    assert not same.inherit(agent) and same.arrays()["weights"].any()
    assert finer.fit(agent) == Fit.NONE and finer.meaning() != agent.meaning()


@pytest.mark.parametrize(
    "spec", [ARM, Spec(ARM.signals, tuple("abcdefghi"))], ids=["grid", "named"]
)
@pytest.mark.parametrize(("kind", "choices"), [("random", 9), ("greedy", 8)])
def test_a_frozen_agent_breaks_ties_at_random_and_random_stays_random(spec, kind, choices):
    agent, first = build(spec, kind), 0 if spec.actions else [-2.0, 10.0]
    agent.tick([0], -1.0, first, GOES_ON)
    agent.freeze(True)
    assert len({str(agent.tick([0], 5.0, first, GOES_ON)) for _ in range(200)}) == choices
    assert agent.arrays()["values"].sum() == -1


def test_values_that_diverge_behind_a_grid_are_seen():
    agent = build(ARM)
    agent.arrays()["weights"][:] = 1e13
    agent.tick([0], 0.0, [0.0, 10.0], CUT)
    assert not agent.healthy()


def test_grids_that_cannot_be_are_refused():
    with pytest.raises(SettingsError, match="over the limit of 1,024"):
        build(ARM, grid=33)
    with pytest.raises(SettingsError, match="this world has none"):
        build(Spec(ARM.signals, ("a", "b")), grid=3)


def test_sarsa_swings_up_the_pendulum(tmp_path):
    agent = {"kind": "sarsa", "lambda": 0.9, "gamma": 0.98, "tiles": 6}
    # Acting at random earns about -1,200.
    assert final_return(tmp_path, {"kind": "gym:Pendulum-v1"}, agent, episodes=150) > -400


@pytest.mark.parametrize("world", ["gym:Pendulum-v1", "gym:Blackjack-v1"])
def test_the_daemon_restarts_and_replays_them(tmp_path, world):
    for _ in range(2):
        with stepped(tmp_path, {"kind": world}) as daemon:
            live(daemon, 100)
    replayed = reproduce(tmp_path)
    assert replayed.ticks == 200 and not replayed.differences


def test_a_frozen_agent_with_no_values_keeps_to_its_policy_on_a_grid():
    agent = build(ARM, "td")
    agent.freeze(True)
    assert len({str(agent.tick([0], 0.0, [0.0, 10.0], GOES_ON)) for _ in range(200)}) == 9
