import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotd.body import frames, safety
from robotd.body.description import CREATE2, Description
from robotd.body.signals import BACK, FORWARD, LEFT, RIGHT, STOP, BodySettings
from robotd.errors import SettingsError
from robotd.robots.reversing import Reversing
from robotd.settings import check
from robotd_sim.worlds.arena import ArenaSettings
from robotd_sim.worlds.physics import BUMPER_RADIUS_MM, look
from robotd_sim.worlds.world import reset, step

WALL_X = 2000 - BUMPER_RADIUS_MM  # where the robot meets the pen's east wall


def in_pen(gap_mm, heading_deg=0.0, **settings):
    arena = ArenaSettings(room="pen", **settings).build(0).state
    now = arena.physics.now[0]
    now.x_mm, now.y_mm, now.heading = WALL_X - gap_mm, 750, math.radians(heading_deg)
    reset(arena)
    return arena


@pytest.mark.parametrize(
    ("heading_deg", "switches"), [(0, [1, 1, 1]), (-45, [1, 0, 0]), (45, [0, 1, 0])]
)
def test_the_true_answer_is_the_discounted_bump_that_then_comes(heading_deg, switches):
    arena = in_pen(200, heading_deg)
    answers, ticks = arena.truths[:3].copy(), 0
    while not arena.signals[:2].any():
        step(arena, FORWARD)
        ticks += 1
    assert arena.signals[:3].tolist() == switches
    assert answers == pytest.approx(0.9 ** (ticks - 1) * np.array(switches))


def test_pushing_against_a_wall_is_refused_and_earns_nothing():
    arena = in_pen(30)
    rewards = [step(arena, FORWARD)[0] for _ in range(10)]
    assert min(rewards) < -1
    assert step(arena, FORWARD)[:2] == (0.0, STOP)
    assert step(arena, LEFT)[1] == LEFT


def test_light_follows_the_measured_approach_and_collapses_at_the_wall():
    def centre_pair(gap_mm):
        physics, readings = in_pen(gap_mm).physics, []
        for _ in range(30):
            look(physics)
            readings.append(physics.readings[2:4] / physics.mounts[2:4, 1])
        return np.mean(readings, axis=0)

    for gap_mm, measured in ((500, 13), (200, 64), (100, 287), (50, 798)):
        assert centre_pair(gap_mm)[0] == pytest.approx(measured, rel=0.35)
    assert centre_pair(0)[1] < centre_pair(20)[1] / 2


@pytest.mark.parametrize("room", ["pen", "furnished", "corridor", "random"])
def test_the_robot_stays_in_its_room(room):
    arena = ArenaSettings(room=room).build(5).state
    now, rng = arena.physics.now[0], np.random.default_rng(0)
    for action in rng.choice(4, 150, p=[0.6, 0.15, 0.15, 0.1]).repeat(20):
        step(arena, action)
        assert 165 < now.x_mm < arena.physics.room.width_mm - 165
        assert 165 < now.y_mm < arena.physics.room.height_mm - 165
    assert arena.body.totals[0].bumps > 5


@pytest.mark.parametrize(
    ("text", "message"),
    [("size = [300, 300]", "no space"), ("sise = [3000, 3000]", "Did you mean size")],
)
def test_a_bad_room_is_explained(tmp_path, text, message):
    (tmp_path / "room.toml").write_text(text)
    with pytest.raises(SettingsError, match=message):
        ArenaSettings(room=str(tmp_path / "room.toml")).build(0)


@given(st.lists(st.sampled_from([BACK, BACK, STOP]), min_size=30, max_size=80))
def test_no_mix_of_backing_and_stopping_reverses_over_100_mm(actions):
    arena = in_pen(100, actions={"back": (-300, -300)})
    for action in [*actions, STOP, STOP, STOP]:
        step(arena, action)
    assert WALL_X - 100 - arena.physics.now[0].x_mm <= 100


@pytest.mark.parametrize("wiggle_ticks", [2, 10, 20])
def test_backing_with_a_wiggle_earns_no_more_reverse(wiggle_ticks):
    arena = in_pen(100)
    for action in ([BACK] * 12 + [LEFT] * wiggle_ticks + [RIGHT] * wiggle_ticks) * 10:
        step(arena, action)
    now = arena.physics.now[0]
    assert math.dist((now.x_mm, now.y_mm), (WALL_X - 100, 750)) <= 100


def test_half_a_turn_earns_reversing_back():
    arena = in_pen(500)
    for action in [BACK] * 15 + [LEFT] * 30:
        step(arena, action)
    assert [step(arena, BACK)[1] for _ in range(15)].count(BACK) == pytest.approx(9, abs=1)


@pytest.mark.parametrize("frame_hz", [20, 64, 100])
def test_dead_encoders_do_not_extend_a_reverse(frame_hz):
    limits, backed_mm = safety.new_safety(Description(frame_hz=frame_hz)), 0
    while safety.limit(limits, -100.0, -100.0, False) != (0, 0):
        safety.observe(limits, False, 0.0, 0.0)
        backed_mm += 100 / frame_hz
        assert backed_mm < 90
    assert backed_mm > 70


def test_speed_is_capped_along_the_same_arc():
    limits = safety.new_safety(Description())
    assert safety.limit(limits, 600.0, 300.0, False) == (300, 150)
    assert safety.limit(limits, -300.0, -100.0, False) == (-180, -60)


@given(st.floats(), st.floats(), st.booleans(), st.booleans())
def test_safety_takes_only_the_forbidden_part_of_any_vector(left, right, touching, spent):
    limits = safety.new_safety(Description(top_speed_mm_s=250))
    limits[0].touching, limits[0].reversed_mm = touching, 100 * spent
    sent = safety.limit(limits, left, right, True)
    assert max(map(abs, sent)) <= 250
    assert (0 if spent else -241) <= sum(sent) <= (0 if touching else 500)
    if max(abs(left), abs(right)) <= 120 and not math.isnan(left + right):
        assert sent[0] - sent[1] == pytest.approx(left - right, abs=2)


def test_a_one_frame_bump_and_a_press_reach_the_tick():
    body, spec = frames.new_body(BodySettings(), Description())
    frames.put_in_force(body, FORWARD)
    for frame in range(6):
        frames.take_frame(body, frame == 1, False, 3.0, 3.0, False)
        assert frames.command(body) == ((200, 200) if frame == 0 else (0, 0))
        if frame == 3:
            frames.press(body, -1.0)
    frames.end_tick(body, np.zeros(0))
    signals = dict(zip(spec.signal_names, body.signals, strict=True))
    assert (signals["bump_left"], signals["bump_right"], signals["bump_both"]) == (1, 0, 0)
    assert (signals["human_reward"], signals["human_age_s"]) == (-1, 2 / 64)
    assert (signals["bump"], signals["left_mm_s"]) == (1, 0)


def test_stop_cannot_be_made_to_move():
    with pytest.raises(SettingsError, match="wheels of stop"):
        check(BodySettings, {"actions": {"stop": [50, 50]}})


@pytest.mark.parametrize(("restarted", "owed_mm"), [(False, 0), (True, 88)])
def test_after_a_restart_going_forward_earns_little_reverse(restarted, owed_mm, tmp_path):
    """The line along which it reversed is not known then."""
    limits = safety.new_safety(CREATE2)
    limits[0].reversed_mm = 100
    if restarted:
        (tmp_path / "reversed").touch()
        Reversing(limits, tmp_path)
    for _ in range(60):
        safety.limit(limits, 128.0, 128.0, False)
        safety.observe(limits, False, 2.0, 2.0)
    assert limits[0].reversed_mm == pytest.approx(owed_mm)
