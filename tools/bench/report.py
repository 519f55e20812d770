"""The report: its calibration, the speed of its bands, and the time of the whole command.

Other tools' results are made up, in each shape, and timed in CPU seconds within one process, from
reading the files to writing the page. The best of two tries counts.
"""

import contextlib
import functools
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

import robotd_sim
from robotd_tools.commands.report import report
from robotd_tools.report import intervals, resample
from robotd_tools.report.compare import compare, judge
from table import row

FULL = "--full" in sys.argv
TRIALS = 2000
SHIPPED = sorted(path.stem for path in Path(robotd_sim.__file__).parent.glob("experiments/*.toml"))
rng = np.random.default_rng(2027)


def populations(folder):
    """Each is drawn from with replacement, so its own mean and quantiles are the truth."""
    size = 1_000_000
    yield "normal", rng.normal(size=size)
    yield "skewness 1", rng.gamma(4, size=size)
    yield "two modes", rng.normal(size=size) - 8 * (rng.random(size) < 0.2)
    experiment = {
        "runs": 4000 if FULL else 2000,
        "steps": 20_000,
        "world": {"kind": "mountain-car", "start": "random"},
        "agents": {"sarsa": {"kind": "sarsa", "lambda": 0.9}},
    }
    scores = robotd_sim.run(experiment, folder / "calibration").read(0).table["auc"]
    yield f"Mountain Car (skewness {stats.skew(scores):.1f})", scores


def calibrate(name, scores):
    wins, covered = [], []
    more = [(10, 10, False), (30, 30, False), (30, 100, False), (100, 100, False)]
    for a, b, paired in [(30, 30, True), (10, 100, False), *more * FULL]:
        found = [
            compare("a", "b", rng.choice(scores, a), rng.choice(scores, b), paired=paired)
            for _ in range(TRIALS)
        ]
        for each in found:
            judge([each])
        wins.append(np.mean([each.winner is not None for each in found]))
        if a >= 30:
            covered.append(np.mean([each.low <= 0 <= each.high for each in found]))
    row(
        f"{name}: an agent beats itself, worst of {len(wins)} designs", f"{max(wins):.1%}", "≤ 6.5%"
    )
    row(f"{name}: the difference's interval covers, at worst", f"{min(covered):.1%}", "≥ 93%")
    covered = []
    for runs in (30, 50, 100, 250):
        low, high = intervals.mean_interval(rng.choice(scores, (runs, TRIALS)))
        covered.append(f"{np.mean((low <= scores.mean()) & (scores.mean() <= high)):.1%}")
    row(f"{name}: the mean's interval covers, 30/50/100/250 runs", " / ".join(covered), "≥ 93%")
    ordered, held = np.sort(scores), []
    for runs in (50, 100, 250):
        low, high = intervals.tolerance_interval(rng.choice(scores, (runs, TRIALS)))
        inside = ordered.searchsorted(high, "right") - ordered.searchsorted(low)
        held.append(f"{np.mean(inside >= 0.9 * len(scores)):.1%}")
    row(f"{name}: the tolerance interval holds 90%, 50/100/250 runs", " / ".join(held), "95%")


def seconds(job, repeats=3, clock=time.perf_counter):
    def once():
        start = clock()
        job()
        return clock() - start

    return min(once() for _ in range(repeats))


def bands():
    curves = rng.gamma(4, size=(250, 300))

    def ours():
        resample._counts.cache_clear()
        intervals.mean_interval(curves)

    scipy = functools.partial(stats.bootstrap, (curves,), np.mean, method="percentile", batch=100)
    ours_s, scipy_s = seconds(ours), seconds(scipy, 1)
    figure = f"{ours_s * 1000:.0f} ms, {scipy_s / ours_s:.0f}x scipy.stats.bootstrap"
    row("Bootstrap band, 250 runs of 300 points, 10,000 resamples", figure, "5x")


def report_seconds(name, folder, runs=None):
    results = robotd_sim.run(name, folder / name, runs=runs)
    command = [sys.executable, "-m", "robotd_tools", "report", results.folder]
    return results.runs, seconds(
        lambda: subprocess.run(command, check=True, capture_output=True), 2
    )


def save(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([header, *(",".join(map(str, cells)) for cells in rows)]))


def noise(count):
    return rng.normal(1000, 50, count).round(3).tolist()


def runs_by_game(path, rows):
    cells = ((n % 2, n % 3, n, "xy"[n % 5 > 1], x) for n, x in enumerate(noise(rows)))
    save(path, "algo,game,seed,host,mean_reward", cells)


def checkpoints(path, rows):
    cells = ((n % 2, n % 20, n // 20 * 1000, x) for n, x in enumerate(noise(rows)))
    save(path, "agent,seed,step,reward", cells)


def uneven_steps(path, rows):
    save(path, "agent,seed,step,reward", ((n % 2, n % 20, n, x) for n, x in enumerate(noise(rows))))


def more_runs(path, rows):
    cells = ((n % 2, n // 40, n // 2 % 20, x) for n, x in enumerate(noise(rows)))
    save(path, "agent,seed,step,reward", cells)


def wide(path, rows):
    save(path, "seed,a,b,c", zip(range(rows), noise(rows), noise(rows), noise(rows), strict=True))


def monitors(path, rows):
    for run in range(20):
        cells = ((x, 50 + n % 7, n) for n, x in enumerate(noise(rows // 20)))
        save(path / f"{'ab'[run % 2]}_seed{run}.monitor.csv", '#{"env_id": "x"}\nr,l,t', cells)


def report_cpu_seconds(source):
    with contextlib.redirect_stdout(io.StringIO()):
        return seconds(lambda: report(source), 2, time.process_time)


def shapes(folder):
    for name, make in {
        "a row for each run": runs_by_game,
        "a long table, with shared checkpoints": checkpoints,
        "a long table, with uneven steps": uneven_steps,
        "a long table, with more runs": more_runs,
        "a wide table": wide,
        "a folder of 20 monitors": monitors,
    }.items():
        took_s = []
        for rows in (50_000, 500_000):
            make(path := folder / f"{make.__name__}-{rows}", rows)
            took_s.append(report_cpu_seconds(path))
        figure = f"{took_s[0]:.1f} s, and {took_s[1] / took_s[0]:.1f}x that"
        row(f"`robotd report` on {name}: 50,000 rows, and ten times as many", figure, "≤ 10x")


def main():
    bands()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for experiment in SHIPPED if FULL else ["bandits", "seed-control"]:
            runs, took_s = report_seconds(experiment, folder)
            row(f"`robotd report` on `{experiment}`", f"{took_s:.1f} s", "≤ 5 s")
            if experiment == "bandits":
                _, more_s = report_seconds(experiment, folder, 10 * runs)
                row("The same with ten times the runs", f"{more_s / took_s:.1f}x as long", "≤ 10x")
        shapes(folder)
        for population in populations(folder):
            calibrate(*population)


if __name__ == "__main__":
    main()
