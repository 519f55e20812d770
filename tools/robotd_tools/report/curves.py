"""Figures of lines: learning curves, and sensitivity to swept settings."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotd.learn.arrays import Floats
from robotd_tools.report import intervals
from robotd_tools.report.page import Plot
from robotd_tools.report.plotting import is_wide, make_logarithmic, panels, pen
from robotd_tools.report.study import HUGE, Group, Points, Study, grouped, spell

MAX_PANELS, _MOST_LONG_TITLED_PANELS = 12, 9
MAX_POINTS = 200
SINGLE_RUNS = 6
_MOST_AGENTS_TOGETHER = 4  # in one plot of sensitivity
MEAN_BAND = "95% confidence interval of the mean (the wider of Student's t and the BCa bootstrap)"


def learning_curves(study: Study, groups: list[Group], centre: str, band: str) -> Iterator[Plot]:
    """One figure for each measure, and one of the spread of runs in the scored measure."""
    measures = dict.fromkeys(name for group in groups for name in (group.measure, *group.curves))
    for measure in measures:
        scored = [g for g in groups if np.isfinite(g.curves.get(measure, np.nan)).any()]
        if scored and measure.removeprefix("optimal_") not in measures.keys() - {measure}:
            name = "curves-" + re.sub(r"\W", "_", measure)[:60]
            yield _curves(study, scored, measure, name, centre, band, singles=False)
            if measure == groups[0].measure:
                yield _curves(study, scored, measure, "spread", "median", "tolerance", singles=True)


def facets(groups: list[Group], apart: bool) -> dict[str, list[Group]]:
    """Groups by the title of their panel: one for each condition, or if few and `apart`, each."""
    if apart and len(groups) <= (_MOST_LONG_TITLED_PANELS if groups[0].condition else MAX_PANELS):
        return {name_of(group): [group] for group in groups}
    return dict(list(grouped(groups, lambda g: g.condition).items())[:MAX_PANELS])


def name_of(group: Group) -> str:
    return ", ".join(
        filter(None, [f"{group.agent} {spell(group.setting)}".strip(), group.condition])
    )


def identity(group: Group) -> dict[str, Any]:
    """The first columns of a figure's data."""
    return {"condition": group.condition, "agent": group.agent, "setting": spell(group.setting)}


def pens(study: Study) -> dict[str, dict[str, Any]]:
    """Each agent looks the same in every figure."""
    return {agent: pen(i) for i, agent in enumerate(grouped(study.groups, lambda g: g.agent))}


def run_counts(groups: list[Group], shown: dict[str, list[Group]] | None = None) -> str:
    """The end of a caption."""
    fewest, most = min(len(g.runs) for g in groups), max(len(g.runs) for g in groups)
    counts = f"{fewest:,} to {most:,}" if fewest < most else f"{most:,}"
    hidden = len(groups) - sum(map(len, shown.values())) if shown else 0
    rest = f" {hidden} more are in the tables only." if hidden else ""
    return f"Runs of each: {counts}.{rest}"


