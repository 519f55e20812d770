"""Plot each bump prediction over the real bumps. Usage: python live_plot.py [ENDPOINT]"""

import sys
from collections import deque

import matplotlib.pyplot as plt

from robotd.client import Subscriber, Tick

QUESTIONS = ("bump_left", "bump_right", "bump_both")


def draw(axes, recent):
    ticks = [tick.ticks for tick in recent]
    for axis, name in zip(axes, QUESTIONS, strict=True):
        axis.clear()
        axis.fill_between(ticks, [tick.sensors[name] for tick in recent], step="pre", color="0.8")
        axis.plot(ticks, [tick.predictions[name] for tick in recent])
        axis.set(ylabel=name, ylim=(0, 1.05))
    axes[-1].set_xlabel("tick")


def watch(subscriber):
    figure, axes = plt.subplots(len(QUESTIONS), sharex=True)
    recent = deque(maxlen=300)
    while plt.fignum_exists(figure.number):
        # Take all that has come before drawing, or the plot falls ever further behind.
        while message := subscriber.receive(timeout_s=0):
            if isinstance(message, Tick):
                recent.append(message)
        draw(axes, recent)
        plt.pause(0.1)


if __name__ == "__main__":
    watch(Subscriber(*sys.argv[1:]))
