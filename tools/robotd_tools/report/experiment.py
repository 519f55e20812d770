"""The report on a study: what it says, and in what order."""

import itertools
from collections.abc import Iterator
from typing import Any

from robotd.errors import UserError, listed
from robotd_tools.report import curves, intervals, methods, scores
from robotd_tools.report.analysis import Findings, analyse
from robotd_tools.report.compare import FEW_RUNS, MIN_RUNS, Comparison
from robotd_tools.report.page import Block, Heading, Report, Table
from robotd_tools.report.study import Study, grouped, spell
from robotd_tools.report.words import number, percent, span

BRIEF_VERDICTS = 12
_ENOUGH_IF_SKEWED = 30  # runs


def report_study(
    study: Study, centre: str = "mean", band: str = "confidence", command: str = ""
) -> Report:
    found = analyse(study)
    groups = found.finalists
    details: list[Block] = []
    if any(group.curves for group in groups):
        details += [
            Heading("Learning curves"),
            *curves.learning_curves(study, groups, centre, band),
        ]
    for section in (_distributions, _comparisons, _few_runs, _sweeps, _failures, _across_worlds):
        details += section(study, found)
    summary = {"title": study.title, **_summary(study, found)}
    summary["methods"] = methods.facts(study, command)
    details += methods.section(study, summary["methods"], _score(study))
    brief = list(_brief(study, found))
    if (test := study.test) and test.results:
        test.lower, summary["test"] = study.lower, None
        test.notes.clear()  # so far, they repeat those of the learning
        budget = f"{test.results.edges[-1]:,} {test.unit}"
        brief.append(f"The frozen test, {budget} at the end of each life:")
        try:
            tested = analyse(test)
        except UserError as error:  # such as a success rate, if no episode finished
            brief.append(str(error))
        else:
            brief += [*_standings(test, tested), *test.notes]
            summary["test"] = _summary(test, tested)
    return Report(study.title, brief, details, summary)


def _summary(study: Study, found: Findings) -> dict[str, Any]:
    findings = {name: value for name, value in vars(found).items() if name != "finalists"}
    return {"score": _score(study), "notes": study.notes, **findings}


def _score(study: Study) -> str:
    return "; ".join(
        f"{study.score.format(measure.replace('_', ' '))}, "
        f"where {'lower' if study.sign(measure) < 0 else 'higher'} is better"
        for measure in grouped(study.groups, lambda g: g.measure)
    )


def _standings(study: Study, found: Findings) -> Iterator[str | Table]:
    yield f"Each run counts by its {_score(study)}."
    yield Table(
        [
            {
                "condition": facts["condition"],
                "agent": facts["agent"],
                "best setting": spell(facts["setting"]),
                "runs": f"{facts['runs']:,}",
                "mean": number(facts["mean"]),
                "95% interval": span(facts["low"], facts["high"]),
                "success rate": percent(facts.get("success_rate", float("nan"))),
                "cut-offs": str(facts.get("cutoffs") or ""),
                "diverged": str(facts.get("diverged") or ""),
                "shape": facts["shape"],
            }
            for facts in found.agents
        ]
    )
    if len(found.comparisons) <= BRIEF_VERDICTS:
        yield from map(_verdict, found.comparisons)
    else:
        yield f"Neighbours by rank, best first. The page has all {len(found.comparisons)} pairs."
        yield from map(_verdict, _neighbours(study, found))


def _brief(study: Study, found: Findings) -> Iterator[str | Table]:
    yield from filter(None, [study.description])
    yield from study.tasks
    yield from _standings(study, found)
    if not all(sweep["unbiased"] for sweep in found.sweeps):
        yield "With a single run, a best setting's score is biased by being the best."
    elif found.sweeps:
        yield "Best settings were chosen on a third of the runs, and are scored on the rest."
    if edges := [
        f"{sweep['agent']} at {spell(sweep['at_edge'])}"
        + f" [{sweep['condition']}]" * bool(sweep["condition"])
        for sweep in found.sweeps
        if sweep["at_edge"]
    ]:
        yield (
            f"Warning: the best setting is at the edge of its sweep for {listed(edges)}. "
            "A better one may lie beyond it, so widen the sweep before you compare agents."
        )
    yield from study.notes
    fewest = min(facts["runs"] for facts in found.agents)
    caveat = (
        f"A failure that strikes up to {percent(intervals.unseen_share(fewest))} of runs could be "
        f"missing from a sample of {fewest:,}, and no interval here would show it."
    )
    if fewest < _ENOUGH_IF_SKEWED:
        caveat += f" Below {_ENOUGH_IF_SKEWED} runs, intervals of skewed scores are too narrow."
    yield caveat


def _verdict(c: Comparison) -> str:
    return f"[{c.condition}] {c.verdict}" if c.condition else c.verdict


def _neighbours(study: Study, found: Findings) -> Iterator[Comparison]:
    pairs = {(c.condition, frozenset([c.a, c.b])): c for c in found.comparisons}
    for condition, groups in grouped(found.finalists, lambda g: g.condition).items():
        groups.sort(key=lambda g: -study.sign(g.measure) * g.scores.mean())
        for a, b in itertools.pairwise(groups):
            yield pairs[condition, frozenset([a.agent, b.agent])]


def _distributions(study: Study, found: Findings) -> Iterator[Block]:
    yield Heading("Distribution of scores")
    yield scores.distributions(study, found.finalists)
    yield Table(
        [
            {
                "agent": curves.name_of(group),
                "standard deviation": number(facts["sd"]),
                "median": number(facts["median"]),
                "its 95% interval": span(*facts["median_interval"]),
                "tolerance interval for 90% of runs": span(*facts["tolerance_interval"])
                or f"takes {intervals.TOLERANCE_RUNS} runs",
                "range": span(group.scores.min(), group.scores.max()),
            }
            for group, facts in zip(found.finalists, found.agents, strict=True)
        ]
    )


