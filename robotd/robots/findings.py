"""What the doctor reports."""

from robotd.robots.health import RATE_TOLERANCE

# Whether all is well, or None if that was not checked; the topic; and what was found or the fix.
Finding = tuple[bool | None, str, str]
SETTINGS = "settings"  # the topic whose text is a settings file to start from
HELD: Finding = True, "hold", "it was stopped, so a daemon will wait for `robotd ctl resume`"


def finding(topic: str, found: str, ok: bool, fix: str) -> Finding:
    return ok, topic, found if ok else f"{found}. {fix}"


def frame_rate(rate_hz: float, expected_hz: float) -> Finding:
    return finding(
        "frame rate",
        f"{rate_hz:.0f} a second",
        abs(rate_hz / expected_hz - 1) < RATE_TOLERANCE,
        f"Time is counted in frames, and {expected_hz:g} are expected. Mend the robot, or set "
        "robot.frame_hz.",
    )
