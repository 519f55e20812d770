"""Learning curves, from a row for each step of each run."""

from typing import Any, NamedTuple

import numpy as np

from robotd.errors import UserError
from robotd.learn.arrays import Floats
from robotd_tools.report.study import Points, Score

POINTS = 100
_NOTED_SHARE = 0.05  # of a curve's length: runs seldom end on the very same step


class Curves(NamedTuple):
    """Of the runs in one world."""

    points: Points
    values: Floats  # [run, point], with NaN after a failure
    scores: Floats
    notes: list[str]


def curves_of(rows: Any, score: Score, episodes: bool) -> Curves:
    """`rows` has the `group`, `id`, `step` and `value` of one world, sorted by `id` and `step`.

    If they are `episodes`, a value holds for each step since the row before. Otherwise values
    are joined by straight lines. Agents are compared over the steps that they all cover.
    """
    starts = np.flatnonzero(np.diff(rows["id"], prepend=-1))
    xs, ys = (np.split(rows[name].to_numpy(), starts[1:]) for name in ("step", "value"))
    runs = [(x[np.isfinite(y)], y[np.isfinite(y)]) for x, y in zip(xs, ys, strict=True)]
    failed = _failures(ys)
    spans = rows[np.isfinite(rows["value"])].groupby(["group", "id"])["step"].agg(["min", "max"])
    if spans.empty:
        raise UserError("no run has a score.")
    sound = spans[~np.array(failed)[[len(x) > 0 for x, _ in runs]]]
    # A run with one point, such as a baseline, holds its value throughout.
    lasting = sound[sound["min"] < sound["max"]]
    by_group = next(each for each in (lasting, sound, spans) if len(each)).groupby("group")
    start = 0 if episodes else by_group["min"].quantile(0.5, interpolation="lower").max()
    end = by_group["max"].quantile(0.5, interpolation="higher").min()
    if end < start:
        raise UserError(
            f"one agent's steps end at {end:,.12g}, before another's begin at {start:,.12g}, so "
            "they cannot be compared. Pick agents with --only."
        )
    steps = np.unique(np.concatenate([x for x, _ in runs]))
    steps = np.union1d(steps[(start <= steps) & (steps <= end)], [start, end])
    if not episodes and (start == end or _shared(steps, runs)):
        edges = np.concatenate([[start], (steps[:-1] + steps[1:]) / 2, [end]])
        widths = np.diff(edges) if start < end else np.ones(1)
        points = Points(steps, widths, end, averaged=False)
        values = np.array([np.interp(steps, x, y) if len(x) else steps * np.nan for x, y in runs])
    else:
        edges = np.linspace(start, end, POINTS + 1)
        points = Points((edges[:-1] + edges[1:]) / 2, np.diff(edges), end)
        values = np.array([_means(x, y, edges, episodes) for x, y in runs])
    scores = points.mean(values, score.share)
    if not points.averaged and 0 < (last := score.share * (end - start)) < end - start:
        # The share may begin between two checkpoints.
        scores = np.hstack([_means(steps, y, np.array([end - last, end]), False) for y in values])
    for run, (x, y) in enumerate(runs):
        if failed[run]:
            values[run, points.at > (x[-1] if len(x) else -np.inf)] = scores[run] = np.nan
        elif score.middle:
            scores[run] = score.middle(y[x <= max(end, x[0])])

    notes, slack = [], _NOTED_SHARE * (end - start)
    if (longest := by_group["max"].median().max()) > end + slack:
        notes.append(
            f"Scores and curves stop at {end:,.12g}, where one agent's runs end, though "
            f"others go on to {longest:,.12g}."
        )
    if short := (sound["max"] < end - slack).sum():
        notes.append(
            f"{short:,} of {len(runs):,} runs end before {end:,.12g}, and keep their last "
            "value from then on."
        )
    skipped = ~np.isfinite(rows["value"]) if episodes else np.isinf(rows["value"])
    if count := (skipped & ~np.repeat(failed, np.diff(starts, append=len(rows)))).sum():
        notes.append(f"Skipped, in runs that carried on: {count:,} values that are not numbers.")
    return Curves(points, values, scores, notes)


def _failures(runs: list[Floats]) -> list[bool]:
    """Whether each run ends in values that are not numbers, which are infinite here.

    Some loggers write nan for a step that they did not score. Such a run has failed only if its
    last stretch of them is clearly longer than the stretches between scores.
    """
    logged = [y[~np.isnan(y)] for y in runs]
    stretches = [np.diff(np.flatnonzero(np.r_[True, np.isfinite(y), True])) - 1 for y in logged]
    between = np.concatenate([each[1:-1] for each in stretches])
    longest = 2 * between.max() - between.min() if len(between) else 0
    # Where most scores follow one another, a nan is no mere gap.
    sparse = [2 * np.count_nonzero(each[1:-1]) > len(each) - 2 for each in stretches]
    return [
        len(each) == 1 or each[-1] > longest * is_sparse
        for each, is_sparse in zip(stretches, sparse, strict=True)
    ]


def _shared(steps: Floats, runs: list[tuple[Floats, Floats]]) -> bool:
    """Whether the runs were scored at much the same checkpoints."""
    return len(steps) * len(runs) <= 2 * sum(len(x) for x, _ in runs)


def _means(x: Floats, y: Floats, edges: Floats, episodes: bool) -> Floats:
    """The mean of a curve between each pair of edges."""
    if not len(x):
        return np.full(len(edges) - 1, np.nan)
    knots = np.union1d(x, edges)
    middles = (knots[:-1] + knots[1:]) / 2
    heights = (
        y[x.searchsorted(middles).clip(max=len(x) - 1)] if episodes else np.interp(middles, x, y)
    )
    areas = np.append(0, np.cumsum(heights * np.diff(knots)))
    return np.asarray(np.diff(areas[knots.searchsorted(edges)]) / np.diff(edges))
