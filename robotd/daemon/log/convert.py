"""Logged ticks as a world with other signals, actions or tick length would have given them."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from robotd.daemon.log.migration import with_trailing
from robotd.learn.arrays import Floats
from robotd.learn.spec import CUT, GOES_ON, Action, Spec, Step

# How a wheeled robot's signals come from its frames. Any other is a reading of the last frame.
_SUMMED = ("forward_mm", "turn_deg")
_SWITCHES = ("bump_left", "bump_right", "bump_both", "docked")
_EVENTS = ("bump", "human_reward")
_ROUNDING = 1e-9  # so that a time on the very edge of a tick falls within that tick


def convert(steps: Sequence[Step], logged: Spec, wanted: Spec) -> Iterator[Step]:
    """A signal that was not logged reads as 0, or as near as its range allows. A step whose
    action `wanted` lacks becomes a cut."""
    if (upgraded := with_trailing(logged)) != logged:
        steps, logged = _add_trailing(steps, logged), upgraded
    if logged.tick_s != wanted.tick_s and "forward_mm" in logged.signal_names:
        starts = [0, *(i for i, step in enumerate(steps) if i and step.flow == CUT), len(steps)]
        runs = (steps[start:end] for start, end in itertools.pairwise(starts) if end > start)
        steps = [step for run in runs for step in _resample(run, logged, wanted.tick_s)]
    known = {name: place for place, name in enumerate(logged.signal_names)}
    places = [known.get(name, 0) for name in wanted.signal_names]
    missing = np.array([name not in known for name in wanted.signal_names], bool)
    fillers = [min(max(0.0, signal.low), signal.high) for signal in wanted.signals]
    indices = {name: index for index, name in enumerate(wanted.actions)}

    def carried_over(action: Action) -> Action | None:
        if isinstance(action, list):
            return action if len(action) == len(wanted.outputs) else None
        return indices.get(logged.actions[action])

    for step in steps:
        signals = np.where(missing, fillers, np.take([*step.signals, 0.0], places))
        applied, asked = carried_over(step.applied), carried_over(step.asked)
        if applied is None or asked is None:
            yield Step(signals, 0.0, 0, CUT, 0)
        else:
            yield step._replace(signals=signals, applied=applied, asked=asked)


def _add_trailing(steps: Sequence[Step], logged: Spec) -> list[Step]:
    """A robot's ticks from 0.1, with the signals that follow from what it did log."""
    touching = [step.signals[0] or step.signals[1] for step in steps]
    return [
        step._replace(signals=[*step.signals, float(now and not was), *logged.vector(step.applied)])
        for step, was, now in zip(steps, touching[:1] + touching, touching, strict=False)
    ]


def _resample(run: Sequence[Step], logged: Spec, tick_s: float) -> Iterator[Step]:
    """Ticks of `tick_s`, over a stretch of a robot's log that has no cut after its first tick.

    Whatever happened within a logged tick, such as a bump, is put at its middle.
    """
    old = np.array([[*step.signals, step.reward] for step in run])
    old_ends = np.arange(len(run)) * logged.tick_s
    ends = np.arange(int(old_ends[-1] / tick_s + _ROUNDING) + 1) * tick_s
    middles = np.maximum(old_ends - logged.tick_s / 2, 0)
    containing = np.searchsorted(ends, middles - _ROUNDING)  # the new tick of each old one's middle
    in_force = np.searchsorted(old_ends, np.maximum(ends - tick_s / 2, 0) - _ROUNDING)

    def summed(amounts: Floats) -> Floats:
        totals: Floats = np.interp(ends, old_ends, amounts.cumsum())
        return np.diff(totals, prepend=amounts[0])

    def at_middles(amounts: Floats) -> Floats:
        return np.bincount(containing, amounts, len(ends) + 1)[: len(ends)].astype(np.float64)

    columns = dict(zip((*logged.signal_names, "reward"), old.T, strict=True))
    touching = np.maximum(columns["bump_left"], columns["bump_right"])
    closes = np.diff(touching, prepend=touching[0]) > 0
    new, lows = {}, {signal.name: signal.low for signal in logged.signals if signal.log}
    for name, values in columns.items():
        if name == "reward":  # a bump's cost stays with the bump
            new[name] = at_middles(values * closes) + summed(values * ~closes)
        elif name in _SUMMED:
            new[name] = summed(values)
        elif name in _SWITCHES:
            held = values[in_force] * (ends >= middles[in_force] * closes[in_force])
            new[name] = np.maximum(at_middles(values) > 0, held)
        elif name in _EVENTS:
            new[name] = at_middles(values)
        elif name in lows:
            levels = np.log1p(np.maximum(values - lows[name], 0))
            new[name] = np.expm1(np.interp(ends, old_ends, levels)) + lows[name]
        else:
            new[name] = np.interp(ends, old_ends, values)
    new["human_age_s"] = (new["human_reward"] != 0) * tick_s / 2
    # A new tick in which the bumper closes has the action that led to that bump.
    bumps = np.flatnonzero(closes & (containing < len(ends)))
    in_force[containing[bumps]] = bumps
    for tick, (*signals, reward) in enumerate(np.transpose([*new.values()]).tolist()):
        source = run[in_force[tick]]
        yield source._replace(signals=signals, reward=reward, flow=GOES_ON if tick else CUT)
