"""MicroPython's hardware module, for running firmware/pico/main.py on its Unix port.

In the folder $PICO, a file named after an input pin closes that switch. Each change of a duty is
added to the file `duties`, as: PIN DUTY MILLISECONDS.
"""

import _thread
import os
import time

_FOLDER = os.getenv("PICO")
_duties = open(_FOLDER + "/duties", "a")  # noqa: SIM115, PTH123


class Pin:
    IN, PULL_UP = 0, 1

    def __init__(self, number, mode=None, pull=None):
        self.number, self.pulled_up = number, pull == Pin.PULL_UP

    def value(self):
        return int(self.pulled_up and str(self.number) not in os.listdir(_FOLDER))  # noqa: PTH208


class ADC:
    def __init__(self, pin):
        self.pin = pin

    def read_u16(self):
        if str(self.pin) in os.listdir(_FOLDER):  # noqa: PTH208
            raise OSError("the sensor failed")
        return 12345


class PWM:
    def __init__(self, pin):
        self.pin, self.duty = pin.number, None

    def freq(self, hz):
        assert 8 <= hz <= 62_500_000

    def duty_u16(self, duty):
        assert isinstance(duty, int) and 0 <= duty <= 65535
        if duty != self.duty:
            self.duty = duty
            _duties.write(f"{self.pin} {duty} {time.ticks_ms()}\n")


class Timer:
    """A thread, since a Pico too runs the callback while its program waits to write."""

    def __init__(self, *, period, callback):
        self.running = True
        _thread.start_new_thread(self._run, (period, callback))

    def _run(self, period, callback):
        while self.running:
            time.sleep_ms(period)
            callback(self)

    def deinit(self):
        self.running = False
