import csv
import json
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import robotd
import robotd_sim
from robotd_sim.runner.results import blank_runs
from robotd_tools.cli import main
from robotd_tools.report.analysis import analyse
from robotd_tools.report.curves import _by_episode
from robotd_tools.report.experiment import _brief
from robotd_tools.report.study import Group, Study, _as_shown, from_experiment

ODD_NAMES = ["<b>$x_1$", "=1+1", "[red]_x"]


@pytest.fixture
def report(monkeypatch, capsys):
    """Runs the command, and gives its summary, its page and what it printed."""

    def run(source, *options):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["robotd", "report", str(source), *options])
        with pytest.raises(SystemExit) as stop:
            main()
        said = capsys.readouterr()
        if stop.value.code:
            return said.err
        out = source if source.is_dir() else source.with_name(f"{source.stem}-report")
        summary = json.loads((out / "summary.json").read_text(), parse_constant=pytest.fail)
        page = (out / "report.html").read_text()
        assert not re.search(r"\bnan\b", re.sub(r'src=".*?"', "", page) + said.out)
        return summary, page, said.out

    return run


def bandits(folder, agents, runs=30, **more):
    experiment = {"runs": runs, "steps": 100, "world": {"kind": "bandit"}, "agents": agents}
    return robotd_sim.run(experiment | more, folder, workers=1)


def table(path, scores, header="agent,run,score"):
    rows = [f"{agent},{run},{x}" for agent, xs in scores.items() for run, x in enumerate(xs)]
    path.write_text("\n".join([header, *rows]))
    return path


def test_an_experiment_with_odd_names(tmp_path, report):
    agents = {
        name: {"kind": "epsilon-greedy", "epsilon": 0.4 * i} for i, name in enumerate(ODD_NAMES)
    }
    results = bandits(tmp_path, agents)
    summary, page, said = report(tmp_path)

    a, b = (results.read(index).table["auc"] for index in (0, 1))
    test, first = stats.ttest_rel(a, b), summary["comparisons"][0]
    assert [first["a"], first["b"], first["test"]] == [*ODD_NAMES[:2], "paired"]
    assert [first[key] for key in ("difference", "low", "high", "p")] == pytest.approx(
        [a.mean() - b.mean(), *test.confidence_interval(), test.pvalue]
    )
    assert "<b>" not in page and "&lt;b&gt;$x_1$" in page
    assert all(name in said for name in ODD_NAMES)
    assert "9.5% of runs could be missing" in said
    drawn = set(ElementTree.parse(tmp_path / "figures/curves-optimal.svg").getroot().itertext())
    assert {*ODD_NAMES, "steps", "optimal action (%)"} <= drawn
    assert page.count("<figcaption>") == len(list(tmp_path.glob("figures/*.svg"))) == 6


def test_an_unfinished_sweep_over_worlds(tmp_path, report):
    agents = {
        "swept": {"kind": "epsilon-greedy", "epsilon": [0.1, 1.0]},
        "loner": {"kind": "epsilon-greedy", "epsilon": 0.9, "seeds": "none"},
        "late": {"kind": "epsilon-greedy"},
    }
    results = bandits(tmp_path, agents, world={"kind": "bandit", "arms": [5, 10]})
    for index, condition in enumerate(results.conditions):
        if condition.agent == "late":
            (tmp_path / f"data/{index}.npz").unlink()
    summary, _, said = report(tmp_path, "--centre=median", "--figures=pdf")
    assert "unfinished: 180 of 240 runs, and none of late" in said
    assert [sweep["best"] for sweep in summary["sweeps"]] == [{"epsilon": 0.1}] * 2
    assert [(c["test"], c["runs"], c["winner"]) for c in summary["comparisons"]] == [
        ("welch", [20, 30], "swept")
    ] * 2
    assert summary["improvement"][0]["low"] > 0.5
    assert (tmp_path / "figures/sensitivity.pdf").read_bytes().startswith(b"%PDF")


