"""Other tools' results, in made-up files of each shape."""

import json

import numpy as np
import pytest

from robotd.errors import UserError
from robotd_tools.report.outside.columns import Choices, RunName
from robotd_tools.report.outside.table import from_tables

NOISE = np.random.default_rng(0).normal(size=1000).round(2).tolist()


def write(path, header, rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [header.replace(",", separator), *(separator.join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines))
    return path


@pytest.fixture
def read(tmp_path):
    def study(header, rows, separator=",", score="auc", **choices):
        path = write(tmp_path / "t.csv", header, rows, separator)
        return from_tables(path, Choices(**choices), score)

    return study


def scores(study):
    return {f"{g.world} {g.agent}".strip(): g.scores.round(6).tolist() for g in study.groups}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,503", "801.5"], [1503, 801.5]),
        (["1,503", "1,200,000"], [1503, 1200000]),
        (["1,503", "801,5"], [1.503, 801.5]),
        (["1,503", "0,250"], [1.503, 0.25]),
        (["1.503,5", "2.000"], [1503.5, 2000]),
        (["1 503", "−2'000.5"], [1503, -2000.5]),
        (["1.503", "2"], [1.503, 2]),
        (["85%", "9.5%"], [85, 9.5]),
        (["1,503", "801"], "the comma in '1,503'"),
        (["1,503", "2.125"], "the comma in '1,503'"),
        (["1.503", "801"], "the point in '1.503'"),
        (["-1.503", "-80"], "the point in '-1.503'"),
        (["1.503", "1801"], [1.503, 1801]),
        (["1,5", "2.5"], "decimal point, but '1,5' has a decimal comma"),
        (["85%", "0.9"], "'85%', in column score, is not a plain number"),
        (["12 ± 3", "14 ± 2"], "'12 ± 3', in column score, is not a plain number"),
    ],
)
def test_a_decimal_mark_is_never_guessed(read, cells, expected):
    table = "agent,run,score", [("a", run, cell) for run, cell in enumerate(cells)], "\t"
    if isinstance(expected, str):
        with pytest.raises(UserError, match=expected):
            read(*table)
    else:
        assert scores(read(*table)) == {"a": expected}


def test_an_option_settles_the_mark(read):
    table = "agent,run,score", [("a", 1, "1,503"), ("a", 2, 801)], ";"
    assert scores(read(*table, decimal="point")) == {"a": [1503, 801]}
    assert scores(read(*table, decimal="comma")) == {"a": [1.503, 801]}


@pytest.mark.parametrize(
    "header",
    [
        "algo,env_id,seed,mean_reward",
        "Algorithm,Game,Trial,Final Return (points)",
        "config.method,config/envName,Name,eval/episodic_return",
    ],
)
def test_usual_names(read, header):
    rows = [("a", "x", 1, 5), ("a", "y", 2, 6), ("b", "x", 3, 7), ("b", "y", 4, 8)]
    assert scores(read(header, rows)) == {"x a": [5], "y a": [6], "x b": [7], "y b": [8]}


def test_options_name_any_column(read):
    rows = [(who, "x", k, t, k + t) for who in "ab" for k in (1, 2) for t in (10, 20)]
    named = {"agent": ["WER"], "world": ["wo"], "run": "k", "step": "t", "measure": "punkte"}
    assert scores(read("wer,wo,k,t,Punkte", rows, **named)) == {"x a": [16, 17], "x b": [16, 17]}
    kept = read("wer,wo,k,t,Punkte", rows, only=["wer=b", "k=2"], **named)
    assert scores(kept) == {"x b": [17]}


def uneven(levels, effect=100):
    """Agent a leads at both levels, but has most of its runs at the worse one."""
    plan = [("a", 0, 3), ("a", 1, 12), ("b", 0, 12), ("b", 1, 3)]
    rows = [(agent, level) for agent, level, runs in plan for _ in range(runs)]
    return [
        (agent, levels[level], run, 5 * (agent == "a") - effect * level + NOISE[run])
        for run, (agent, level) in enumerate(rows)
    ]