def _curves(
    study: Study,
    groups: list[Group],
    measure: str,
    name: str,
    centre: str,
    band: str,
    singles: bool,
) -> Plot:
    interval, meaning, fewest = {
        "mean": (intervals.mean_interval, MEAN_BAND, 2),
        "median": (intervals.median_interval, "95% confidence interval of the median", 6),
        "tolerance": (
            intervals.tolerance_interval,
            "tolerance interval, which holds 90% of runs with 95% confidence",
            intervals.TOLERANCE_RUNS,
        ),
    }[band if band == "tolerance" else centre]
    styles, optimal = pens(study), f"optimal_{measure}"
    apart = singles or (optimal in groups[0].curves and measure != groups[0].measure)
    shown = facets(groups, apart)
    key = {g.agent: styles[g.agent] for g in groups if len(shown) < len(groups) or not apart}
    if optimal in groups[0].curves:
        key[study.label(optimal)] = {"color": "0.4", "linestyle": (0, (4, 2)), "zorder": 3}
    figure, axes = panels(list(shown), key)
    data, widest = [], 1.0
    for ax, members in zip(axes, shown.values(), strict=True):
        points, lines, bands = members[0].points, [], []
        assert points is not None
        kept = _kept_edges(len(points.at), evenly=singles or band == "tolerance")
        widths = np.add.reduceat(points.widths, kept[:-1])
        x = np.add.reduceat(points.at * points.widths, kept[:-1]) / widths
        if points.averaged or len(x) < len(points.at):
            widest = max(widest, widths.max())
        for group in members:
            runs, style = _thinned(study, group, measure, points, kept), styles[group.agent]
            lines.append(runs.mean(0) if centre == "mean" else np.median(runs, axis=0))
            low, high = interval(runs)
            bands.append((low, high, style["color"]))
            # A band from few runs can dwarf its curve, so only the runs' range sets the limits.
            for edge in (low, high):
                ax.update_datalim(np.c_[x, edge.clip(runs.min(), runs.max())])
            ax.plot(x, lines[-1], marker="o" * (len(x) == 1), zorder=2.5, **style)
            columns = {"x": x, centre: lines[-1], "low": low, "high": high, "runs": len(runs)}
            data.append(identity(group) | columns)
            if singles:
                few = runs[: max(1, SINGLE_RUNS // len(members))]
                ax.plot(x, few.T, color=style["color"], alpha=0.4, linewidth=0.5)
                data[-1] |= {f"run_{n}": run for n, run in enumerate(few, 1)}
        if optimal in members[0].curves:
            best = _thinned(study, members[0], optimal, points, kept).mean(0)
            ax.plot(x, best, **key[study.label(optimal)])
            data[-len(members)]["optimal"] = best
        if measure == "success":
            ax.update_datalim([(0, 0), (0, 1)])
        elif is_wide(np.hstack(lines)):
            make_logarithmic(ax.yaxis)
        ax.set_ylim(ax.get_ylim())
        for low, high, colour in bands:
            ax.fill_between(x, low, high, color=colour, alpha=min(0.2, 0.8 / len(bands)), lw=0)
        left = x[0] if x[0] > points.end / 2 and len(x) > 1 else min(0, x[0])
        ax.set(xlabel=study.unit, ylabel=study.label(measure), xlim=(left, points.end or 1))
    caption = f"{centre.title()} over runs of {study.label(measure)}. The band is the {meaning}"
    caption += ", at each point on its own."
    if singles:
        caption += " Thin lines are the first few runs."
    if widest > 1:
        caption += f" A point is a run's mean over up to {widest:,.0f} {study.unit}."
    if measure == "success" and study.results:
        caption += " Where no episode finished, a run counts by the episode under way."
    if min(len(group.runs) for group in groups) < fewest:
        caption += f" A band takes {fewest} runs, and is left out with fewer."
    return Plot(name, figure, f"{caption} {run_counts(groups, shown)}", data)


def _kept_edges(points: int, evenly: bool) -> NDArray[np.intp]:
    """Long curves are averaged down, least at the start, where learning is quick."""
    most = MAX_POINTS // 2 if evenly else MAX_POINTS
    if points <= most:
        return np.arange(points + 1)
    shares = np.linspace(0, 1, most + 1) ** (1 if evenly else 2)
    return np.unique(np.rint(shares * points).astype(np.intp))


def _thinned(
    study: Study, group: Group, measure: str, points: Points, kept: NDArray[np.intp]
) -> Floats:
    """A diverged run's gaps take the worst value seen, and other gaps the mean of the rest."""
    runs = group.curves[measure].clip(-HUGE, HUGE)
    diverged = np.isnan(runs[:, -1]) if group.table is None else group.table["diverged"] > 0
    if measure == "success" and group.table is not None:
        runs = _by_episode(runs, diverged)
    if (gaps := np.isnan(runs)).any():
        worst = np.nanmax(runs) if study.sign(measure) < 0 else np.nanmin(runs)
        runs[gaps & diverged[:, None]] = worst
        runs = np.where(np.isnan(runs), np.nanmean(runs, axis=0), runs)
    sums = np.add.reduceat(runs * points.widths, kept[:-1], axis=1)
    return np.asarray(sums / np.add.reduceat(points.widths, kept[:-1]))


def _by_episode(runs: Any, diverged: NDArray[np.bool_]) -> Any:
    """Where no episode finished, a point takes the outcome of the episode under way.

    As with returns, a run's unfinished episode is taken to be like its last.
    """
    for run, broke in zip(runs, diverged, strict=True):
        if len(known := np.flatnonzero(~np.isnan(run))):
            end = known[-1] if broke else len(run)
            run[:end] = run[known[known.searchsorted(np.arange(end)).clip(max=len(known) - 1)]]
    return runs


def sensitivity(study: Study, finalists: list[Group]) -> Iterator[Plot]:
    """Each swept setting, with the agent's other settings at their best."""
    lines: dict[tuple[str, str], dict[str, list[Group]]] = {}
    settings = grouped(study.groups, lambda g: (g.condition, g.agent))
    for best in finalists:
        for key in best.setting:
            lines.setdefault((best.condition, key), {})[best.agent] = [
                group
                for group in settings[best.condition, best.agent]
                if key in group.setting
                and group.setting | {key: None} == best.setting | {key: None}
            ]
    if not lines:
        return
    # A few agents that each sweep one positive number share a plot, as in Sutton and Barto's 2.6.
    together = all(len(g.setting) <= 1 and _positive(*g.setting.values()) for g in study.groups)
    together &= len(pens(study)) <= _MOST_AGENTS_TOGETHER
    shown = list(grouped(lines, lambda at: (at[0], "" if together else at[1])).items())[:MAX_PANELS]
    styles = pens(study)
    legend = {
        f"{agent} ({key})" if together else agent: styles[agent]
        for (_, key), agents in lines.items()
        for agent in agents
    }
    figure, axes = panels(
        [condition for (condition, _), _ in shown], legend, columns=min(len(shown), 2)
    )
    data = []
    for ax, (_, places) in zip(axes, shown, strict=True):
        drawn = [(at[1], groups) for at in places for groups in lines[at].values()]
        values = [group.setting[key] for key, groups in drawn for group in groups]
        numeric = all(type(value) in (int, float) for value in values)
        names = list(dict.fromkeys(map(str, values)))
        for key, groups in drawn:
            x = [g.setting[key] if numeric else names.index(str(g.setting[key])) for g in groups]
            means = np.array([group.scores.mean() for group in groups])
            bars = np.hstack([intervals.mean_interval(group.scores[:, None]) for group in groups])
            order, style = np.argsort(x), styles[groups[0].agent]
            ax.plot(np.sort(x), means[order], marker="o", **style)
            ax.vlines(x, *bars, color=style["color"], linewidth=1)
            data += [
                identity(group)
                | {
                    "swept": key,
                    "value": group.setting[key] if numeric else str(group.setting[key]),
                }
                | {"mean": mean, "low": low, "high": high, "runs": len(group.runs)}
                for group, mean, low, high in zip(groups, means, *bars, strict=True)
            ]
        every = [group for _, groups in drawn for group in groups]
        if not numeric:
            ax.set_xticks(range(len(names)), names)
        elif is_wide(values, 7):
            make_logarithmic(ax.xaxis, 10 if is_wide(values, 99) else 2)
        if is_wide([group.scores.mean() for group in every]):
            make_logarithmic(ax.yaxis)
        ax.set(xlabel=", ".join(key for _, key in places), ylabel=study.label(every[0].measure))
    caption = (
        f"Mean score at each value of a swept setting, with other settings at their best. Bars are "
        f"the {MEAN_BAND}. A curve's best point is biased by being the best. "
    )
    yield Plot("sensitivity", figure, caption + run_counts(study.groups), data)


def _positive(*values: object) -> bool:
    return all(isinstance(value, int | float) and value > 0 for value in values)
