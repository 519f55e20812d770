"""The agents that predict, in the worlds made for them."""

import numpy as np
import pandas as pd
import pytest

import robotd_sim
from robotd.agent.kinds import agent_settings
from robotd.errors import SettingsError
from robotd.learn.predict.settings import weights_of
from robotd.learn.spec import CUT, ENDED, GOES_ON, Signal, Spec
from robotd_sim.worlds.baird import FEATURES, GAMMA, LOWER, WEIGHTS
from robotd_sim.worlds.kinds import world_settings
from robotd_sim.worlds.world import reset, score, step

SPEC = Spec((Signal("x", 0, 1),), ("left", "right"))
X = np.array([0.5])


def build(spec=SPEC, **table):
    return agent_settings({"kind": "td"} | table).build(spec, 0)


def runs_of(experiment, folder, **options):
    robotd_sim.run(experiment, folder, workers=1, **options)
    return pd.read_csv(folder / "runs.csv")


def test_learned_step_sizes_track_within_five_percent_of_the_kalman_filter(tmp_path):
    world = {"kind": "tracking", "noise": [30, 5, 12], "drift": [0.5, 20], "phase_steps": 7000}
    agents = {"td": {"kind": "td", "step_size": ["idbd", "smd", "adagain"]}}
    runs = runs_of({"runs": 2, "steps": 42000, "world": world, "agents": agents}, tmp_path)
    assert (runs["auc"] / runs["optimal_squared_error"]).between(1, 1.05).all()
    assert len(runs) == 6


def test_on_bairds_world_only_the_gradient_methods_settle(tmp_path):
    final = runs_of("baird", tmp_path, runs=2).groupby("agent")["auc_final"]
    assert (final.min()[["td", "q-learning"]] > 1e4).all()
    assert (final.max()[["gtd", "tdrc", "qrc"]] < 0.2).all()


def test_the_gradient_methods_settle_there_at_their_defaults_too(tmp_path):
    agents = {"any": {"kind": ["gtd", "tdrc"], "step_size": ["constant", "idbd", "smd", "adagain"]}}
    experiment = {"runs": 2, "steps": 30000, "world": {"kind": "baird"}, "agents": agents}
    assert (runs_of(experiment, tmp_path)["auc_final"] < 0.5).all()


def test_bairds_world_starts_with_the_published_errors():
    world = world_settings({"kind": "baird"}).build(0)
    agent = build(world.spec, alpha=1e-12, lam=0)
    reset(world.state)
    agent.tick(world.state.signals, 0, 0, CUT)
    for _ in range(100):
        reward, applied, flow = step(world.state, 0)
        score(world.state, agent.state, reward)
        agent.tick(world.state.signals, reward, applied, flow)
    np.testing.assert_allclose(world.state.measures, [8.221, 5.318], atol=1e-3)


@pytest.mark.parametrize(
    ("table", "expected", "tolerance"),
    [
        ({"alpha": 0.01}, {0: 114.434, 6: 6.850, 7: 335.001}, 0.01),
        ({"kind": "gtd", "alpha": 0.005, "alpha_h": 0.05}, {7: -2.34}, 0.01),
    ],
)
def test_expected_sweeps_give_the_books_figures_11_2_and_11_5(table, expected, tolerance):
    """A sweep is the mean of the kernel's updates from each state, under the target policy."""
    spec = world_settings({"kind": "baird"}).build(0).spec
    rates = {key: 3 * value for key, value in table.items() if key != "kind"}
    agent = build(spec, **table | rates | {"lambda": 0, "policy": [0, 1]})
    predictor = agent.state.learner.predictor
    vectors = [predictor.weights, predictor.h] if "kind" in table else [predictor.weights]
    assert spec.prediction_task.gammas == (GAMMA,) and tuple(predictor.weights[:, 0]) == WEIGHTS
    means = np.array(vectors, float)
    for _ in range(1000):
        moves = np.zeros_like(means)
        for features in FEATURES:
            for vector, mean in zip(vectors, means, strict=True):
                vector[:] = mean
            agent.tick(np.array(features, float), 0, 1, CUT)
            agent.tick(np.array(FEATURES[LOWER], float), 0, 1, GOES_ON)
            weights_of(predictor)
            moves += np.array(vectors) - np.float32(means)
        means += moves / 7
    for weight, value in expected.items():
        assert means[0, weight, 0] == pytest.approx(value, abs=tolerance)


@pytest.mark.parametrize("kind", ["td", "gtd", "tdrc"])
def test_importance_ratios_give_the_value_of_a_stochastic_target(kind):
    agent = build(kind=kind, gamma=0.5, alpha=0.004, lam=0.6, target=[0.2, 0.8])
    action, guesses = agent.tick(X, 0, 0, CUT), []
    for _ in range(12000):
        action = agent.tick(X, action, action, GOES_ON)
        guesses.append(agent.state.predictions[0])
    assert np.mean(guesses[6000:]) == pytest.approx(0.8 / (1 - 0.5), abs=0.05)


def test_an_ending_does_not_bootstrap():
    agent = build(SPEC._replace(episodic=True), gamma=1, alpha=0.5)
    for _ in range(40):
        agent.tick(X, 0, 0, CUT)
        agent.tick(X, 3, 0, ENDED)
    assert agent.state.predictions[0] == pytest.approx(3)


def test_weights_outlive_a_change_of_method_but_not_of_questions():
    old, new = build(predict=["x"]), build(predict=["x"], kind="tdrc", step_size="adagain")
    for flow in [CUT] + [GOES_ON] * 20:
        old.tick(X, 0, 0, flow)
    assert new.inherit(old) == []
    new.tick(X, 0, 0, CUT)
    assert new.state.predictions[0] == pytest.approx(old.state.predictions[0]) != 0
    assert "questions changed" in build(predict=["x"], gamma=0.5).inherit(old)[0]


def test_a_table_is_scored_against_its_returns(tmp_path):
    wave = np.sin(np.arange(3000) / 20)
    pd.DataFrame({"wave": wave, "note": "text"}).to_csv(tmp_path / "log.csv", index=False)
    world = {"kind": "table", "path": str(tmp_path / "log.csv"), "predict": ["Wave"], "gamma": 0.8}
    agents = {"idle": {"kind": "td", "alpha": 1e-12}, "learns": {"kind": "td"}}
    experiment = {"runs": 1, "steps": 3000, "world": world, "agents": agents}
    errors = runs_of(experiment, tmp_path / "out").set_index("agent")["auc"]
    assert errors["idle"] == pytest.approx(1, abs=0.01)
    assert errors["learns"] < 0.2


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"predict": ["y"]}, "no signal 'y'"),
        ({"gamma": 1}, "under 1"),
        ({"policy": [1]}, "each of left, right"),
        ({"policy": [1, 0], "target": [0, 1]}, "never does"),
        ({"target": [0, 1], "blend": True}, "no `target`"),
        ({"target": [0, 1], "step_size": "swifttd"}, "importance ratios"),
        ({"kind": "gtd", "step_size": "swifttd"}, "no gtd form"),
    ],
)
def test_settings_that_cannot_work_are_refused(table, words):
    with pytest.raises(SettingsError, match=words):
        build(**table)