def test_other_scores(tmp_path):
    experiment = {
        "runs": 3,
        "steps": 4000,
        "world": {"kind": "mountain-car", "cutoff": 500},
        "agents": {"sarsa": {"kind": "sarsa"}},
    }
    runs = robotd_sim.run(experiment, tmp_path, workers=1).read(0)
    returns = [runs.episodes["return"][runs.episodes["run"] == run] for run in range(3)]
    for score, expected in {
        "last-10%": runs.table["auc_final"],
        "last-100%": runs.table["auc"],
        "last-25%": runs.curves[:, 0, 75:].mean(1),
        "episode-mean": [*map(np.mean, returns)],
        "episode-median": [*map(np.median, returns)],
    }.items():
        assert from_experiment(tmp_path, None, score).groups[0].scores == pytest.approx(expected)


def test_bumps_per_metre_stays_finite():
    runs = blank_runs(2, 2, 1)
    runs.curves[..., 0] = [[0.02, 0.01], [0.02, 0.0]]
    runs, measures = _as_shown(runs, ["bumps", "distance_m"])
    assert runs.curves[:, measures.index("bumps_per_metre"), 0] == pytest.approx([2, 20])


def test_a_point_without_a_finished_episode_counts_by_the_one_under_way():
    runs = np.array([[np.nan, 0, np.nan, 1, np.nan]] * 2 + [[np.nan] * 5])
    filled = _by_episode(runs, diverged=np.array([False, True, False]))
    np.testing.assert_equal(filled, [[0, 0, 1, 1, 1], [0, 0, 1, 1, np.nan], [np.nan] * 5])


def test_the_best_of_equal_settings_is_not_flattered():
    rng = np.random.default_rng(0)
    sweeps = []
    for _ in range(100):
        groups = [
            Group("a", "reward", np.arange(9), rng.normal(size=9), setting={"alpha": alpha})
            for alpha in range(10)
        ]
        sweeps += analyse(Study("", "{}", groups)).sweeps
    assert np.mean([sweep["biased_mean"] for sweep in sweeps]) > 0.4
    assert abs(np.mean([sweep["mean"] for sweep in sweeps])) < 0.1


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ({"a": [1], "b": [2]}, "a single run shows no spread"),
        ({"a": [0.1] * 12, "b": [0.1] * 15}, "their scores are identical"),
        ({"a": [3] * 12, "b": [2] * 12}, "a beats b by 1"),
        ({"a": range(12), "b": range(20, 60)}, "b beats a by 34 "),
        ({"a": [1, 2, "nan"], "b": [-5, 1, 2]}, "worst score seen, -5: a (1 of 3)"),
        ({"a": [1e300, 1, 2, 3], "b": [1e-300, 0, 0, 0]}, "4 and 4 runs are too few"),
    ],
)
def test_awkward_tables(tmp_path, report, scores, words):
    _, page, said = report(table(tmp_path / "t.csv", scores))
    assert words in said and words in page


def test_tables_pair_by_seed_and_know_a_loss(tmp_path, report):
    noise = np.random.default_rng(0).normal(size=(2, 12))
    path = table(tmp_path / "t.csv", {"a": noise[0], "b": noise[0] + 0.1 + noise[1] / 99})
    assert report(path)[0]["comparisons"][0]["winner"] is None
    path.write_text(path.read_text().replace("agent,run,score", "Agent,Seed,Loss"))
    assert report(path, "--measure=loss")[0]["comparisons"][0]["winner"] == "a"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("agent,run,points\na,1,2\n", "no column score"),
        ("agent,run,score\na,1,2\na,1,3\n", "repeats a run"),
        ("agent,run,score\na,1,2\na,2,12 kg\n", "'12 kg', in column score, is not a plain number"),
        ("agent,run,score\nSarsa,1,2\nSARSA,2,3\n", "spells its agent almost"),
        ("agent,run,score\na,1,2\na,2,3\nTotal,3,5\n", "looks like a summary"),
        ("agent,run,score\n", "no runs"),
    ],
)
def test_bad_tables_are_refused(tmp_path, report, text, words):
    (tmp_path / "t.csv").write_text(text)
    assert words in report(tmp_path / "t.csv")


