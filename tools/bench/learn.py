"""`robotd learn` on a million rows and on real robots' logs, and step sizes on tracking.

The logs are not ours to ship, and ROBOTD_DATA names their folder. Two are of a Create 2, from the
Roomba Creative Inquiry at Clemson University, and one is of a SCITOS G5, by Freire, Veloso and
Barreto (UCI data set 194). Errors are over each log's second half. These logs guided the design, so
they are not held out. The baseline is TD(0.9) with 4 tilings of 8 on each column, and α = 0.1.

IDBD, SMD and AdaGain are the same rule on the tracking world, which has one feature and γ = 0.

Each shape of file is made up, and is timed in this process's CPU time at 10,000 and 100,000 rows.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import robotd_sim
from robotd.learn.predict.agent import PredictingSettings, tick_rows
from robotd.learn.predict.settings import PredictorSettings
from robotd_sim.logs.log import Log
from robotd_sim.worlds.table import TableSettings
from robotd_tools.tables.learn import learn_log
from table import row

DATA = Path(os.environ.get("ROBOTD_DATA", "data"))
LOGS = {
    "create2_clemson.csv": ["bump_left", "bump_right"],
    "create2_clemson_raw.txt": ["Bumper Byte", "Light Bumper Byte"],
    "scitos_g5.csv": [f"S{sonar}" for sonar in range(1, 25)],
}
ALPHAS = {
    "constant": 0.1,
    "rmsprop": 0.03,
    "adam": 0.03,
    "adadelta": 1.0,
    "idbd": 0.1,
    "smd": 0.1,
    "adagain": 0.1,
    "swifttd": 0.1,
}
# A header, and a row's lines from its number, range and bump.
SHAPES = {
    "a plain table": ("ms,range,bump\n", "{0}00,{1},{2}\n"),
    "the IDE's time stamps": ("09:15:02.010 -> range,bump\n", "09:15:03.100 -> {1},{2}\n"),
    "a message after each row": ("\0Rover v2\nms,range,bump\n", "{0}00,{1},{2}\nturning left\n"),
    "labels and units": ("", "Range: {1}mm, Battery: 7.90V, Bump: {2}\n"),
    "labels under headings": ("", "sonar: range= {1} || echo= {0}\nbump: {2}\n--\n"),
    "brackets": ("range,bump\n", "({1}, {2})\n"),
    "a topic column": ("time,topic,value\n", "{0}.0,range,{1}\n{0}.0,bump,{2}\n"),
    "sparse topics": ("__time,range,bump\n", "{0}.0,{1},\n{0}.3,,{2}\n"),
    "80 constant columns": (
        "range,bump" + "".join(f",cov{i}" for i in range(80)) + "\n",
        "{1},{2}" + ",0.0" * 80 + "\n",
    ),
}


def unexplained(path: Path, columns: list[str], gamma: float = 0.95) -> Any:
    """The share of each return's variance that the command leaves, over the second half."""
    log = Log(path, columns)
    asked = [log.find(name) for name in columns]
    predictions, _ = learn_log(log, asked, [gamma], [], PredictorSettings(), None)
    return np.array([1 - prediction.explained()[1] for prediction in predictions])


def shapes(folder: Path) -> None:
    path = folder / "shape.txt"
    for shape, (header, lines) in SHAPES.items():
        seconds = []
        for rows in (100, 10_000, 100_000):  # the first loads the kernels
            steps = ((i, 300 - 7 * (i % 40) + i % 3, int(i % 40 == 39)) for i in range(rows))
            path.write_text(header + "".join(lines.format(*step) for step in steps))
            start = time.process_time()
            unexplained(path, ["bump"])
            seconds.append(time.process_time() - start)
        figure = f"{seconds[2] / seconds[1]:.1f}x ({seconds[2]:.1f} s)"
        row(f"`robotd learn`'s time for ten times the rows, {shape}", figure, "10x")


def glitch(folder: Path) -> None:
    t, path = np.arange(6000), folder / "glitch.csv"
    log, shares = pd.DataFrame({"range": 500 + 300 * np.sin(t / 40) + 100 * np.sin(t / 13)}), []
    for value in (log["range"][100], 65535):
        log.loc[100, "range"] = value
        log.to_csv(path, index=False)
        shares.append(1 - unexplained(path, ["range"])[0])
    row(
        "Variance explained in the second half of 6,000 smooth rows, with one early 65535",
        f"{shares[1]:.1%} ({shares[0]:.1%} without it)",
    )


def constant_columns(folder: Path) -> None:
    for name, columns in LOGS.items():
        log = pd.read_csv(DATA / name, skipinitialspace=True)
        constants = pd.DataFrame(0.0, log.index, [f"cov{i}" for i in range(80)])
        pd.concat([log, constants], axis=1).to_csv(folder / "padded.csv", index=False)
        padded, plain = (unexplained(p, columns) for p in (folder / "padded.csv", DATA / name))
        row(
            f"`robotd learn`'s error with 80 constant columns added, {name}",
            f"{max(padded / plain) - 1:+.1%} in the worst column",
            "5%",
        )