@pytest.mark.parametrize("levels", [("flat", "rough"), (1, 2), (0.5, 0.25), (True, False)])
def test_a_column_that_groups_the_runs_is_refused_by_name(read, levels):
    table = "agent,terrain,run,score", uneven(levels)
    with pytest.raises(UserError, match="the column terrain sorts the rows into groups"):
        read(*table)
    assert [len(g.runs) for g in read(*table, world=["terrain"]).groups] == [3, 12, 12, 3]
    assert read(*table, pool=["terrain"]).notes == ["Runs are pooled over terrain."]


def test_a_column_that_makes_no_difference_is_pooled_with_a_note(read):
    study = read("agent,host,run,score", uneven(("pi", "pc"), effect=0))
    assert study.notes == ["Runs are pooled over host."]


def same_seeds(column, shuffled=True, lead=5):
    """Agent a leads at both levels of `column`, but has 17 of its 20 seeds at the worse one."""
    rng = np.random.default_rng(0)
    rows = []
    for agent, easy in (("a", 3), ("b", 17)):
        for place, seed in enumerate(rng.permutation(20) if shuffled else range(20)):
            score = lead * (agent == "a") + 100 * (place < easy) + rng.normal()
            rows.append((agent, seed, 5 if place < easy else 20, round(score, 2)))
    return f"agent,seed,{column},score", rows


@pytest.mark.parametrize("column", ["max_steps", "reward_scale", "success", "level"])
def test_a_winner_that_pooling_reverses_is_refused_whatever_the_name(read, column):
    header, rows = same_seeds(column)
    with pytest.raises(UserError, match=f"the column {column} sorts"):
        read(header, [*rows, ("b", 20, 40, 50)])  # with a pilot run at a level of its own


def test_levels_given_to_blocks_of_seeds_were_planned(read):
    with pytest.raises(UserError, match="the column time_limit sorts"):
        read(*same_seeds("time_limit", shuffled=False, lead=0))
    assert len(read(*same_seeds("level", shuffled=False)).groups) == 4


