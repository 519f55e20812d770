import asyncio

import pytest

from robotd.client import Event, Status, Tick
from robotd_tools.monitor import panels, plain, task_panels
from robotd_tools.monitor.app import Monitor
from robotd_tools.monitor.sources import Source
from waiting import wait_until

NOTHING = dict.fromkeys(("seconds", "reward", "episodes", "returns", "successes"), 0.0)
LIFE = {
    "seconds": [30.0] * 40,
    "reward": [float(n) for n in range(40)],
    "episodes": [2.0] * 40,
    "returns": [6.0] * 40,
    "successes": [0.0] * 20 + [2 - n / 10 for n in range(20)],
}


class Robot(Source):
    """A daemon that the monitor meets 20 minutes into its life."""

    def __init__(self, resetting=False, phase="learn", frozen=False, **task):
        super().__init__()
        self.asked = []
        usual = {"name": "dock", "reward": "10 * docked", "episodic": True, "has_success": True}
        usual |= {"resetting": False, "episodes": 80, "life": LIFE, "test": NOTHING}
        status = {"state": "running", "ticks": 12_000, "behaviour": "auto", "phase": phase}
        status |= {"outputs": {"left": [-150, 150], "right": [-150, 150]}, "frozen": frozen}
        self.seen.take(Status(0, 0, "running", 0, status | {"task": usual | task}))
        bumps = dict.fromkeys(("bump_left", "bump_right", "bump_both"), 0.0)
        wheels = {"left": -150.0, "right": 75.0}
        tick = Tick(1, 0, 1, 0, 0, 0.5, False, bumps, bumps, {}, wheels, wheels, True)
        self.seen.take(tick._replace(resetting=resetting))

    def poll(self):
        pass

    def trouble(self):
        return ""

    def request(self, cmd, **_):
        self.asked.append(cmd)
        return {}


def screen(robot, size=(80, 24), keys=""):
    async def look():
        async with (app := Monitor(robot)).run_test(size=size) as pilot:
            await pilot.pause()
            await pilot.press("n", *keys)
            shown = [panel for panel in app.query("Panel") if panel.display]
            return "\n".join(p.render_line(y).text for p in shown for y in range(p.size.height))

    return asyncio.run(look())


def text(lines):
    return "\n".join("".join(piece for piece, _ in line) for line in lines)


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
def test_a_late_monitor_shows_the_whole_life(size):
    robot = Robot()
    for shown in (screen(robot, size), plain.status_line(robot.seen)):
        wanted = ("reward a minute", "71", "still rising", "level", "falling", "-150", "bump_both")
        assert [words for words in wanted if words not in shown] == []


def test_a_frozen_test_is_scored_and_z_toggles_it():
    test = {"seconds": 120, "reward": 30, "episodes": 4, "returns": 30, "successes": 3}
    frozen, learning = Robot(frozen=True, test=test), Robot()
    for shown in (screen(frozen, keys="z"), plain.status_line(frozen.seen)):
        assert "FROZEN" in shown and "still rising" not in shown
        assert "2.0 min, 3 of 4 succeeded, mean return 7.5, reward 15" in shown
    screen(learning, keys="z")
    wait_until(lambda: (frozen.asked, learning.asked) == (["thaw"], ["freeze"]))


def test_playback_is_frozen_from_the_event_and_starts_a_new_test():
    seen = Robot(test=NOTHING | {"seconds": 600}).seen
    assert task_panels.test(seen).startswith("Last frozen test: 10.0 min")
    seen.take(Event(0, 0, "freeze", "", {}))
    assert task_panels.test(seen).startswith("Frozen test so far: 0.0 min, no episode finished")


def test_it_says_when_a_script_drives():
    assert "EXPLORING" in plain.status_line(Robot(phase="explore").seen)
    seen = Robot(phase="explore", resetting=True).seen
    assert "RESETTING" in plain.status_line(seen)
    assert "reset script" in text(task_panels.wheels(seen, 26, 7))


def test_episodes_leave_a_warning_on_the_screen():
    seen = Robot().seen
    seen.take(Event(0, 0, "warning", "The disk is full.", {}))
    for number in range(100):
        seen.take(Event(0, 0, "episode", f"Episode {number} failed.", {}))
    assert "disk is full" in text(panels.events(seen, 80, 1))
    assert "Episode 99" in text(task_panels.life(seen, 51, 9))


@pytest.mark.parametrize("size", [(51, 9), (150, 30), (10, 2)])
def test_a_new_life_with_an_odd_reward(size):
    reward = "[b]\x1b[2J +\n" + "x + " * 500
    seen = Robot(reward=reward, life={name: [] for name in LIFE}).seen
    shown = text(task_panels.life(seen, *size))
    assert "\x1b" not in shown
    if size[0] > 50:
        assert r"[b]\x1b[2J" in shown and shown.count("too early to say") == 3
        assert shown.count("\n") < size[1]
