"""The dock's signals on a Create, and visits to the dock in a task."""

import math
from contextlib import contextmanager

import pytest

from docks import face_dock
from robot_rig import rig
from robotd.body.description import DOCK_NAMES, FIELD, GREEN, RED
from robotd.body.safety import MAX_REVERSE_MM
from robotd.body.signals import BACK, FORWARD, STOP
from robotd.learn.spec import CUT
from robotd.robots import oi
from robotd.robots.commander import TRIES_ON_DOCK
from robotd.robots.holds import PARKED, STUCK
from robotd.robots.kinds import new_driver
from robotd_sim.emulator import Emulator

CREEP = [60.0, 60.0]
# How long Safe mode holds when it is taken again, on a charger that trips it.
NEVER_TRIPS, TRIPS_ONCE, TRIPS_SOON, TRIPS_AT_ONCE = None, math.inf, 0.2, 0.0


def out_mm(r):
    dock, now = r.emulator.physics.dock, r.emulator.physics.now[0]
    return math.hypot(now["x_mm"] - dock.x_mm, now["y_mm"] - dock.y_mm)


def seen(r, name):
    return r.steps[-1].signals[r.world.spec.signal_names.index(name)]


def arrive(r):
    face_dock(r.emulator.physics)
    r.action = CREEP
    r.until(lambda: r.robot.on_dock)
    r.until(lambda: seen(r, "docked") or r.state != "running")


@contextmanager
def before_dock(holds_s=NEVER_TRIPS, kind="create2", in_task=True, **settings):
    charger = {} if holds_s is None else {"dock_trips_safe": True, "safe_holds_s": holds_s}
    with rig(kind, robot=charger, room="random-dock", in_task=in_task, **settings) as r:
        r.action = STOP
        r.until(lambda: len(r.steps) > 2)
        r.world.events.clear()
        r.robot.heard.clear()
        del r.steps[:-1]
        yield r


@pytest.mark.parametrize("kind", ["create2", "create1"])
def test_only_a_docks_codes_are_beams(kind):
    driver, robot = new_driver(kind), Emulator(kind, "pen").robot
    driver.read(robot.receive(b"".join(driver.greeting)))
    assert driver.frame_bytes <= driver.baud / 10 * 0.015
    heard = {}
    for code in range(256):
        robot.packets[17] = code
        heard[code] = driver.read(robot.frame())[0].beams
    meanings = [FIELD, GREEN, GREEN | FIELD, RED, RED | FIELD, RED | GREEN, RED | GREEN | FIELD]
    codes = [161, 164, 165, 168, 169, 172, 173, 242, 244, 246, 248, 250, 252, 254]
    assert {c: bits for c, bits in heard.items() if bits} == dict(
        zip(codes, meanings * 2, strict=True)
    )


@pytest.mark.parametrize(
    ("kind", "sides"), [("create2", ("omni", "right")), ("create1", ("omni",))]
)
def test_the_receivers_reach_the_agent(kind, sides):
    with before_dock(kind=kind) as r:
        face_dock(r.emulator.physics, 300, askew_deg=18)  # the dock is to its right
        r.run(12)
        r.steps.clear()
        r.run(120)
        means = sum(step.signals[-10:] for step in r.steps) / len(r.steps)
        for name, mean in zip(DOCK_NAMES, means, strict=True):
            assert 0.5 < mean < 1 if any(side in name for side in sides) else mean == 0, name


@pytest.mark.parametrize("kind", ["create2", "create1"])
@pytest.mark.parametrize("holds_s", [NEVER_TRIPS, TRIPS_ONCE, TRIPS_SOON])
def test_visits_are_no_holds_and_no_cuts_and_a_timed_reverse_ends_each(kind, holds_s):
    with before_dock(holds_s, kind) as r:
        for _ in range(TRIES_ON_DOCK + 1):
            arrive(r)
            r.action, until = BACK, len(r.steps) + 9
            r.until(lambda until=until: len(r.steps) >= until)
            r.action = STOP
            r.run(48)
            assert not seen(r, "docked")
        assert not r.world.events
        assert not r.holds
        assert CUT not in [step.flow for step in r.steps]
        if holds_s != TRIPS_SOON:
            assert r.robot.heard[oi.Op.SAFE] == (TRIES_ON_DOCK + 1) * bool(holds_s)