@pytest.mark.parametrize("run", ["{seed}", "{agent}-{seed}"])
@pytest.mark.parametrize(
    ("column", "outcome"),
    [("goals", lambda x: int(x > 1)), ("outcome", lambda x: "wl"[x < 1]), ("level", round)],
)
def test_an_outcome_of_the_same_seeds_is_pooled_with_a_note(read, run, column, outcome):
    runs = [("ab"[i // 20], i % 20, 2 * (i < 20) + NOISE[i]) for i in range(39)]
    rows = [(a, run.format(agent=a, seed=s), x, outcome(x)) for a, s, x in runs]
    study = read(f"agent,run,score,{column}", rows)
    assert [len(group.runs) for group in study.groups] == [20, 19]
    assert study.notes == [f"Runs are pooled over {column}."]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("agent,seed,k,score", [(a, s, k, 1) for a in "ab" for s in (1, 2) for k in "xy"]),
        ("agent,k,score", [(a, k, 1) for a in "ab" for k in "wxyz"]),
        ("agent,k,score", [(a, k, 1) for a in "ab" for k in (10, 20, 30)]),
        ("k,seed,score", [(k, s, 1) for k in "ab" for s in (1, 2)]),
        ("seed,step,k,score", [(1, t, "xy"[t % 2], 1) for t in range(8)]),
        ("seed,step,k,score", [(1, t, int(t % 3 == 2), 1) for t in range(12)]),
    ],
)
def test_other_hidden_groups(read, header, rows):
    with pytest.raises(UserError, match="the column k sorts"):
        read(header, rows)


def test_unnamed_rows_that_climb_are_not_taken_for_runs(read):
    table = ",a,b", [(row, row + NOISE[row], 2 * row) for row in range(30)]
    with pytest.raises(UserError, match="drift from row to row"):
        read(*table)
    assert scores(read(*table, step="row"))["b"] == [29]
    assert len(scores(read(*table, run="row"))["b"]) == 30


def test_a_swept_learning_rate_is_a_setting_and_a_schedule_is_not(read):
    swept = read("agent,seed,lr,score", [("a", s, lr, 1) for lr in (0.1, 1e-05) for s in (1, 2)])
    assert [group.setting for group in swept.groups] == [{"lr": 0.1}, {"lr": 1e-5}]
    rows = [(s, t, 1 / t, t) for s in (1, 2) for t in (1, 2, 3)]
    assert scores(read("seed,step,lr,score", rows)) == {"t": [2, 2]}


CURVES = [(a, s, t, k * t + s) for k, a in enumerate("ab", 1) for s in (1, 2) for t in (0, 10, 20)]


@pytest.mark.parametrize(
    ("score", "expected"),
    [("auc", [21, 22]), ("final", [41, 42]), ("last-50%", [31, 32])],
)
def test_long_tables(read, score, expected):
    study = read("agent,seed,step,reward", CURVES[::-1], score=score)
    assert scores(study)["b"] == pytest.approx(expected[::-1])
    assert study.groups[0].points.at.tolist() == [0, 10, 20]
    assert study.groups[0].curves["reward"].tolist() == [[2, 22, 42], [1, 21, 41]]


def test_a_row_for_each_metric(read):
    rows = [
        (a, s, m, t, x * k) for a, s, t, x in CURVES for m, k in (("avg_return", 1), ("loss", 2))
    ]
    table = "exp_name,seed,metric,env_step,value", rows
    assert scores(read(*table)) == {"a": [11, 12], "b": [21, 22]}
    losses = read(*table, measure="loss")
    assert scores(losses)["a"] == [22, 24] and losses.sign(losses.groups[0].measure) == -1


def test_curves_are_compared_over_the_steps_that_all_agents_cover(read):
    rows = [("dense", 1, t, t) for t in range(101)] + [("long", 1, t, t) for t in (0, 50, 200)]
    rows += [("long", 2, t, t) for t in (0, 70, 200)] + [("long", 3, t, t) for t in (0, 50)]
    study = read("agent,seed,step,score", rows)
    assert scores(study) == {"dense": [50], "long": [50, 50, 37.5]}
    assert "stop at 100" in study.notes[0] and "1 of 4 runs end before 100" in study.notes[1]


def test_a_baseline_with_one_point_cuts_no_curve_short(read):
    study = read("agent,seed,step,score", [("random", 1, 0, 3), *CURVES])
    assert scores(study) == {"random": [3], "a": [11, 12], "b": [21, 22]}


def test_a_monitor_that_a_spreadsheet_saved(tmp_path):
    path = tmp_path / "m.csv"
    path.write_text('"#{""t_start"": 1.5";" ""env_id"": ""Maze-v0""}";\nT;L;R\n1;30;-1,5\n2;10;2,5')
    assert scores(from_tables(path, Choices())) == {"Maze-v0 m": [-0.5]}


def test_monitors_joined_in_one_file(read):
    rows = [(a, s, r + s, 10, 1) for a in "ab" for s in (1, 2) for r in (0, 4)]
    assert scores(read("algo,seed,r,l,t", rows)) == {"a": [3, 4], "b": [3, 4]}


def test_a_blank_is_not_logged_and_a_last_nan_is_a_failure(read):
    cells = {1: [1, "", 3], 2: [1, 2, "nan"], 3: ["nan", 2, 2]}
    rows = [("a", run, t, cell) for run, each in cells.items() for t, cell in enumerate(each)]
    np.testing.assert_equal(read("agent,run,step,score", rows).groups[0].scores, [2, np.nan, 2])


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        (",a,b", [(0, 5, 7), (1, 6, 8)], {"a": [5, 6], "b": [7, 8]}),
        ("a,index,b", [(5, 0.0, 7), (6, 1.0, 8)], {"a": [5, 6], "b": [7, 8]}),
        ("a,,b", [(5, 0, 7), (6, 1, 8)], {"a": [5, 6], "b": [7, 8]}),
        ("a,b,", [(5, 7, 0), (6, 8, 1)], {"a": [5, 6], "b": [7, 8]}),
        (
            "step,a_8,a_64,b_8,b_64",
            [(1, 1, 2, 3, 4)],
            {"a_8": [1], "a_64": [2], "b_8": [3], "b_64": [4]},
        ),
        ("a,b", [(5, 7), (6, 8), (4, "")], {"a": [5, 6, 4], "b": [7, 8]}),
        ("Seed,a,b", [(42, 5, 7), (7, 6, 8)], {"a": [5, 6], "b": [7, 8]}),
        ("game,a,b", [("x", 5, 7), ("y", 6, 8)], {"x a": [5], "x b": [7], "y a": [6], "y b": [8]}),
        ("agent,seed 1,seed 2,mean", [("a", 5, 7, 6)], {"a": [5, 7]}),
        ("step,a_1,a_2,b_1,b_2", [(1, 1, 2, 3, 4), (2, 3, 4, 5, 6)], {"a": [2, 3], "b": [4, 5]}),
        (
            "Step,a - return,a - return__MIN,b - return,b - _step",
            [(1, 1, 0, 3, 1), (2, 3, 0, 5, 2)],
            {"a": [2], "b": [4]},
        ),
        (
            "env_step,rew,rew:shaded,rew:seed_0_0101_1200-x/a.csv,rew:seed_1_0101_1300-x/a.csv",
            [(0, 2, 1, 1, 3), (9, 4, 1, 3, 5)],
            {"t": [2, 4]},
        ),
    ],
)
def test_wide_tables(read, header, rows, expected):
    assert scores(read(header, rows)) == expected


