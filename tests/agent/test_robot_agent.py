import numpy as np
import pytest

from lives import Life, bumps_per_metre, explained
from robotd.agent import replay, verifier
from robotd.agent.settings import RobotSettings
from robotd.body.signals import FORWARD, LEFT, STOP
from robotd.errors import SettingsError
from robotd.learn.arrays import constant, copy_arrays
from robotd.learn.rng import seeded
from robotd.learn.spec import CUT, GOES_ON
from robotd.settings import check
from robotd_sim.worlds.arena import ArenaSettings

SEEDS = range(2000, 2005)
SPIN = {"name": "spin", "cumulant": "turn_deg", "horizon_s": 1, "action": "left"}
SPEED = {"name": "speed", "cumulant": "forward_mm", "horizon_s": 0.5}


def test_explore_learns_the_true_answers_and_the_verifier_agrees():
    scores, verified = [], []
    for seed in SEEDS:
        life = Life(seed, behaviour="explore")
        life.go(4)
        ticks = life.go(6)
        assert 0 <= ticks["predictions"].min() <= ticks["predictions"].max() <= 1
        scores.append(explained(ticks))
        verified.append(life.agent.status()["verified"]["bump_left"]["explained"])
    assert (np.median(scores, axis=0) > (0.75, 0.75, 0.6)).all()
    assert np.median(verified) == pytest.approx(np.median(scores, axis=0)[0], abs=0.1)


@pytest.mark.parametrize("behaviour", ["auto", "learn", "pavlov"])
def test_a_driver_stops_bumping_and_keeps_going(behaviour):
    lives = [Life(seed, behaviour=behaviour).go(10)[3200:] for seed in SEEDS]
    assert np.median([bumps_per_metre(ticks) for ticks in lives]) < 0.085
    assert np.median([ticks["metres"].sum() for ticks in lives]) > 40


def test_manual_stands_still():
    assert (Life(0, behaviour="manual").go(0.2)["action"] == STOP).all()


def taught(seed, lessons, behaviour="teach", **teacher):
    life = Life(seed, {"teacher": {"lessons": lessons, **teacher}}, behaviour=behaviour)
    life.go(sum(seconds for _, seconds in lessons) / 60)
    return life


@pytest.mark.parametrize("bias", [0, 1])
def test_a_lesson_replaces_another_and_outlasts_the_teacher(bias):
    lessons = [("spin-left", 45 * (1 + bias)), ("spin-right", 60 * (1 + bias))]
    shares = [taught(seed, lessons, bias=bias).go(5)["followed"].mean() for seed in SEEDS]
    assert np.median(shares) > 0.9


def test_a_lesson_can_depend_on_what_the_robot_sees():
    lives = [taught(seed, [("avoid", 180)], near_by="light").go(2) for seed in SEEDS]
    for near in (False, True):
        scores = [ticks["followed"][(ticks["wanted"] != FORWARD) == near] for ticks in lives]
        assert np.nanmean(np.concatenate(scores)) > 0.8


@pytest.mark.parametrize("behaviour", ["learn", "auto"])
def test_presses_shape_the_controller(behaviour):
    lives = [taught(seed, [("spin-left", 60)], behaviour).go(0.2) for seed in SEEDS]
    assert np.median([(ticks["action"] == LEFT).mean() for ticks in lives]) > 0.8


def test_a_press_credits_the_ticks_from_200_to_800_ms_before_it():
    life = Life(0, {"tick_frames": 8})
    signals = life.world.state.signals.copy()
    for _ in range(10):
        life.agent.tick(signals, 0.0, LEFT, GOES_ON)
    signals[5:7] = 1, 0.05
    life.agent.tick(signals, 0.0, LEFT, GOES_ON)
    seconds = life.agent.core.teacher.credits[0] * 0.6
    assert seconds == pytest.approx([0, 0, 0.125, 0.125, 0.125, 0.125, 0.1, 0, 0])


def test_users_questions_are_answered_in_their_own_units():
    sets = [{"cumulants": ["turn_deg"], "horizons_s": [0.05, 1], "action": "left"}]
    life = Life(
        0,
        {"teacher": {"lessons": [("spin-left", 60)]}},
        questions=[SPEED, SPIN],
        question_sets=sets,
    )
    life.agent.set_behaviour("teach")
    life.go(1)
    names = life.agent.prediction_names + life.agent.set_names
    answers = dict(zip(names, life.agent.state.predictions, strict=True))
    each_tick = life.world.state.signals[4]
    assert each_tick > 6
    assert answers["spin"] == pytest.approx(each_tick / life.world.spec.tick_s, rel=0.1)
    assert answers["turn_deg@1s if left"] == pytest.approx(answers["spin"], rel=0.1)
    assert answers["turn_deg@0.05s if left"] == pytest.approx(each_tick, rel=0.1)
    assert abs(answers["speed"]) < 2


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"questions": [SPIN | {"cumulant": "turn"}]}, "Did you mean turn_deg"),
        ({"questions": [SPIN | {"action": "lift"}]}, "Did you mean left"),
        ({"questions": [SPIN, SPIN]}, "two questions are named spin"),
        ({"questions": [SPIN | {"horizon": 1}]}, "Did you mean horizon_s"),
        ({"question_sets": [{"horizons_s": [1] * 5000}]}, "over the limit"),
    ],
)
def test_bad_questions_are_explained(table, message):
    with pytest.raises(SettingsError, match=message):
        check(RobotSettings, table).build(Life(0).world.spec, 0)