@pytest.mark.parametrize("holds_s", [NEVER_TRIPS, TRIPS_ONCE, TRIPS_SOON])
def test_an_agent_may_linger_at_the_end_of_the_contacts_and_reverses_within_the_limit(holds_s):
    with before_dock(holds_s) as r:
        r.robot.charge_mah = 1500
        arrive(r)
        r.run(60)
        r.action = STOP
        r.run(800)
        assert r.robot.heard[oi.Op.SAFE] == bool(holds_s)
        start_mm, r.action = out_mm(r), BACK
        r.until(lambda: not r.robot.on_dock)
        r.run(300)
        assert out_mm(r) - start_mm <= MAX_REVERSE_MM
        assert not r.world.events


def test_a_charger_that_trips_safe_at_once_ends_in_stuck_after_three_tries():
    with before_dock(TRIPS_AT_ONCE) as r:
        arrive(r)
        assert seen(r, "docked") and r.state == "running"
        r.action = BACK
        r.until_state("docked")
        r.run(200)
        assert "would not hold" in r.holds[STUCK]
        assert r.robot.heard[oi.Op.SAFE] == TRIES_ON_DOCK
        assert r.robot.packets[21]


@pytest.mark.parametrize("holds_s", [NEVER_TRIPS, TRIPS_SOON])
def test_an_agent_that_only_pushes_is_backed_off(holds_s):
    with before_dock(holds_s) as r:
        arrive(r)
        r.until_state("freeing")
        r.until_state("running")
        assert not (r.robot.on_dock or r.holds)


def test_a_button_does_not_launch_a_robot_that_the_charger_has_tripped():
    with before_dock(TRIPS_AT_ONCE) as r:
        arrive(r)
        r.action = STOP
        r.run(60)
        start_mm, r.robot.buttons = out_mm(r), 0b10
        r.run(2)
        r.robot.buttons = 0
        r.run(60)
        assert not r.robot.self_driving
        assert out_mm(r) - start_mm < 10


def test_flickering_contacts_do_not_extend_a_reverse():
    with before_dock() as r:
        face_dock(r.emulator.physics)
        start_mm, r.action = out_mm(r), BACK
        for frame in range(400):
            r.robot.dock_mm = 30 * (frame % 8 < 4)
            r.run()
        assert 50 < out_mm(r) - start_mm <= MAX_REVERSE_MM


def test_waiting_for_a_signal_on_the_dock_is_no_hold():
    with before_dock(TRIPS_ONCE) as r:
        arrive(r)
        r.world.wait("no lamp")
        r.run(200)
        r.world.wait("")
        assert r.states == ["waiting", "running"]


def test_without_a_task_the_rooms_dock_holds_and_charges():
    with before_dock(in_task=False) as r:
        arrive(r)
        r.run(60)
        assert r.state == "docked" and PARKED in r.holds and r.robot.packets[21]
        r.resume()
        r.until_state("running")
        assert not r.robot.on_dock


def test_a_start_on_the_dock_holds():
    with rig(robot={"dock_mm": 30}, in_task=True) as r:
        r.run(100)
        assert r.state == "docked" and not r.steps


@pytest.mark.parametrize("how", ["paused", "lifted", "unheard"])
def test_a_visit_that_is_broken_off_holds(how):
    with before_dock() as r:
        arrive(r)
        r.action = STOP
        if how == "paused":
            r.pause()
        r.robot.lifted = how == "lifted"
        if how == "unheard":
            r.world.link.lose("a test")
        r.run(5)
        r.robot.lifted, r.action = False, BACK
        r.until_state("docked")
        assert set(r.commands(100)) == {(0, 0)}
        assert PARKED in r.holds


def test_a_low_battery_on_a_visit_stays_and_charges_until_leave_dock_at():
    with before_dock(leave_dock_at=0.9) as r:
        arrive(r)
        r.action, r.robot.charge_mah = STOP, 300
        r.until_state("docked")
        r.run(100)
        assert r.robot.packets[21]
        r.robot.charge_mah = 2600
        r.until_state("running")
        assert r.states == ["docked", "undocking", "running"]


def test_a_low_battery_elsewhere_seeks_the_dock_and_stays():
    with before_dock() as r:
        r.action, r.robot.charge_mah, r.robot.finds_dock_s = FORWARD, 300, 1
        r.until_state("docked")
        r.run(100)
        assert r.states == ["docking", "docked"]


def test_touching_the_dock_while_getting_free_is_a_visit():
    with before_dock() as r:
        face_dock(r.emulator.physics, 400)
        r.action, r.robot.stalled = FORWARD, True
        r.until_state("freeing")
        r.action, r.robot.stalled, r.robot.dock_mm = STOP, False, 30
        r.until_state("running")
        assert r.states == ["freeing", "running"] and not r.holds