@pytest.mark.parametrize(
    ("header", "rows", "words"),
    [
        ("seed,loss,accuracy_top5", [(1, 5, 7), (2, 6, 8)], "no column score"),
        (",a,b", [("pong", 5, 7), ("maze", 6, 8)], "may hold runs, steps, worlds or agents"),
        ("seed,a,b", [(1, 5, 7), (2, 6, 8), ("Mean", 5.5, 7.5)], "looks like a summary"),
        ("a,b", [(9, 5), (2, 6), (3, "7 m")], "'7 m'"),
        ("agent,seed,step,score", [("a", 1, t, 7) for t in (4, 5, 5)], "repeats step 5 of a run"),
        ("agent,run,score,score", [("a", 1, 5, 7)], "two columns are named 'score'"),
        ("agent,mean_reward,total_reward", [("a", 1, 5)], "may be mean_reward, total_reward"),
        ("agent,run,score", [("a", 1, 1, 503), ("a", 2, 1, 400)], "comma"),
        ("agent,run,score", [("a", 1, ""), ("a", 2, "")], "the column score is empty"),
        ("agent,seed,score", [("a", 1, 5), ("", 2, 6)], "row with '', '2', '6' lacks its agent"),
        ("Name,score", [("red-fox-1", 5), ("blue-owl-2", 6)], "no column agent"),
    ],
)
def test_doubtful_tables_are_refused(read, header, rows, words):
    with pytest.raises(UserError, match=words):
        read(header, rows)


def test_an_option_says_what_wide_columns_are(read):
    table = "agent,seed,pong,maze", [("a", 1, 5, 7), ("a", 2, 6, 8)]
    assert scores(read(*table, wide="world")) == {"pong a": [5, 6], "maze a": [7, 8]}


@pytest.mark.parametrize(
    ("name", "stem", "number"),
    [
        ("ppo_seed3", "ppo", "3"),
        ("seed=3_ppo", "ppo", "3"),
        ("td3", "td3", ""),
        ("lr_3e-4", "lr_3e-4", ""),
        ("eps_0.1", "eps_0.1", ""),
        ("Maze-v1__ppo__2__1700000000", "Maze-v1__ppo", "2"),
    ],
)
def test_names_of_runs(name, stem, number):
    assert RunName.of(name)[:2] == (stem, number)


