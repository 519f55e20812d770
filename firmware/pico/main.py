"""A bump robot for `robotd run --robot line`, in MicroPython: see docs/micropython.md.

For a Raspberry Pi Pico, and a motor driver with two inputs a wheel (DRV8833, MX1508, L298N).
"""

import select
import sys
import time

import machine

LEFT_PINS, RIGHT_PINS = (8, 9), (10, 11)  # forward, backward
BUMP_PINS = (2, 3)  # left, right. Each switch closes to ground.
FULL_POWER_MM_S, WHEEL_BASE_MM = 400, 120  # measure yours

# Each is "name:low:high", and a function that reads it within a few milliseconds. For example:
# SENSORS = [("light:0:65535", machine.ADC(26).read_u16)]
SENSORS = []

FRAME_HZ, PWM_HZ = 50, 10_000
TIMEOUT_MS, CHECK_MS = 250, 10
FULL_DUTY, LONGEST_LINE = 65535, 32


class Motors:
    """They stop by themselves when `drive` is not called for TIMEOUT_MS."""

    def __init__(self):
        self.inputs = [machine.PWM(machine.Pin(pin)) for pin in LEFT_PINS + RIGHT_PINS]
        for pwm in self.inputs:
            pwm.freq(PWM_HZ)
        self.drive(0, 0)
        # A timer checks, since the main loop may be held up: by a slow sensor, or for half a
        # second by each line that it sends to a host that has stopped reading.
        self.timer = machine.Timer(period=CHECK_MS, callback=self.stop_if_overdue)

    def drive(self, left, right):
        self.driven_at, self.speeds = time.ticks_ms(), (left, right)
        for place, speed in enumerate((left, -left, right, -right)):
            duty = int(speed * FULL_DUTY / FULL_POWER_MM_S)
            self.inputs[place].duty_u16(min(max(duty, 0), FULL_DUTY))

    def stop_if_overdue(self, timer):
        if time.ticks_diff(time.ticks_ms(), self.driven_at) > TIMEOUT_MS - CHECK_MS:
            self.drive(0, 0)

    def close(self):
        self.drive(0, 0)
        self.timer.deinit()


def checksum(data):
    """CRC-16/XMODEM, a byte at a time."""
    crc = 0
    for byte in data:
        top = (crc >> 8) ^ byte
        top ^= top >> 4
        crc = ((crc << 8) ^ (top << 12) ^ (top << 5) ^ top) & 0xFFFF
    return crc


def send(*words):
    text = " ".join(str(word) for word in words)
    sys.stdout.write(f"${text}*{checksum(text.encode()):04X}\n")


def obey(line, motors):
    """`line` is what came between a $ and a newline."""
    try:
        text, digits = line.split(b"*")
        if len(digits.strip()) != 4 or int(digits, 16) != checksum(text):
            return
        words = text.split(b" ")
        if words[0] == b"D" and len(words) == 3:
            motors.drive(int(words[1]), int(words[2]))
    except ValueError:  # noise on the wire
        return
    if text == b"H":
        names = [name for name, _ in SENSORS]
        sizes = [f"wheel_base_mm={WHEEL_BASE_MM}", f"top_speed_mm_s={FULL_POWER_MM_S}"]
        send("S", "bump_left", "bump_right", *names, *sizes, f"frame_hz={FRAME_HZ}")


def serve(motors):
    left, right = (machine.Pin(pin, machine.Pin.IN, machine.Pin.PULL_UP) for pin in BUMP_PINS)
    host = select.poll()
    host.register(sys.stdin, select.POLLIN)
    line, bumped_left, bumped_right = b"", 0, 0
    frame_us, due = 1_000_000 // FRAME_HZ, time.ticks_us()
    while True:
        if host.poll(1):
            byte = sys.stdin.buffer.read(1)
            if byte == b"\n":
                obey(line, motors)
            line = b"" if byte in b"$\n" else (line + byte)[:LONGEST_LINE]
        bumped_left |= 1 - left.value()
        bumped_right |= 1 - right.value()
        late_us = time.ticks_diff(time.ticks_us(), due)
        if late_us >= 0:
            # Frames that were missed are skipped, and not sent in a rush.
            due = time.ticks_add(due, (late_us // frame_us + 1) * frame_us)
            readings = [f"{read():.3f}" for _, read in SENSORS]
            send("F", *motors.speeds, bumped_left, bumped_right, *readings)
            bumped_left = bumped_right = 0


def main():
    motors = Motors()
    try:
        serve(motors)
    finally:  # after Ctrl-C or an error, the pins would otherwise go on pulsing
        motors.close()


main()