def figure_data(folder, name):
    return list(csv.DictReader((folder / f"figures/{name}.csv").read_text().splitlines()))


def test_with_a_budget_in_episodes_the_score_is_the_mean_of_the_curve(tmp_path, report):
    experiment = {
        "runs": 3,
        "episodes": 20,
        "seed": 17,
        "world": {"kind": "mountain-car"},
        "agents": {"sarsa": {"kind": "sarsa"}},
    }
    runs = robotd_sim.run(experiment, tmp_path, workers=1).read(0)
    summary, page, _ = report(tmp_path)
    drawn = [float(row["mean"]) for row in figure_data(tmp_path, "curves-return")]
    means = [np.mean(drawn), runs.episodes["return"].mean(), runs.table["auc"].mean()]
    assert means == pytest.approx([summary["agents"][0]["mean"]] * 3)

    methods, settings = summary["methods"], robotd_sim.runner.results.load(tmp_path).conditions[0]
    assert methods["seeds"][0]["world_seeds"] == runs.table["world_seed"].tolist()
    section = page.partition("<h2>Methods</h2>")[2]
    assert f"robotd version {robotd.__version__}" in section and "from seed 17" in section
    assert all(f"<td>{key}" in section for key in settings.agent_settings | settings.world_settings)


@pytest.mark.parametrize(
    ("values", "best", "warns"),
    [((1, 2, 4), 4, True), ((1, 2, 4), 2, False), ((0, 1, 2), 0, False)],
)
def test_a_best_setting_at_the_edge_of_its_sweep(values, best, warns):
    groups = [
        Group("a", "reward", np.arange(3), np.full(3, -abs(n - best), float), setting={"n": n})
        for n in values
    ]
    study = Study("", "{}", groups)
    said = " ".join(block for block in _brief(study, analyse(study)) if isinstance(block, str))
    assert (f"edge of its sweep for a at n={best}" in said) == warns


def test_the_edge_of_a_sweep_that_has_a_word_and_a_blank(tmp_path, report):
    means = {"0.1": 1, "0.2": 2, "0.4": 3, "auto": 0, "": 0}
    rows = [f"a,{seed},{lr},{mean + seed / 9}" for lr, mean in means.items() for seed in range(3)]
    (path := tmp_path / "t.csv").write_text("\n".join(["agent,seed,lr,score", *rows]))
    report(path)
    assert "edge of its sweep for a at lr=0.4" in (tmp_path / "t-report/report.html").read_text()


def test_a_limit_beyond_all_the_data_is_named_as_that(tmp_path, report):
    (path := tmp_path / "t.csv").write_text("agent,seed,step,score\na,1,0,30\na,1,9,40")
    assert "all its data lie above 20" in report(path, "--ylim=:20")


def test_a_figure_for_a_paper(tmp_path, report):
    rows = [f"{a},{s},{t},{t + s}" for a in ("=a", "b") for s in (1, 3) for t in (0, 10)]
    (path := tmp_path / "t.csv").write_text("\n".join(["agent,seed,step,score", *rows]))
    options = (
        "--size=3.3x2",
        "--rename=b=Sarsa(λ=1)",
        "--ylabel=Gain",
        "--ylim=-500:",
        "--xlim=0:40",
    )
    report(path, *options)
    out = tmp_path / "t-report"
    svg = ElementTree.parse(out / "figures/curves-score.svg").getroot()
    assert (svg.get("width"), svg.get("height")) == ("237.6pt", "144pt")
    assert {"Sarsa(λ=1)", "Gain", "−400", "40"} <= set(svg.itertext())
    data = [(row["agent"], row["x"], row["mean"]) for row in figure_data(out, "curves-score")]
    assert data[:2] == [("'=a", "0.0", "2.0"), ("'=a", "10.0", "12.0")]
    assert all(svg.with_suffix(".csv").exists() for svg in out.glob("figures/*.svg"))
    for option in ("--size=big", "--ylim=5:1", "--edit=curve", "--rename=c=d", "--rename=b==a"):
        assert option.partition("=")[0] in report(path, option)
