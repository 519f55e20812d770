"""The arena's dock, the random pens, and the changes that can be staged in mid-life."""

import math

import numpy as np
import pytest

from docks import face_dock
from robotd.body import frames
from robotd.body.description import CREATE2, DOCKED, FIELD, GREEN, RED
from robotd.body.signals import BACK, DOCK_SIGNALS, FORWARD, STOP, BodySettings
from robotd.errors import SettingsError
from robotd.learn.spec import NEXT, VECTOR
from robotd_sim.worlds.arena import ArenaSettings, _step
from robotd_sim.worlds.physics import advance, sense_dock
from robotd_sim.worlds.room import load_room

NAMES = tuple(signal.name for signal in DOCK_SIGNALS)
ROOM = "size = [3000, 3000]\n[dock]\nback = [0, 1500]\nfacing_deg = 0\n"


class Life:
    def __init__(self, seed=0, room="random-dock", **settings):
        world = ArenaSettings(room=str(room), **settings).build(seed)
        self.arena, self.spec, self.physics = world.state, world.spec, world.state.physics

    def step(self, action):
        if isinstance(action, tuple):
            self.arena.outputs[NEXT], action = action, VECTOR
        _step(self.arena, action)
        return dict(zip(self.spec.signal_names, self.arena.signals, strict=True))

    def heard(self):
        bits = np.bitwise_or.reduce([sense_dock(self.physics) for _ in range(30)])
        return {name.removeprefix("dock_") for bit, name in enumerate(NAMES) if bits >> bit & 1}


def docks(life, seconds):
    """Whether a script on the receivers gets there in time."""
    rng, seen, plan, lost = np.random.default_rng(0), life.step(STOP), [], 0
    for _ in range(round(seconds / life.spec.tick_s)):
        red, green = (int(seen[f"dock_omni_{code}"] > 0) for code in ("red", "green"))
        left, right = (int(seen[f"dock_{side}_field"] > 0) for side in ("left", "right"))
        if seen["bump"] or (not plan and (seen["bump_left"] or seen["bump_right"])):
            away = [(200, 200)] * rng.integers(8, 20) if left or right else []
            plan = away + [(-150, 150)] * rng.integers(12, 30) + [(-100, -100)] * 4
        if plan:
            wheels, lost = plan.pop(), 0
        elif not (red or green):  # look round, and then move on
            wheels, lost = (-150, 150) if lost < 50 else (200, 200), lost + 1
        elif not (left or right):
            wheels = (-100, 100)
        else:  # within one beam, aim a little past the dock, towards the other
            turn = (left - right) if red == green else (2 * left - 1 if red else 1 - 2 * right)
            wheels = (80 - 30 * turn, 80 + 30 * turn)
        seen = life.step(wheels)
        if seen["docked"]:
            return True
    return False


def test_only_a_create_in_a_room_with_a_dock_has_its_signals():
    with_dock, without = Life().spec, Life(room="random-pen").spec
    assert [*with_dock.signal_names] == [*without.signal_names, *NAMES]
    assert with_dock.groups == {**without.groups, "dock": NAMES}
    assert "docked" not in Life(sensors="range").spec.signal_names


def test_a_tick_has_the_share_of_its_frames_for_a_code_and_any_for_the_contacts():
    body, _ = frames.new_body(BodySettings(), CREATE2)
    for bits in (RED, RED | DOCKED, GREEN << 3, FIELD << 6):
        frames.take_dock(body, bits)
    frames.end_tick(body, np.zeros(6))
    assert list(body.signals[-10:]) == [1, 0.5, 0, 0, 0, 0.25, 0, 0, 0, 0.25]
    frames.end_tick(body, np.zeros(6))
    assert not body.signals[-10:].any()


@pytest.mark.parametrize("seed", range(8))
def test_random_pens_differ_only_by_the_dock(seed):
    pen, room = load_room("random-pen", seed), load_room("random-dock", seed)
    assert 914 <= pen.width_mm <= 1500
    assert 762 <= pen.height_mm <= 1200
    assert np.array_equal(pen.segments, room.segments[:4])
    shares = room.dock[:2] / (room.width_mm, room.height_mm)
    assert sorted(abs(shares - 0.5)) == [pytest.approx(0, abs=1 / 6), pytest.approx(0.5, abs=0.04)]