def _comparisons(study: Study, found: Findings) -> Iterator[Block]:
    if not found.comparisons:
        return
    pairs = {
        f"{c.a} − {c.b}" + f", {c.condition}" * bool(c.condition): c for c in found.comparisons
    }
    yield Heading("Comparisons")
    yield (
        f"A verdict takes {MIN_RUNS} runs of each agent, a t-test below 0.05 after Holm's "
        f"correction for {len(pairs)} pair{'s' * (len(pairs) > 1)}, and a permutation test "
        "below 0.05. Runs are paired where they shared a seed. "
        "No verdict does not mean that two agents are equal."
    )
    if len(pairs) > BRIEF_VERDICTS:
        yield from map(_verdict, found.comparisons)
    yield scores.estimates(
        "differences",
        [(name, c.difference, c.low, c.high) for name, c in pairs.items()],
        "difference in " + study.label(found.finalists[0].measure),
        "Differences in mean score. Bars are 95% t intervals, each on its own, without Holm's "
        f"correction. {curves.run_counts(found.finalists)}",
    )
    yield Table(
        [
            {
                "pair": name,
                "test": c.test,
                "difference": number(c.difference),
                "95% t interval": span(c.low, c.high),
                "95% bootstrap": span(c.bootstrap_low, c.bootstrap_high),
                "p": number(c.p, 2),
                "Holm's p": number(c.p_holm, 2),
                "permutation p": number(c.p_permutation, 2),
                "Hedges' g": number(c.effect_size, 2),
            }
            for name, c in pairs.items()
        ]
    )
    if rows := [
        {"pair": name, "all runs": f"{c.winner} wins" if c.winner else "no verdict"}
        | {f"{n} runs": percent(c.wrong_winner.get(n, float("nan"))) for n in FEW_RUNS}
        for name, c in pairs.items()
        if c.wrong_winner
    ]:
        yield "How often a few runs would put a pair in the opposite order to all the runs:"
        yield Table(rows)


def _few_runs(study: Study, found: Findings) -> Iterator[Block]:
    if groups := [group for group in found.finalists if len(group.runs) > FEW_RUNS[0]]:
        yield Heading("With fewer runs")
        yield scores.growing_samples(study, groups)
    if rows := [
        {
            "agent": curves.name_of(group),
            "the t interval misses the mean": _shares(few, "interval_misses"),
            "the skew points the wrong way": _shares(few, "skew_reversed"),
            "the smallest mode is absent": _shares(few, "mode_missed"),
        }
        for group, facts in zip(found.finalists, found.agents, strict=True)
        if (few := facts["few_runs"])
    ]:
        sizes = " / ".join(map(str, FEW_RUNS))
        yield f"How often {sizes} runs would mislead, taking all the runs as the truth:"
        yield Table(rows)


def _shares(few_runs: list[dict[str, float]], key: str) -> str:
    return " / ".join(filter(None, (percent(few[key]) for few in few_runs)))


def _sweeps(study: Study, found: Findings) -> Iterator[Block]:
    if not found.sweeps:
        return
    yield Heading("Swept settings")
    yield from curves.sensitivity(study, found.finalists)
    yield Table(
        [
            {
                "condition": sweep["condition"],
                "agent": sweep["agent"],
                "settings tried": str(len(sweep["settings"])),
                "chosen": spell(sweep["best"]),
                "its mean on other runs": number(sweep["mean"]) * sweep["unbiased"],
                "best mean of all (biased)": number(sweep["biased_mean"]),
                "resamples in which it is best": percent(sweep["win_share"]) * sweep["unbiased"],
            }
            for sweep in found.sweeps
        ]
    )


def _failures(study: Study, found: Findings) -> Iterator[Block]:
    rows = [
        {
            "agent": curves.name_of(group),
            "runs": f"{len(table):,}",
            "diverged": f"{table['diverged'].sum():,}",
            "runs with a cut-off": f"{(table['cutoffs'] > 0).sum():,}",
            "episodes cut off": f"{cut:,} of {episodes:,} ({percent(cut / max(episodes, 1))})",
        }
        for group in study.groups
        if (table := group.table) is not None
        for cut, episodes in [(table["cutoffs"].sum(), table["episodes"].sum())]
        if cut or table["diverged"].any()
    ]
    if study.results:
        yield Heading("Cut-offs and divergence")
        yield Table(rows)
        yield f"No {'other ' * bool(rows)}run diverged or had an episode cut off."


def _across_worlds(study: Study, found: Findings) -> Iterator[Block]:
    if not found.iqm:
        return
    yield Heading("Across worlds")
    yield scores.estimates(
        "iqm",
        [(row["agent"], row["value"], row["low"], row["high"]) for row in found.iqm],
        "interquartile mean of scaled scores",
        "The mean of the middle half of all runs, with each world's worst run scaled to 0 and its "
        "best to 1. It hides rare failures. Bars are 95% intervals from resampling runs within "
        f"each world. {curves.run_counts(found.finalists)}",
    )
    yield Table(
        [
            {
                "probability of improvement": f"a run of {row['a']} beats a run of {row['b']}",
                "in a random world": percent(row["value"]),
                "95% interval": f"{percent(row['low'])} to {percent(row['high'])}",
            }
            for row in found.improvement
        ]
    )