def monitor(path, returns, lengths=None, start=0.0, world="Maze-v0"):
    lengths = lengths or [10] * len(returns)
    header = "#" + json.dumps({"t_start": 1.7e9 + start, "env_id": world})
    write(path, "r,l,t", zip(returns, lengths, np.cumsum(lengths) / 100 - start % 1, strict=True))
    path.write_text(f"{header}\n{path.read_text()}\n")
    return path


def test_a_monitor_weighs_episodes_by_their_steps(tmp_path):
    path = monitor(tmp_path / "a.monitor.csv", [-90, -10], [90, 10])
    path.write_text(path.read_text() + "-3.0,1")  # a line that is still being written
    assert scores(from_tables(path, Choices())) == {"Maze-v0 a.monitor": [-82]}
    assert from_tables(path, Choices(), "episode-mean").groups[0].scores == [-50]
    assert from_tables(path, Choices(), "last-10%").groups[0].scores == pytest.approx([-10])


@pytest.mark.parametrize(
    "layout",
    [
        "{agent}_{run}.monitor.csv",
        "{agent}/{run}.monitor.csv",
        "{agent}/seed{run}/monitor.csv",
        "logs/{agent}/Maze-v0_{run}/0.monitor.csv",
        "Maze-v0/{agent}-run{run}-2026-01-0{run}_12-00-00/monitor.csv",
    ],
)
def test_a_folder_of_monitors_is_an_experiment(tmp_path, layout):
    for level, agent in enumerate(["dqn", "td3"]):
        for run in (1, 2):
            path = tmp_path / layout.format(agent=agent, run=run)
            monitor(path, [10 * level + run] * 4, start=500 * run)
    write(tmp_path / "progress.csv", "x,y", [(1, 2)])
    assert scores(from_tables(tmp_path, Choices())) == {
        "Maze-v0 dqn": [1, 2],
        "Maze-v0 td3": [11, 12],
    }


def test_the_workers_of_a_run_are_not_runs(tmp_path):
    monitor(tmp_path / "ppo/0.monitor.csv", [1, 1, 1], [10, 10, 20])
    monitor(tmp_path / "ppo/1.monitor.csv", [3, 3], [15, 25], start=0.002)
    assert scores(from_tables(tmp_path, Choices())) == {"Maze-v0 ppo": [2]}
    parted = Choices(run="file", agent=["path1"])
    assert scores(from_tables(tmp_path, parted)) == {"Maze-v0 ppo": [1, 3]}


def test_a_folder_of_tables(tmp_path):
    for level, place in enumerate(["a/hop", "a/walk", "b/hop", "b/walk"]):
        write(tmp_path / f"{place}.csv", "step,reward,seed", [(t, level, 1) for t in (0, 5)])
    with pytest.raises(UserError, match="path1 is a, b; path2 is hop, walk"):
        from_tables(tmp_path, Choices())
    found = scores(from_tables(tmp_path, Choices(world=["path2"])))
    assert found == {"hop a": [0], "walk a": [1], "hop b": [2], "walk b": [3]}


def test_a_logger_that_leaves_most_cells_blank(read):
    header = "rollout/ep_rew_mean,time/total_timesteps,train/learning_rate,eval/mean_reward"
    rows = [(1, 8, "", ""), ("", 10, 0.1, 4), (2, 10, "", ""), (3, 16, 0.1, ""), ("", 20, 0.1, 6)]
    study = read(header, rows)
    assert scores(study) == {"t": [5]} and not study.notes


def test_between_semicolons_a_point_may_mark_thousands(read):
    with pytest.raises(UserError, match=r"the point in '1\.500'"):
        read("agent,run,score", [("a", 1, "1.500"), ("b", 1, 2)], ";")


def test_a_setting_may_have_a_decimal_comma(read):
    rows = [("a", seed, lr, 1) for lr in ("0,001", "0,1") for seed in (1, 2)]
    assert [g.setting["lr"] for g in read("agent,seed,lr,score", rows, ";").groups] == [0.001, 0.1]


@pytest.mark.parametrize(("score", "expected"), [("auc", 45), ("last-45%", 75), ("final", 100)])
def test_a_score_is_the_area_under_uneven_checkpoints(read, score, expected):
    rows = [("a", 1, step, 100 * (step == 100)) for step in (0, 1, 10, 100)]
    assert scores(read("agent,seed,step,reward", rows, score=score)) == {"a": [expected]}


