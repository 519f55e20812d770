"""Values read from the figures of Sutton & Barto 2018, and Gymnasium's own Mountain Car."""

import numpy as np
import pytest
from pytest import approx

import robotd_sim
from greedy import greedy_score
from robotd.learn.spec import CUT
from robotd_sim.worlds.kinds import world_settings


def mean_curves(folder, agents, world, **budget):
    """[measure, point] for each agent."""
    experiment = {
        "world": {"kind": world},
        "agents": dict(zip("abcdefghijkl", agents, strict=False)),
    }
    results = robotd_sim.run(experiment | budget, folder, workers=1)
    return [results.read(index).curves.mean(axis=0) for index in range(len(agents))]


def bandits(folder, *agents):
    return mean_curves(folder, agents, "bandit", runs=2000, steps=1000, points=1000)


def test_figures_2_2_to_2_4(tmp_path):
    results = robotd_sim.run("bandits", tmp_path, workers=1)
    greedy, rare, often, optimistic, ucb = (results.read(i).curves.mean(axis=0) for i in range(5))
    rewards, optimal = np.array([greedy, rare, often])[:, :, -100:].mean(axis=2).T
    assert rewards == approx([1.05, 1.30, 1.41], abs=0.07)
    assert optimal == approx([0.36, 0.54, 0.82], abs=0.07)
    assert optimistic[1, -100:].mean() == approx(0.86, abs=0.04)
    assert optimistic[1, 10] == approx(0.42, abs=0.05)
    assert [ucb[0, -100:].mean(), rewards[2]] == approx([1.48, 1.36], abs=0.06)
    assert ucb[0, 10] == approx(1.08, abs=0.12)


def test_figure_2_3s_realistic_agent_and_the_best_possible_reward(tmp_path):
    (realistic,) = bandits(tmp_path, {"kind": "epsilon-greedy", "alpha": 0.1})
    assert realistic[1, -100:].mean() == approx(0.74, abs=0.04)
    testbed = world_settings({"kind": "bandit"})
    best = [testbed.build(seed).state.means.max() for seed in range(2000)]
    assert np.mean(best) == approx(1.54, abs=0.04)


def test_figure_2_6(tmp_path):
    curves = bandits(
        tmp_path,
        {"kind": "epsilon-greedy", "epsilon": 1 / 16},
        {"kind": "gradient-bandit", "alpha": 1 / 4},
        {"kind": "optimistic", "initial": 1},
        {"kind": "ucb", "c": 1 / 2},
    )
    assert [curve[0].mean() for curve in curves] == approx([1.32, 1.38, 1.44, 1.47], abs=0.05)


@pytest.mark.parametrize(
    ("agent", "episodes", "steps", "tolerance"),
    [
        pytest.param({"alpha": 0.1}, slice(475, 525), 134, 12, id="10.2-slow"),
        pytest.param({"alpha": 0.2}, slice(475, 525), 124, 12, id="10.2-middle"),
        pytest.param({"alpha": 0.5}, slice(475, 525), 117, 12, id="10.2-fast"),
        pytest.param(
            {"kind": "n-step-sarsa", "n": 1, "alpha": 1.4}, slice(50), 229, 10, id="10.4-1"
        ),
        pytest.param(
            {"kind": "n-step-sarsa", "n": 4, "alpha": 0.85}, slice(50), 222, 10, id="10.4-4"
        ),
        pytest.param({"alpha": 1.5}, slice(50), 229, 12, id="12.10-0"),
        pytest.param({"lambda": 0.95, "alpha": 1.0}, slice(50), 180, 12, id="12.10-0.95"),
    ],
)
def test_sarsa_on_mountain_car(tmp_path, agent, episodes, steps, tolerance):
    agents = [{"kind": "sarsa", "epsilon": 0, "tilings": 8, "tiles": 8} | agent]
    budget = {
        "runs": 100 if episodes.stop == 50 else 30,
        "episodes": episodes.stop,
        "points": episodes.stop,
    }
    (curve,) = mean_curves(tmp_path, agents, "mountain-car", **budget)
    assert -curve[0, episodes].mean() == approx(steps, abs=tolerance)


def test_example_6_6(tmp_path):
    results = robotd_sim.run("cliff-walking", tmp_path, runs=50, workers=1)
    sarsa, q = (results.read(i).curves[:, 0, -40:].mean() for i in range(2))
    assert [sarsa, q] == approx([-26, -49], abs=5)
    # Q-learning has the true value of the path along the edge, 13 steps. Sarsa keeps further off.
    safe, shortest = (robotd_sim.repeat(tmp_path, row)[1] for row in (0, 50))
    for agent, turns_along_the_edge in ((safe, False), (shortest, True)):
        agent.tick([25], 0.0, 0, CUT)
        assert (agent.state.values.argmax() == 1) == turns_along_the_edge
    shortest.tick([36], 0.0, 0, CUT)
    assert shortest.state.values.max() == approx(-13)


def test_the_shipped_greedy_policy_solves_gymnasiums_mountain_car(tmp_path):
    robotd_sim.run("mountain-car-greedy", tmp_path, workers=1)
    scores = [greedy_score(robotd_sim.repeat(tmp_path, row)[1], 100) for row in range(30)]
    assert np.median(scores) >= -105


def test_a_network_learns_mountain_car_in_most_runs(tmp_path):
    only = 'agents={q={kind="network-q-learning"}}'
    table = robotd_sim.run("networks", tmp_path, runs=5, sets=[only], workers=1).read(0).table
    assert np.median(table["auc_final"]) > -250