def test_the_arrays_are_all_that_the_agent_knows():
    life, twin = taught(0, [("avoid", 30)], "auto"), Life(0, {"teacher": {"lessons": []}})
    copy_arrays(life.agent.arrays(), twin.agent.arrays())
    for signals in (
        np.random.default_rng(0).uniform(0, 1, (50, 16)).round() * life.world.state.signals
    ):
        assert life.agent.tick(signals, 0.1, 0, GOES_ON) == twin.agent.tick(
            signals, 0.1, 0, GOES_ON
        )
    assert life.agent.state.predictions.tolist() == twin.agent.state.predictions.tolist()


def test_changed_questions_keep_the_other_answers():
    old = Life(0, behaviour="explore", questions=[SPIN, SPEED])
    old.go(2)
    new = Life(0, replay=1, questions=[SPEED | {"name": "renamed"}, SPIN | {"horizon_s": 2}])
    assert new.agent.inherit(old.agent) == ["the answers to spin"]
    for life in (old, new):
        life.agent.tick(old.world.state.signals, 0.0, 0, CUT)
    before, after = old.agent.state.predictions, new.agent.state.predictions
    assert after[[0, 1, 2, 3, 5]] == pytest.approx(before[[0, 1, 2, 3, 5]], rel=1e-4, abs=0.03)
    assert abs(before[5]) > 1
    assert "the predictions" in Life(0, {"tick_frames": 3}).agent.inherit(old.agent)[0]


def test_a_diverged_bump_prediction_is_not_hidden_by_clipping():
    life = Life(0)
    life.agent.core.predictions.replay.weights[:] = np.nan
    life.agent.tick(life.world.state.signals, 0.0, 0, CUT)
    assert not life.agent.healthy()


def test_replay_converges_to_the_returns_of_a_chain_across_buffers():
    """Five states lead to a left bump. An off-policy jump from the first must teach nothing."""
    store, rng = replay.new_replay(5, 7, 1, 64), seeded(0)

    def arrive(buffer, state, cumulants=(0, 0, 0, 0, 1), gamma=0.9, ratio=1):
        parts = cumulants, [gamma] * 5, [ratio] * 5
        replay.remember(store, buffer, np.array([state]), *np.array(parts, np.float32))

    for buffer in (0, 1):
        arrive(buffer, 0, ratio=0)
        arrive(buffer, 6, (1, 1, 1, 1, 50), gamma=0, ratio=0)
        arrive(buffer, 0, ratio=0)
        for state in range(1, 5):
            arrive(buffer if state < 3 else 1 - buffer, state)
        arrive(1 - buffer, 5, (1, 0, 0, 1, 1), gamma=0)
    for _ in range(70):
        replay.learn_from_stored(store, rng)
    answers = [[replay._value(store.weights, q, [s]) for s in range(5)] for q in (0, 1, 4)]
    discounts = 0.9 ** np.arange(5)
    assert answers[0] == pytest.approx(discounts[::-1], abs=0.02)
    assert answers[1] == pytest.approx([0] * 5, abs=0.02)
    assert answers[2] == pytest.approx(discounts.cumsum()[::-1], abs=0.05)


def test_the_verifier_scores_the_returns_that_followed():
    rng, ticks = np.random.default_rng(0), 600
    guesses, cumulants = rng.uniform(0, 2, (2, ticks, 1)).astype(np.float32)
    gammas = np.float32(0.6) * (rng.random((ticks, 1)) > 0.04)
    ratios = (rng.random((ticks, 1)) > 0.04).astype(np.float32)
    ratios[-1] = 0
    checker = verifier.new_verifier(np.array([0.6], np.float32))
    for parts in zip(guesses, cumulants, gammas, ratios, strict=True):
        verifier.verify(checker, *parts)

    errors = []
    for start in range(ticks):
        actual, discount, t = 0.0, 1.0, start + 1
        while t < ticks and ratios[t, 0] and discount > 0:
            actual, discount, t = (
                actual + discount * cumulants[t, 0],
                discount * gammas[t, 0],
                t + 1,
            )
        if discount <= 0.01:
            errors.append(guesses[start, 0] - actual)
    summary = verifier.summary(checker.sums[0])
    assert summary["count"] == len(errors) > 300
    assert summary["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=0.02)


@pytest.mark.parametrize("order", [1, -1])
def test_the_controller_turns_away_from_walls_however_its_lights_are_listed(order):
    away = []
    for seed in SEEDS:
        world = ArenaSettings(room="random").build(seed)
        physics = world.state.physics._replace(mounts=constant(world.state.physics.mounts[::order]))
        ticks = Life(seed, world._replace(state=world.state._replace(physics=physics))).go(6)[1400:]
        starts = ticks[1:][(ticks["action"][:-1] == FORWARD) & (ticks["action"][1:] != FORWARD)]
        wall_on_right = starts["truths"][:, 1] - starts["truths"][:, 0]
        away += [*((starts["action"] == LEFT) == (wall_on_right > 0))[wall_on_right != 0]]
    assert np.mean(away) > 0.8