def test_nan_between_evaluations_is_no_failure(read):
    rows = [("a", 1, t, "nan" if t % 5 else 7) for t in range(23)]
    rows += [("a", 2, t, "nan" if t % 5 or t > 15 else 7) for t in range(23)]
    np.testing.assert_equal(read("agent,seed,step,score", rows).groups[0].scores, [7, np.nan])


def test_evaluation_is_preferred_in_a_table_of_steps(read):
    rows = [("a", 1, step, 3, 8) for step in (1, 2)]
    assert scores(read("agent,seed,step,reward,eval_reward", rows)) == {"a": [8]}
    assert scores(read("agent,seed,step,reward,eval_reward", rows[:1])) == {"a": [3]}


@pytest.mark.parametrize(("name", "sign"), [("MAE", -1), ("valNLL", -1), ("terrain_arms", 1)])
def test_lower_is_better_for_errors(read, name, sign):
    study = read(f"agent,run,{name}", [("a", 1, 5)], measure=name)
    assert study.sign(study.groups[0].measure) == sign


@pytest.mark.parametrize(
    ("layout", "numbers", "options", "expected"),
    [
        ("{}_{}.csv", (64, 256), {}, {"a_64": 1, "a_256": 1, "b_64": 1, "b_256": 1}),
        ("{}_{}.csv", (42, 123), {"run": "path1"}, {"a": 2, "b": 2}),
        ("{}_{}.csv", (1, 2, 3, 5), {}, {"a": 4, "b": 4}),
        ("{}_seed{}.csv", (42, 123), {}, {"a": 2, "b": 2}),
        ("{}_{}_progress.csv", (1, 2), {}, {"a": 2, "b": 2}),
        ("run-{}_{}-tag-rollout_ep_rew_mean.csv", (1, 2), {}, {"a": 2, "b": 2}),
    ],
)
def test_numbers_in_paths_are_runs_if_they_count(tmp_path, layout, numbers, options, expected):
    for agent in "ab":
        for number in numbers:
            write(tmp_path / layout.format(agent, number), "Step,Value", [(1, 1), (2, 2)])
    study = from_tables(tmp_path, Choices(**options))
    assert {group.agent: len(group.runs) for group in study.groups} == expected


def test_sizes_in_a_column_of_names_are_no_runs(read):
    rows = [(name, step, 1) for name in ("a_64", "a_256") for step in (1, 2)]
    assert [*scores(read("name,step,score", rows))] == ["a_64", "a_256"]


def test_monitors_that_ran_at_different_times_are_not_workers(tmp_path):
    for n in (1, 2):
        for seed in (0, 1):
            monitor(tmp_path / f"nstep_{n}/{seed}.monitor.csv", [n] * 4, start=500 * seed)
    found = scores(from_tables(tmp_path, Choices()))
    assert found == {"Maze-v0 nstep_1": [1, 1], "Maze-v0 nstep_2": [2, 2]}


@pytest.mark.parametrize(
    ("name", "sign"), [("steps_to_goal", -1), ("Time to solve", -1), ("steps_to_failure", 1)]
)
def test_lower_is_better_for_the_time_to_an_aim(read, name, sign):
    study = read(f"agent,run,{name}", [("a", 1, 5), ("a", 2, 6)], measure=name)
    assert study.sign(study.groups[0].measure) == sign


def test_a_wide_tables_gpu_is_no_agent_unless_it_is_what_is_compared(read):
    rows = [(seed, NOISE[seed], NOISE[-seed], seed % 2) for seed in range(1, 13)]
    study = read("seed,ppo,dqn,gpu", rows)
    assert [*scores(study)] == ["ppo", "dqn"] and "gpu" in f"{study.description}{study.notes}"
    assert [*scores(read("seed,cpu,gpu", [(1, 5, 7), (2, 6, 8)]))] == ["cpu", "gpu"]
