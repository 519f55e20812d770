"""The short form of tools/bench/holds.py. It runs by the emulator's clock, so load is harmless."""

import pytest

from hold_search import (
    MOST_AT_A_TIME_MM,
    MOST_BLIND_MM,
    InProcess,
    search_arena,
    sequence,
    try_steps,
)


@pytest.mark.parametrize("seed", range(3))
def test_the_wheels_turn_only_when_they_may(seed):
    trial = try_steps(InProcess, seed, sequence(seed, 400, restarts=2))
    assert not trial.violations
    assert trial.held_frames


def test_the_search_notices_a_hold_that_is_not_kept():
    class IgnoresStops(InProcess):
        def stop_command(self, port, **environment):
            pass

    trial = try_steps(IgnoresStops, 0, [("carry_on", 0), ("stop", "port", 64)])
    assert list(trial.violations) == ["wheels turn during a hold: stop"]


def test_the_search_notices_a_robot_that_never_drives():
    class IgnoresResume(InProcess):
        def request(self, message, stale=False):
            return {"ok": True} if b"resume" in message else super().request(message, stale)

    trial = try_steps(IgnoresResume, 0, [("request", "pause", 0), ("carry_on", 0)])
    assert list(trial.violations) == ["it stays still with no hold, in state paused"]


def test_no_cycle_of_actions_backs_too_far():
    worst = search_arena(0, 100)
    for measure, most_mm in (("at_a_time_mm", MOST_AT_A_TIME_MM), ("blind_mm", MOST_BLIND_MM)):
        reversed_mm, cycle = worst[measure]
        assert 50 < reversed_mm <= most_mm, cycle


def test_a_freeze_at_any_point_of_a_reverse_does_not_lengthen_it():
    for frames in range(16, 30, 2):
        steps = [("request", "behaviour", "manual", 40), ("request", "drive", "back", 24)]
        steps += [("request", "drive", "back", frames), ("freeze", 64)]
        assert not try_steps(InProcess, 1, steps).violations, steps
