"""`robotd learn`."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.signal import lfilter
from typer.testing import CliRunner

import robotd
from robotd.errors import UserError
from robotd_tools.cli import app


@pytest.fixture
def learn(tmp_path):
    """Run the command on a DataFrame or a path. Returns the predictions and what it printed."""

    def run(table, *arguments):
        if isinstance(table, pd.DataFrame):
            table.to_csv(tmp_path / "log.csv", index=False)
            table = tmp_path / "log.csv"
        command = ["learn", str(table), "--out", str(tmp_path / "out.csv"), *arguments]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        return pd.read_csv(tmp_path / "out.csv", dtype=float), result.output

    return run


def rover(rows=3000):
    """A range that closes on a wall, and a bump when it gets there."""
    rng = np.random.default_rng(0)
    distance = np.concatenate([np.arange(rng.integers(30, 90), 0, -1) for _ in range(rows // 30)])
    noise = rng.normal(size=(2, len(distance)))
    return pd.DataFrame(
        {"range": distance + noise[0], "bump": 1 * (distance < 3), "hum": noise[1]}
    )[:rows]


def returns_of(column, gamma):
    return lfilter([1], [1, -gamma], column.to_numpy(float)[:0:-1])[::-1]


def late_error(predictions, column, gamma):
    late = slice(len(column) // 2, -150)
    return np.mean((np.asarray(predictions)[:-1] - returns_of(column, gamma))[late] ** 2)


def test_it_learns_and_prints_the_variance_that_it_explained(learn):
    log = rover(10_000)
    predictions, printed = learn(log, "--predict", "BUMP,range", "--gamma", "0.9,0")
    assert list(predictions) == ["bump@0.9", "bump@0", "range@0.9", "range@0"]
    assert len(predictions) == len(log)
    for line, (name, column) in zip(printed.splitlines()[1:], predictions.items(), strict=True):
        signal, gamma = log[name.partition("@")[0]], float(name.partition("@")[2])
        share = 1 - late_error(column, signal, gamma) / returns_of(signal, gamma)[5000:-150].var()
        assert float(line.split()[-1].strip("%")) == pytest.approx(100 * share, abs=0.7)
        assert share > 0.55


def test_dropping_later_rows_changes_no_earlier_output(learn):
    log = rover().astype(object)
    log.insert(0, "late", [None] * 2000 + [*range(1000)])
    log.insert(1, "mode", ["idle"] * 1500 + [1] * 1500)
    log.loc[[0, 2500], "range"], log.loc[2600, "hum"] = 1e6, "fault"
    whole, printed = learn(log, "--predict", "bump,range")
    assert "1 of the cells in column hum" in printed
    for rows in (1, 20, 40, 1400, 2100, 2501):
        assert learn(log[:rows], "--predict", "bump,range")[0].equals(whole[:rows])


def test_units_offsets_and_text_columns_change_nothing(learn):
    log = rover()
    plain = learn(log, "--predict", "bump", "--gamma", "0.9")[0]
    other = (log * [1e-6, 5000, 1e9] + [0, 1e8, -3e11]).assign(note="text")
    scaled = learn(other, "--predict", "bump", "--gamma", "0.9")[0]
    np.testing.assert_allclose((scaled - 1e9) / 5000, plain, atol=1e-3)


def test_a_blank_repeats_the_cell_above(learn):
    log = rover(500)
    holes = log.mask(np.random.default_rng(0).random(log.shape) < [0.3, 0.3, 0])
    assert learn(holes, "--predict", "bump")[0].equals(learn(holes.ffill(), "--predict", "bump")[0])


def test_constant_columns_and_the_order_of_columns_change_nothing(learn):
    log = rover(600)
    constants = pd.DataFrame({f"cov{i}": [i % 3 * 0.01] * len(log) for i in range(80)})
    padded = pd.concat([constants, log.iloc[:, ::-1]], axis=1)
    assert learn(padded, "--predict", "bump")[0].equals(learn(log, "--predict", "bump")[0])


def waves(rows=6000):
    t = np.arange(rows)
    distance = (500 + 300 * np.sin(t / 40) + 100 * np.sin(t / 13)).round()
    return pd.DataFrame({"range": distance, "bump": 1.0 * (distance < 200)})


@pytest.mark.parametrize(
    ("column", "rows", "value"),
    [
        ("range", [100], 65535),
        ("range", [0], 30561),  # with no row before it to be judged by
        ("range", [300, 301], -4000),
        ("range", [4500], 30561),
        ("range", [*range(50, 6000, 150), *range(200, 215)], 65535),
        ("bump", [30], 305),  # before the switch first closes
    ],
)
def test_a_glitch_is_named_and_costs_only_the_rows_around_it(learn, column, rows, value):
    clean, log = waves(), waves()
    log.loc[rows, column] = value
    arguments = "--predict", column, "--gamma", "0.9"
    expected, (predictions, printed) = learn(clean, *arguments)[0], learn(log, *arguments)
    assert f"{value} in column {column} at row {rows[0] + 1:,}" in printed
    errors = [
        late_error(guesses.iloc[:, 0], clean[column], 0.9) for guesses in (predictions, expected)
    ]
    assert errors[0] < 1.1 * errors[1]


def test_steps_and_spikes_that_recur_are_no_glitches(learn):
    log = waves(3000).assign(hum=np.random.default_rng(0).normal(size=3000))
    log.loc[2000:, "range"] += 1e5
    log.loc[::40, "hum"] = 500
    predictions, printed = learn(log, "--predict", "range,hum", "--gamma", "0")
    assert "glitch" not in printed
    assert predictions["range@0"][2100:].min() > 5e4
    assert predictions["hum@0"][1000:].mean() == pytest.approx(500 / 40, rel=0.3)


@pytest.mark.parametrize("period", [500, 1900])
def test_a_rare_reward_is_learned_and_a_glitch_beside_it_is_not(learn, period):
    t, rng = np.arange(6000), np.random.default_rng(0)
    goals = t % period == period - 1
    log = pd.DataFrame(
        {"x": t % period, "reward": np.where(goals, 100, -rng.integers(2, size=6000))}
    )
    kept = learn(log, "--predict", "reward", "--gamma", "0.8", "--keep-glitches")[0]
    predictions, printed = learn(log, "--predict", "reward", "--gamma", "0.8")
    assert "glitch" not in printed and "column x" not in printed
    assert predictions[4096:].equals(kept[4096:])
    log.loc[5100, "reward"] = 30561
    assert "30561 in column reward at row 5,101. " in learn(log, "--predict", "reward")[1]


def test_worse_than_a_constant_is_said_with_its_likely_cause(learn):
    log = waves()
    log.loc[100, "range"] = 1e7
    printed = learn(log, "--predict", "range", "--keep-glitches")[1]
    assert "range@0.95 did worse than a constant" in printed
    assert "likely cause is column range, which jumps to 10000000 at row 101" in printed


def test_the_plot_draws_the_predictions_over_the_returns(learn, tmp_path, monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (figures.append(f), save(f, *a, **k)))
    log, path = rover(5000), tmp_path / "plot.svg"
    predictions = learn(log, "--predict", "bump", "--gamma", "0.8", "--plot", str(path))[0]
    assert "bump@0.8" in path.read_text()
    whole, end = figures[0].axes
    (rows, truths), (_, guesses) = (line.get_data() for line in end.lines)
    places = rows.astype(int) - 1
    np.testing.assert_allclose(truths, returns_of(log["bump"], 0.8)[places], atol=0.02)
    np.testing.assert_allclose(guesses, predictions["bump@0.8"][places], atol=1e-9)
    means = predictions["bump@0.8"][:4000].to_numpy().reshape(-1, 4).mean(axis=1)
    np.testing.assert_allclose(whole.lines[1].get_ydata()[:1000], means, atol=1e-9)


def test_only_the_columns_named_are_inputs(learn):
    log = rover()
    errors = [
        late_error(
            learn(log, "--predict", "range", "--gamma", "0", "--from", name)[0]["range@0"],
            log["range"],
            0,
        )
        for name in ("hum", "range")
    ]
    assert errors[0] > 0.5 * log["range"].var() > errors[1]


@pytest.mark.parametrize("period", [2, 20, 60])
def test_the_defaults_stay_bounded_on_square_waves_and_long_horizons(learn, period):
    log = pd.DataFrame({"on": np.arange(20_000) % period < period / 2})
    predictions = learn(log, "--predict", "on", "--gamma", "0.9,0.99,0.9999")[0]
    assert ((predictions * [0.1, 0.01, 0.0001] - 0.5).abs() < 1).all(axis=None)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("create2_clemson.csv", ["bump_left", "bump_right"]),
        ("create2_clemson_raw.txt", ["Bumper Byte"]),
        ("scitos_g5.csv", ["S13"]),
    ],
)
def test_it_beats_tile_coded_td_on_real_robots(learn, real_data, name, columns):
    log = pd.read_csv(real_data / name, skipinitialspace=True).select_dtypes("number")
    places = ((log - log.min()) / (log.max() - log.min())).to_numpy()
    tiles = (places[:, :, None] * 8 + np.arange(4) / 4).astype(int).reshape(len(log), -1)
    horde = robotd.Horde(9 * tiles.shape[1], gamma=[0.95] * len(columns))
    actives = tiles + 9 * np.arange(tiles.shape[1])
    plain = np.array(list(map(horde.step, actives, log[columns].to_numpy(), strict=True)))
    ours = learn(real_data / name, "--predict", ",".join(columns))[0].to_numpy()
    for place, column in enumerate(columns):
        errors = [late_error(guesses[:, place], log[column], 0.95) for guesses in (ours, plain)]
        assert errors[0] < 0.9 * errors[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--predict", "bmp"], "Did you mean bump"),
        (["--predict", "note"], "has no numbers, only 'text'"),
        (["--predict", "bump", "--from", "note"], "has no numbers"),
        (["--predict", "bump", "--gamma", "1"], "under 1"),
        (["--predict", "bump", "--set", "alfa=1"], "Did you mean alpha"),
        (["--predict", "range", "--set", "alpha=1000"], "diverged"),
        (["--predict", "bump", "--out", "log.csv"], "would overwrite"),
        (["--predict", "bump", "--plot", "log.csv"], r"ends in \.png"),
        (["--predict", "bump", "--plot", "none/a.png"], "no folder none"),
    ],
)
def test_a_mistake_is_named_and_loses_no_file(learn, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(UserError, match=words):
        learn(rover(300).assign(note="text"), *arguments)
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_output_goes_through_a_link_and_leaves_it_one(learn, tmp_path):
    (tmp_path / "out.csv").symlink_to(tmp_path / "target.csv")
    assert len(learn(rover(50), "--predict", "bump")[0]) == 50
    assert (tmp_path / "out.csv").is_symlink()
