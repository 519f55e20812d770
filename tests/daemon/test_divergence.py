"""A diverged learner never steers, however it diverges."""

import numpy as np
import pytest

from daemons import live, logged, stepped
from robotd.body.signals import BACK, LEFT

SOUND_TICKS = 20


class Breaks:
    """It turns left, until the last number of one array goes bad. Then it backs."""

    prediction_names = ("first", "last")

    def __init__(self, spec, seed, array, bad):
        self.array, self.bad, self.ticks = array, float(bad), 0
        self.values, self.predictions = np.zeros(len(spec.actions)), np.zeros(2)

    def tick(self, signals, reward, applied, flow):
        self.ticks += 1
        if self.ticks <= SOUND_TICKS:
            return LEFT
        if self.array == "outputs":
            return np.array([-100.0, self.bad])
        getattr(self, self.array)[-1] = self.bad
        return BACK


@pytest.mark.parametrize("bad", ["nan", "inf", "-inf", "-2e12"])
@pytest.mark.parametrize("array", ["values", "predictions", "outputs"])
def test_one_bad_number_never_reaches_the_wheels(tmp_path, array, bad):
    agent = {"kind": f"{__name__}:Breaks", "array": array, "bad": bad}
    with stepped(tmp_path, agent=agent) as daemon:
        live(daemon, 100)
        status = daemon.status()
    assert (status["state"], status["rollbacks"]) == ("paused", 3)
    assert {tick["next_action"] for tick in logged(tmp_path, "tick")} == {LEFT}


class Answers:
    """A predictor that gives one answer to every question."""

    def __init__(self, features, questions, answer):
        self.predictions = np.full(questions, answer, np.float32)

    def step(self, *inputs):
        return self.predictions


@pytest.mark.parametrize(("times", "sound"), [(18, True), (-18, True), (22, False), (-22, False)])
@pytest.mark.parametrize("question", ["bump", "own"])
def test_an_answer_diverges_at_20_times_the_largest_true_one(tmp_path, question, times, sound):
    """The cumulant is at most 1, and a horizon of 0.75 s is 8 ticks."""
    own = {"questions": [{"name": "own", "cumulant": "bump_left", "horizon_s": 0.75}]}
    answer, keys = (8 * times, own) if question == "own" else (times, {"replay": 0})
    predictor = {"kind": f"{__name__}:Answers", "answer": answer}
    with stepped(tmp_path, agent={"kind": "robot", "predictor": predictor} | keys) as daemon:
        live(daemon, 10)
        assert daemon.status()["state"] == ("running" if sound else "paused")


def test_a_real_learner_is_rolled_back_while_its_values_are_small(tmp_path):
    gamma = 0.9
    with stepped(tmp_path, agent={"kind": "robot", "alpha": 1.5, "gamma": gamma}) as daemon:
        live(daemon, 3000)
        assert daemon.status()["rollbacks"]
    ticks = logged(tmp_path, "tick")
    largest = max(1, *(abs(tick["reward"]) for tick in ticks)) / (1 - gamma)
    values = np.array([[*tick["values"].values()] for tick in ticks])
    assert largest < abs(values).max() < 20 * largest
