"""From a study's runs to its findings."""

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robotd.errors import UserError, listed
from robotd.learn.arrays import Floats
from robotd_tools.report import across, intervals, resample, shape
from robotd_tools.report.compare import FEW_RUNS, Comparison, compare, judge
from robotd_tools.report.study import HUGE, Group, Study, grouped, spell
from robotd_tools.report.words import number

MAX_COMPARISONS = 1000
_SMALL_EXPERIMENTS = 2000  # drawn, to see how often few runs mislead
_SHARES = ("lambda", "gamma", "epsilon")  # settings that cannot exceed 1


@dataclass
class Findings:
    """`finalists` has each agent under each condition. The other fields are `summary.json`."""

    finalists: list[Group]
    agents: list[dict[str, Any]]
    comparisons: list[Comparison]
    sweeps: list[dict[str, Any]]
    iqm: list[dict[str, Any]] = field(default_factory=list)
    improvement: list[dict[str, Any]] = field(default_factory=list)


def analyse(study: Study) -> Findings:
    for groups in grouped(study.groups, lambda g: g.world).values():
        _count_failures(study, groups)
    finalists, sweeps = [], []
    conditions = grouped(study.groups, lambda g: g.condition).values()
    for settings in (s for c in conditions for s in grouped(c, lambda g: g.agent).values()):
        best = settings[0]
        if len(settings) > 1:
            best, sweep = _best_setting(settings, study.sign(best.measure))
            sweeps.append(sweep)
        finalists.append(best)
    rivals = grouped(finalists, lambda g: g.condition).values()
    if (pairs := sum(len(r) * (len(r) - 1) // 2 for r in rivals)) > MAX_COMPARISONS:
        raise UserError(
            f"that makes {pairs:,} pairs of agents, over the limit of {MAX_COMPARISONS:,}. "
            "Report on fewer agents or worlds at a time: for a table, with --only."
        )
    duels = [pair for groups in rivals for pair in itertools.combinations(groups, 2)]
    comparisons = [_compare(a, b, study.sign(a.measure) < 0) for a, b in duels]
    judge(comparisons)
    findings = Findings(finalists, [*map(_describe, finalists)], comparisons, sweeps)
    _across_worlds(study, findings)
    return findings


def _best_setting(settings: list[Group], sign: int) -> tuple[Group, dict[str, Any]]:
    """The setting that wins on a third of the runs, with the others, which it has not seen."""
    most = max(len(group.runs) for group in settings)
    # In an unfinished experiment, a setting with a few lucky runs should not win.
    settings = [group for group in settings if 2 * len(group.runs) > most]
    for_choosing = np.unique(np.concatenate([group.runs for group in settings]))[::3]

    def trial(group: Group) -> float:
        scores = group.scores[np.isin(group.runs, for_choosing)]
        return sign * scores.mean() if len(scores) else -np.inf

    best = max(settings, key=trial)
    unseen = ~np.isin(best.runs, for_choosing)
    unbiased = bool(unseen.any())
    means = np.array([group.scores.mean() for group in settings])
    draws = means[:, None] + np.vstack(
        [resample.bootstrap_errors(g.scores[:, None], 0) for g in settings]
    )
    wins = np.bincount((sign * draws).argmax(0), minlength=len(settings)) / resample.RESAMPLES
    finalist = _select(best, unseen) if unbiased else best
    return finalist, {
        "agent": best.agent,
        "condition": best.condition,
        "best": best.setting,
        "at_edge": _at_edge(settings[(sign * means).argmax()], settings) | _at_edge(best, settings),
        "mean": finalist.scores.mean(),
        "unbiased": unbiased,
        "biased_mean": means[(sign * means).argmax()],
        "win_share": wins[settings.index(best)],
        "settings": [
            {"setting": group.setting, "runs": len(group.runs), "mean": mean, "win_share": share}
            for group, mean, share in zip(settings, means, wins, strict=True)
        ],
    }


def _at_edge(best: Group, settings: list[Group]) -> dict[str, float]:
    """Each number in the best setting that is the lowest or highest tried, and could go further."""
    edges = {}
    for key, value in best.setting.items():
        tried = [g.setting[key] for g in settings if type(g.setting.get(key)) in (int, float)]
        if type(value) in (int, float) and min(tried) < max(tried):
            ceiling = 1 if key.rpartition(".")[2] in _SHARES else math.inf
            if value == min(tried) != 0 or value == max(tried) != ceiling:
                edges[key] = value
    return edges


def _select(group: Group, rows: Any) -> Group:
    return replace(
        group,
        runs=group.runs[rows],
        scores=group.scores[rows],
        shared=tuple(seeds[rows] for seeds in group.shared),
        table=None if group.table is None else group.table[rows],
        curves={name: curves[rows] for name, curves in group.curves.items()},
        successes=None if group.successes is None else group.successes[rows],
    )


def _count_failures(study: Study, groups: list[Group]) -> None:
    """Give runs that diverged, or have no score, the worst score in their world."""
    scores = np.concatenate([group.scores for group in groups])
    scores = scores[np.isfinite(scores)].clip(-HUGE, HUGE)
    if not len(scores):
        raise UserError(f"no run has a {study.score.format(groups[0].measure)}. Try another score.")
    worst = scores.max() if study.sign(groups[0].measure) < 0 else scores.min()
    if np.abs(scores).max() == HUGE:
        study.notes.append(f"Scores and curves beyond {HUGE:g} are clipped there.")
    failures = []
    for group in groups:
        failed = ~np.isfinite(group.scores)
        if group.table is not None:
            failed |= group.table["diverged"] > 0
        group.scores = np.where(failed, worst, group.scores.clip(-HUGE, HUGE))
        if failed.any():
            name = f"{group.agent} {spell(group.setting)} {group.seeds}".strip()
            failures.append(f"{name} ({failed.sum()} of {len(failed)})")
    if failures:
        where = f" in {groups[0].world}" if groups[0].world else ""
        study.notes.append(
            f"Runs that diverged or have no score{where} count at the worst score seen, "
            f"{number(worst)}: {listed(failures)}."
        )


def _compare(a: Group, b: Group, lower_is_better: bool) -> Comparison:
    _, rows_a, rows_b = np.intersect1d(a.runs, b.runs, return_indices=True)
    same_seeds = any(
        (x[rows_a] == y[rows_b]).all() for x, y in zip(a.shared, b.shared, strict=False)
    )
    paired = same_seeds and 2 * len(rows_a) > min(len(a.runs), len(b.runs))
    x, y = (a.scores[rows_a], b.scores[rows_b]) if paired else (a.scores, b.scores)
    found = compare(a.agent, b.agent, x, y, paired=paired)
    return replace(found, condition=a.condition, lower_is_better=lower_is_better)


def _describe(group: Group) -> dict[str, Any]:
    scores, column = group.scores, group.scores[:, None]
    low, high = intervals.mean_interval(column)[:, 0]
    facts = {
        "agent": group.agent,
        "condition": group.condition,
        "setting": group.setting,
        "measure": group.measure,
        "runs": len(scores),
        "mean": scores.mean(),
        "low": low,
        "high": high,
        "sd": scores.std(ddof=1) if len(scores) > 1 else np.nan,
        "median": np.median(scores),
        "median_interval": intervals.median_interval(column)[:, 0],
        "tolerance_interval": intervals.tolerance_interval(column)[:, 0],
        "skewness": shape.skewness(scores),
        "shape": shape.describe(scores),
        "unseen_failure_share": intervals.unseen_share(len(scores)),
        "few_runs": [
            _few_runs(scores, size)
            for size in FEW_RUNS
            if 2 * size <= len(scores) and np.ptp(scores)
        ],
    }
    if group.table is not None:
        facts |= {key: group.table[key].sum() for key in ("episodes", "cutoffs", "diverged")}
        facts["runs_with_cutoffs"] = (group.table["cutoffs"] > 0).sum()
    if group.successes is not None:
        facts["success_rate"] = np.nanmean(group.successes)
    return facts


def _few_runs(scores: Floats, size: int) -> dict[str, float]:
    """How often an experiment of `size` runs would mislead, taking all the runs as the truth."""
    draws = np.random.default_rng(0).choice(scores, (size, _SMALL_EXPERIMENTS))
    low, high = intervals.t_interval(draws)
    side, modes = shape.skewed(scores), shape.modes(scores)
    leans = np.sign(((draws - draws.mean(0)) ** 3).sum(0))
    return {
        "runs": size,
        "interval_misses": np.mean((low > scores.mean()) | (high < scores.mean())),
        "skew_reversed": np.mean(leans == -side) if side else np.nan,
        "mode_missed": (1 - min(share for _, share in modes)) ** size if modes[1:] else np.nan,
    }


def _across_worlds(study: Study, findings: Findings) -> None:
    """Scores are scaled so that each world's worst run is 0 and its best is 1."""
    worlds = grouped(findings.finalists, lambda g: g.world)
    if len(worlds) < 2 or any(group.seeds for group in findings.finalists):
        return
    scaled: dict[str, list[Floats]] = {}
    for groups in worlds.values():
        sign = study.sign(groups[0].measure)
        every = sign * np.concatenate([group.scores for group in groups])
        for group in groups:
            scores = (sign * group.scores - every.min()) / (np.ptp(every) or 1)
            scaled.setdefault(group.agent, []).append(scores)
    everywhere = {agent: x for agent, x in scaled.items() if len(x) == len(worlds)}
    for agent, x in everywhere.items():
        findings.iqm.append({"agent": agent, **across.iqm(x)._asdict()})
    for (a, x), (b, y) in itertools.combinations(everywhere.items(), 2):
        findings.improvement.append({"a": a, "b": b, **across.improvement(x, y)._asdict()})
