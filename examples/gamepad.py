"""Drive and teach with a gamepad. Usage: python gamepad.py [DEVICE [ENDPOINT]]

Hold the left shoulder button to drive with the left stick. A praises, and B blames. It reads
Linux's joystick device, so it needs no display, and runs over SSH on the robot's own computer.
The robot stands if the stick has not stirred for 5 s, in case the pad has dropped out.
"""

import os
import select
import struct
import sys
import time

from robotd.client import Controller, NoDaemon, Refused

# An Xbox pad's numbers. `jstest /dev/input/js0` shows another pad's.
SIDEWAYS, BACKWARDS = 0, 1
PRAISE, BLAME, HOLD_TO_DRIVE = 0, 1, 4

EVENT = struct.Struct("IhBB")  # time, value, kind, number
BUTTON, AXIS, AT_START = 1, 2, 0x80
DEAD_ZONE = 0.1
SPEED_MM_S, TURN_MM_S = 200, 150
SEND_S = 0.05
QUIET_S = 5.0  # a wireless pad that drops out just falls silent, with its button still held


def wheels(axes):
    ahead, right = (x * (abs(x) > DEAD_ZONE) for x in (-axes[BACKWARDS], axes[SIDEWAYS]))
    return [ahead * SPEED_MM_S + right * TURN_MM_S, ahead * SPEED_MM_S - right * TURN_MM_S]


def send(robot, cmd, **arguments):
    try:
        robot.request(cmd, **arguments)
    except (NoDaemon, Refused) as error:
        print(error, file=sys.stderr)


def drive(pad, robot):
    axes, driving, heard_at = {SIDEWAYS: 0.0, BACKWARDS: 0.0}, False, 0.0
    while True:
        events = b""
        if select.select([pad], [], [], SEND_S)[0] and not (
            events := os.read(pad, 64 * EVENT.size)
        ):
            return
        for _, value, kind, number in EVENT.iter_unpack(events):
            heard_at = time.monotonic()
            if kind & ~AT_START == AXIS:
                axes[number] = value / 32767
            elif kind & ~AT_START == BUTTON and number == HOLD_TO_DRIVE:
                if not (driving := bool(value)):
                    send(robot, "release")
            elif kind == BUTTON and value and number in (PRAISE, BLAME):
                send(robot, "reward", value=1 if number == PRAISE else -1)
        if driving:
            alive = time.monotonic() - heard_at < QUIET_S
            send(robot, "drive", wheels=wheels(axes) if alive else [0, 0])
            time.sleep(SEND_S / 2)  # a moving stick must not pass the rate limit


if __name__ == "__main__":
    device = sys.argv[1] if sys.argv[1:] else "/dev/input/js0"
    try:
        drive(os.open(device, os.O_RDONLY), Controller(*sys.argv[2:]))
    except OSError as error:
        sys.exit(f"Cannot read the gamepad {device}: {error.strerror}.")
    except KeyboardInterrupt:
        pass