@pytest.mark.parametrize(
    ("place", "heard"),
    [
        ((900, 15, 20), "omni_red right_red right_field"),
        ((900, -15, -20), "omni_green left_green left_field"),
        ((1300, 0, 0), "left_red left_green right_red right_green"),
        ((500, 0, 100), "omni_red omni_green omni_field"),
        ((500, 40, 100), "omni_field"),
        ((500, 0, 120), ""),
        ((1600, 0, 0), ""),
    ],
)
def test_what_the_receivers_hear(tmp_path, place, heard):
    (tmp_path / "room.toml").write_text(ROOM)
    for sensors, has in (("create2", ""), ("create1", "omni")):
        life = Life(room=tmp_path / "room.toml", sensors=sensors)
        face_dock(life.physics, *place)
        assert life.heard() == {name for name in heard.split() if name.startswith(has)}


def test_furniture_hides_the_dock(tmp_path):
    box = "[[furniture]]\ncentre = [300, 1500]\nsize = [100, 100]"
    (tmp_path / "room.toml").write_text(ROOM + box)
    life = Life(room=tmp_path / "room.toml")
    face_dock(life.physics, 600)
    assert not life.heard()


def test_a_dock_that_faces_its_wall_is_refused(tmp_path):
    (tmp_path / "room.toml").write_text(ROOM.replace("deg = 0", "deg = 180"))
    with pytest.raises(SettingsError, match="face into the room"):
        Life(room=tmp_path / "room.toml")


@pytest.mark.parametrize("place", [(76, 0, 0), (60, 6.1, 0), (60, 0, -6.1)])
def test_contact_is_never_easier_than_in_irobots_model(place):
    for seed in range(10):
        life = Life(seed)
        face_dock(life.physics, *place)
        assert "docked" not in life.heard()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("until", ["docked", "bump"])
def test_contacts_close_before_the_bumper_and_open_within_the_reversing_allowance(seed, until):
    life = Life(seed)
    face_dock(life.physics, 120)
    life.arena.body.safety[0]["reversed_mm"] = 200
    ticks = [life.step((60, 60))]
    while not ticks[-1][until]:
        ticks.append(life.step((60, 60)))
    assert not next(tick for tick in ticks if tick["docked"])["bump"]
    for _ in range(5):
        assert life.step(STOP)["docked"]
    start = life.physics.now[0].copy()
    assert not [life.step(BACK) for _ in range(12)][-1]["docked"]
    life.physics.now[0], life.physics.dock.now[0]["docked"] = start, True
    while sense_dock(life.physics) & DOCKED:
        advance(life.physics, -60, -60)
    now = life.physics.now[0]
    assert 30 <= math.hypot(now["x_mm"] - start["x_mm"], now["y_mm"] - start["y_mm"]) <= 80


def test_a_script_on_the_receivers_docks_from_most_starts():
    assert sum(docks(Life(seed), 60) for seed in range(30)) >= 20


def test_a_weak_wheel_turns_the_robot_and_the_encoders_say_so():
    life = Life(room="pen")
    now = life.physics.now[0]
    now["x_mm"], now["y_mm"], now["heading"] = 600, 600, 0
    life.physics.weaker[0] = 0.3
    ticks = [life.step(FORWARD) for _ in range(10)]
    assert ticks[-1]["forward_mm"] == pytest.approx(0.85 * 200 * life.spec.tick_s, rel=0.01)
    turned_deg = sum(tick["turn_deg"] for tick in ticks)
    assert math.degrees(now["heading"]) == pytest.approx(turned_deg, abs=2)
    assert turned_deg > 8


def test_sunlight_adds_to_every_light_but_a_dead_one():
    life = Life(room="pen")
    life.physics.sunlight[:], life.physics.dead[5] = 300, 1
    seen = life.step(STOP)
    assert seen["light_right"] == 0
    assert min(life.physics.readings[:5]) > 290
