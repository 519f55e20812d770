"""Is it learning? A task's curves, their trends and a test's score, for the monitor and the report.

All start from sums of seconds, reward, episodes, returns and successes, as `status.task` has them.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

RISING, LEVEL, FALLING, TOO_EARLY = "still rising", "level", "falling", "too early to say"
RATE, RETURN, SUCCESS = "reward a minute", "return", "success"
_FEWEST_POINTS = 12
# A slope of this many standard errors is too steep to call level, and too slight to call a trend.
_UNCLEAR_ERRORS = 2.0


class Curve(NamedTuple):
    """Over each stretch of a life, a sum and what to divide it by: minutes, or episodes."""

    name: str
    sums: Sequence[float]
    weights: Sequence[float]

    def mean(self, start: int = 0, end: int | None = None) -> float:
        weight = sum(self.weights[start:end])
        return sum(self.sums[start:end]) / weight if weight else math.nan

    def lately(self) -> float:
        """The mean over the last fifth of the stretches that have a value."""
        filled = [at for at, weight in enumerate(self.weights) if weight]
        return self.mean(filled[len(filled) * 4 // 5]) if filled else math.nan


def spell(name: str, value: float) -> str:
    """A value of the curve called `name`."""
    if math.isnan(value):
        return "–"
    if name == SUCCESS:
        return f"{value:.0%}"
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def curves(life: Mapping[str, Sequence[float]], episodic: bool, has_success: bool) -> list[Curve]:
    found = [Curve(RATE, life["reward"], [seconds / 60 for seconds in life["seconds"]])]
    if episodic:
        found.append(Curve(RETURN, life["returns"], life["episodes"]))
    if has_success:
        found.append(Curve(SUCCESS, life["successes"], life["episodes"]))
    return found


def describe(task: Mapping[str, Any]) -> str:
    """In one line, whose reward is the user's own text."""
    reward = f"reward = {' '.join(task['reward'].split())}" if task["reward"] else "taught by you"
    return f"{task.get('name') or 'Task'}: {reward}"


def score(test: Mapping[str, float], episodic: bool, has_success: bool) -> str:
    """A frozen test's sums, in words."""
    as_life = {name: [amount] for name, amount in test.items()}
    means = {c.name: spell(c.name, c.mean()) for c in curves(as_life, episodic, has_success)}
    parts, count = [f"{test['seconds'] / 60:.1f} min"], round(test["episodes"])
    if count:
        succeeded = f"{test['successes']:.0f} of {count} succeeded"
        parts.append(succeeded if has_success else f"{count} episode{'s' * (count > 1)}")
        parts.append(f"mean return {means[RETURN]}")
    elif episodic:
        parts.append("no episode finished")
    return ", ".join([*parts, f"reward {means[RATE]} a minute"])


def trend(curve: Curve) -> str:
    """Which way the later half of `curve` is going, by a t-test of its slope at the 1% level."""
    stretches = enumerate(zip(curve.sums, curve.weights, strict=True))
    points = [(at, total / weight, weight) for at, (total, weight) in stretches if weight]
    if len(points) < _FEWEST_POINTS:
        return TOO_EARLY
    late, whole = _fit(points[len(points) // 2 :]), _fit(points)
    if abs(late.slope) > late.margin:
        return RISING if late.slope > 0 else FALLING
    # Half the points can miss a slow trend that all of them show, and that has not ended.
    may_go_on = whole.margin < abs(whole.slope) and abs(whole.slope - late.slope) < late.noise
    return TOO_EARLY if may_go_on or abs(late.slope) > late.noise else LEVEL


class _Line(NamedTuple):
    slope: float
    noise: float  # a slope within this of another cannot be told from it
    margin: float  # and one beyond this surely differs


def _fit(points: Sequence[tuple[int, float, float]]) -> _Line:
    """Weighted least squares through (x, y, weight)."""
    total, freedom = sum(w for _, _, w in points), len(points) - 2
    mean_x, mean_y = (sum(point[axis] * point[2] for point in points) / total for axis in (0, 1))
    xs = [(x - mean_x) * math.sqrt(w) for x, _, w in points]
    ys = [(y - mean_y) * math.sqrt(w) for _, y, w in points]
    slope = math.sumprod(xs, ys) / math.sumprod(xs, xs)
    misses = [y - slope * x for x, y in zip(xs, ys, strict=True)]
    squares = math.sumprod(misses, misses)
    rounding = 1e-6 * abs(mean_y)  # which must not give a constant a trend
    error = math.sqrt(squares / freedom / math.sumprod(xs, xs)) + rounding
    # A robot has good and bad spells, so neighbouring points are worth less than independent ones.
    correlation = max(math.sumprod(misses[:-1], misses[1:]) / squares, 0) if squares else 0
    critical_t = 2.58 + 8 / freedom  # within 7% of Student's, from 4 degrees of freedom up
    widening = math.sqrt((1 + correlation) / (1 - correlation))
    return _Line(slope, _UNCLEAR_ERRORS * error, critical_t * widening * error)