def million_rows(folder: Path) -> None:
    rng, log = np.random.default_rng(0), folder / "log.csv"
    block = pd.DataFrame(rng.normal(size=(20_000, 24)).cumsum(0) % 5).add_prefix("S")
    text = block.assign(action="forward").to_csv(index=False, float_format="%.3f")
    header, rows = text.split("\n", 1)
    command = [sys.executable, "-m", "robotd_tools", "learn", log, "--out", folder / "out.csv"]
    with log.open("w") as file:
        print(header, rows, sep="\n", end="", file=file, flush=True)
        subprocess.run([*command, "--predict", "S0"], check=True, capture_output=True)
        file.writelines([rows] * 49)
    for count in (3, 24):
        start = time.perf_counter()
        run = subprocess.Popen(
            [*command, "--predict", ",".join(block.columns[:count])], stdout=subprocess.DEVNULL
        )
        usage = os.wait4(run.pid, 0)[2]
        seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        figure = f"{seconds:.1f} s ({cpu_seconds:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MB"
        row(
            f"`robotd learn`, a million rows of 25 columns, {count} predicted",
            figure,
            "30 s, 500 MB",
        )


def late_errors(name: str, gamma: float, **table: Any) -> Any:
    """Each prediction's squared error over the second half of a log."""
    world = TableSettings(kind="table", path=DATA / name, predict=LOGS[name], gamma=gamma).build(0)
    rows, truths = np.array(world.state.rows), world.state.returns
    predictions = np.empty((len(rows), len(LOGS[name])))
    tick_rows(PredictingSettings(**table).build(world.spec, 0).state, rows, predictions)
    return np.mean((predictions[: len(truths)] - truths)[len(rows) // 2 :] ** 2, axis=0)


def command_errors(name: str, gamma: float) -> Any:
    """The same for the predictions that the command writes, with its filter for glitches."""
    world = TableSettings(kind="table", path=DATA / name, predict=LOGS[name], gamma=gamma).build(0)
    log, truths = Log(DATA / name, LOGS[name]), world.state.returns
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out.csv"
        learn_log(log, list(map(log.find, LOGS[name])), [gamma], [], PredictorSettings(), out)
        predictions = pd.read_csv(out).to_numpy()
    return np.mean((predictions[: len(truths)] - truths)[len(predictions) // 2 :] ** 2, axis=0)


def real_logs() -> None:
    for name in LOGS:
        for gamma in (0.8, 0.95, 0.99):
            ours, plain = command_errors(name, gamma), late_errors(name, gamma)
            figure = f"{ours.sum() / plain.sum():.2f} (worst column {max(ours / plain):.2f})"
            row(
                f"`robotd learn` over tile-coded TD's squared error, {name}, γ {gamma}",
                figure,
                "0.9",
            )


def rules_on_real_logs() -> None:
    """Each rule has five values of α, and the best for each log, which is hindsight."""
    plain = {name: late_errors(name, 0.95).sum() for name in LOGS}
    for rule, alpha in ALPHAS.items():
        best = [
            min(
                np.nan_to_num(late_errors(name, 0.95, step_size=rule, alpha=a).sum(), nan=np.inf)
                for a in alpha * 3.0 ** np.arange(-2, 3)
            )
            / plain[name]
            for name in LOGS
        ]
        row(
            f"The same for {rule} on TD's tiles, best α, γ 0.95",
            ", ".join(f"{x:.2f}" for x in best),
        )


def tracking(folder: Path) -> None:
    rng = np.random.default_rng(3)
    worlds = {
        f"w{place}": {
            "kind": "tracking",
            "noise": (unit * 10 ** rng.uniform(-1, 1, 4)).tolist(),
            "drift": (unit * 10 ** rng.uniform(-2.5, 0.7, 4)).tolist(),
            "phase_steps": int(rng.choice([2_000, 5_000, 20_000])),
        }
        for place, unit in enumerate(10 ** rng.uniform(-3, 3, 30))
    }
    agents = {rule: {"kind": "td", "step_size": rule} for rule in ("adagain", "idbd", "smd")}
    robotd_sim.run(
        {"runs": 5, "steps": 80_000, "worlds": worlds, "agents": agents}, folder, workers=1
    )
    means = pd.read_csv(folder / "runs.csv").groupby(["agent", "world"]).mean(numeric_only=True)
    for rule, excess in (means["auc"] / means["optimal_squared_error"] - 1).groupby("agent"):
        figure = f"median {excess.median():.1%}, worst {excess.max():.1%}"
        row(f"Tracking: {rule}'s error above a Kalman filter's, 30 random schedules", figure, "5%")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        million_rows(Path(scratch))
        shapes(Path(scratch))
        glitch(Path(scratch))
        if DATA.is_dir():
            constant_columns(Path(scratch))
        tracking(Path(scratch) / "tracking")
    if DATA.is_dir():
        real_logs()
        if "--full" in sys.argv:
            rules_on_real_logs()
