"""Checkpoints, the log, restarts, requests, replay and export, with the daemon stepped by hand."""

import contextlib
import csv
import json
import random
import resource
import shutil
import signal
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader

from daemons import Daemon, ask, live, logged, robotd, stepped
from robotd.agent.kinds import agent_settings
from robotd.daemon import requests
from robotd.daemon.life import Life
from robotd.daemon.log import checkpoint, records, store
from robotd.daemon.log.replay import reproduce, retrain, same_arrays
from robotd.errors import SettingsError, UserError
from robotd_sim.runner import pool as runner
from waiting import wait_until


def warnings(folder):
    return " ".join(e["text"] for e in logged(folder, "event") if e["kind"] == "warning")


def restarted(folder, **keys):
    with stepped(folder, **keys) as daemon:
        return daemon.life


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """A state folder with three parts of 200 ticks, and the life at its end."""
    folder = tmp_path_factory.mktemp("l")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_RUNTIME_DIR", str(folder))
        with stepped(folder / "state", tail_s=100) as daemon:
            for request in ({"cmd": "reward", "value": 1}, {"cmd": "behaviour", "name": "learn"}):
                live(daemon, 100)
                assert ask(daemon, **request)["ok"]
                live(daemon, 100)
                assert ask(daemon, cmd="save")["ok"]
            live(daemon, 200)
    return folder / "state", daemon.life


@pytest.fixture
def folder(lived, tmp_path):
    return shutil.copytree(lived[0], tmp_path / "state")


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x10
    path.write_bytes(data)


WORLDS = [
    {"kind": "arena"},
    {"kind": "bandit"},
    {"kind": "mountain-car", "start": "random", "cutoff": 70},
    {"kind": "puddle-world"},
    {"kind": "tracking"},
    {"kind": "baird"},
    {"kind": "table", "path": "signals.csv", "predict": ["a"]},
    {"kind": "gym", "id": "MountainCar-v0"},
]


@pytest.mark.parametrize("world", WORLDS, ids=lambda world: world["kind"])
def test_the_daemon_lives_the_runners_life_through_a_restart(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("signals.csv").write_text("a,b\n" + "".join(f"{n % 7},{n % 5}\n" for n in range(400)))
    # No array holds the state of a Gymnasium world.
    for steps in [300] if world["kind"] == "gym" else [130, 170]:
        with stepped(tmp_path / "state", world) as daemon:
            live(daemon, steps)
        *_, last = sorted(tmp_path.rglob("*.npz"))
        for path in (last, last.with_suffix(".log")):  # as if it had been killed instead
            path.unlink()
    life = daemon.life
    experiment = {"runs": 1, "steps": 300, "world": world, "agents": {"a": life.header().agent}}
    runner.run(experiment, tmp_path / "results", workers=1)
    twin = Life(life.settings, life.spec, life.seed)
    twin.agent = runner.repeat(tmp_path / "results", 0)[1]
    assert life.ticks == 300
    assert same_arrays(life, twin)


def last_logged(daemon):
    return max((tick["ticks"] for tick in logged(daemon.state, "tick")), default=0)


def test_kills_lose_nothing_that_was_logged(tmp_path_factory):
    flags = "--world", "arena", "--pace", 0, "--set", "tail_s=0.01"
    with Daemon(tmp_path_factory.mktemp("k"), *flags) as daemon:
        for more in (150, 400):
            goal = daemon.first_status["ticks"] + more
            wait_until(lambda goal=goal: last_logged(daemon) > goal)
            daemon.stop(signal.SIGKILL)
            last = last_logged(daemon)
            assert daemon.start().first_status["ticks"] >= last > goal
    replayed = reproduce(daemon.state)
    assert replayed.checkpoints and not replayed.differences


def test_damaged_checkpoints_are_kept_and_an_earlier_one_is_used(folder, lived):
    for path in sorted(folder.rglob("*.npz"))[-2:]:
        flip(path, path.stat().st_size // 2)
    life = restarted(folder)
    assert (life.ticks, life.behaviour) == (600, "learn")
    assert same_arrays(life, lived[1])
    assert len(list(folder.glob("damaged/*.npz"))) == warnings(folder).count("is damaged") == 2


def test_any_damage_to_a_checkpoint_is_noticed(folder):
    path = max(folder.rglob("*.npz"))
    sound, rng = path.read_bytes(), random.Random(0)
    for at in [*rng.sample(range(len(sound)), 10), *rng.sample(range(-3000, 300), 30)]:
        path.write_bytes(sound)
        flip(path, at)
        with pytest.raises(checkpoint.Damaged):
            Life.load(path)


def test_a_broken_log_is_not_read_past_the_break(folder):
    for path in sorted(folder.rglob("*.npz"))[1:]:
        path.unlink()
    second = records.part_paths(folder)[1]
    flip(second, second.stat().st_size // 2)
    assert 200 < restarted(folder).ticks < 400
    assert "breaks off" in warnings(folder)


def test_a_newer_format_is_refused_and_left_alone(folder, lived):
    path = max(folder.rglob("*.npz"))
    checkpoint.write(path, lived[1].header().model_copy(update={"format": records.FORMAT + 1}), {})
    with pytest.raises(SettingsError, match="newer robotd"):
        restarted(folder)
    assert path.exists()


def test_changed_settings_keep_what_fits_and_say_what_does_not(folder, lived):
    question = {"name": "glare", "cumulant": "light_left", "horizon_s": 1}
    life = restarted(folder, agent={"kind": "robot", "questions": [question]})
    assert (life.ticks, life.behaviour) == (600, "learn")
    weights = lived[1].agent.core.predictions.replay.weights
    assert (
        weights.any()
        and (life.agent.core.predictions.replay.weights[: len(weights)] == weights).all()
    )
    assert same_arrays(Life.load(next(folder.glob("saved/before-settings-*"))), lived[1])
    assert restarted(folder, agent={"kind": "robot", "behaviour": "teach"}).behaviour == "teach"
    assert "Not carried over: the answers to glare" in warnings(folder)
    assert not reproduce(folder).differences


def test_save_forget_and_load(folder, lived):
    with stepped(folder) as daemon:
        assert ask(daemon, cmd="save", name="lesson")["ok"]
        assert ask(daemon, cmd="behaviour", name="manual")["ok"]
        live(daemon, 10)
        backup = ask(daemon, cmd="forget")["backup"]
        assert (daemon.life.ticks, daemon.life.behaviour) == (0, "manual")
        assert not daemon.life.agent.core.predictions.replay.weights.any()
        live(daemon, 10)
        assert "Did you mean lesson?" in ask(daemon, cmd="load", name="leson")["error"]
        assert ask(daemon, cmd="load", name="lesson")["ok"]
        assert (daemon.life.ticks, daemon.life.behaviour) == (600, "manual")
        assert (
            daemon.life.agent.core.predictions.replay.weights
            == lived[1].agent.core.predictions.replay.weights
        ).all()
        live(daemon, 10)
        flip(folder / "saved" / "lesson.npz", 5000)
        assert "damaged" in ask(daemon, cmd="load", name="lesson")["error"]
    assert Life.load(folder / "saved" / f"{backup}.npz").ticks == 610
    assert restarted(folder).ticks == 610
    assert not reproduce(folder).differences


class Fragile:
    """Its value grows tenfold a tick, and it would steer to arm 1 once that is absurd."""

    def __init__(self, spec, seed):
        self.values = np.ones(len(spec.actions))

    def tick(self, signals, reward, applied, flow):
        self.values *= 10
        return int(self.values[0] >= 1e12)


def test_a_diverging_learner_never_steers_and_at_last_pauses(tmp_path):
    keys = {"world": {"kind": "bandit"}, "agent": {"kind": "test_storage:Fragile"}}
    with stepped(tmp_path, **keys) as daemon:
        live(daemon, 100)
        status = daemon.status()
    assert (status["state"], status["rollbacks"]) == ("paused", 3)
    assert {tick["next_action"] for tick in logged(tmp_path, "tick")} == {0}
    assert not reproduce(tmp_path).differences


def test_the_log_stays_within_its_cap_and_each_segment_replays_alone(tmp_path):
    folder = tmp_path / "state"
    with stepped(folder, {"kind": "bandit"}, log_cap_mb=1) as daemon:
        for _ in range(30):
            live(daemon, 400)
            ask(daemon, cmd="save")
            assert sum(path.stat().st_size for path in folder.rglob("*.*")) < 1e6
    segments = sorted((folder / "log").iterdir())
    assert len(segments) > 5 and segments[0].name != "00000001"
    for segment in (segments[0], segments[-2]):
        replayed = reproduce(shutil.copytree(segment, tmp_path / segment.name))
        assert replayed.ticks and not replayed.differences and not replayed.skipped


def test_a_failing_disk_does_not_stop_the_learner(folder, monkeypatch):
    monkeypatch.setattr(store, "_RETRY_S", 0.05)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    with stepped(folder) as daemon, contextlib.ExitStack() as full:
        ask(daemon, cmd="save")
        full.callback(resource.setrlimit, resource.RLIMIT_FSIZE, usual)
        monkeypatch.setattr(daemon.publisher, "say", str)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
        live(daemon, 100)
        assert not ask(daemon, cmd="forget")["ok"]
        assert daemon.status()["disk_error"]
        full.close()
        wait_until(lambda: live(daemon, 1) or not daemon.status()["disk_error"])
    assert restarted(folder).ticks == daemon.life.ticks > 700
    assert not list(folder.rglob("*.partial"))


def test_replay_notices_a_log_that_the_agent_did_not_write(folder):
    path = records.part_paths(folder)[1]
    _, header, entries = records.read_part(path)
    at = next(i for i, record in enumerate(entries) if getattr(record, "ticks", 0) == 250)
    entries[at] = entries[at]._replace(reward=5.0)
    path.write_bytes(
        b"".join(records.frame(records.pack(x)) for x in (header.model_dump(), *entries))
    )
    done = robotd("replay", folder)
    assert done.returncode == 1
    assert "differs from the log, first at" in done.stderr


def test_replay_trains_other_settings(lived):
    folder, life = lived
    assert same_arrays(retrain(folder, life.settings, None).life, life)
    other = retrain(folder, agent_settings({"kind": "robot", "replay": 4}), None).life
    assert other.ticks == 600 and not same_arrays(other, life)


def test_export(lived, tmp_path):
    ticks = logged(lived[0], "tick")
    rows = list(csv.DictReader(robotd("export", lived[0]).stdout.splitlines()))
    assert [float(row["light_left"]) for row in rows] == [t["sensors"]["light_left"] for t in ticks]
    assert float(rows[-1]["prediction.bump_left"]) == ticks[-1]["predictions"]["bump_left"]
    robotd("export", lived[0], "--out", tmp_path / "night.mcap")
    with (tmp_path / "night.mcap").open("rb") as file:
        messages = make_reader(file).iter_messages("tick", log_time_order=False)
        assert [json.loads(message.data) for _, _, message in messages] == ticks
    assert "there is no log" in robotd("export", tmp_path).stderr


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers(-(2**63), 2**63)
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)
REQUESTS = st.fixed_dictionaries(
    {"cmd": st.sampled_from([*requests.COMMANDS]) | JUNK},
    optional=dict.fromkeys(("value", "name", "action"), JUNK),
)


def test_any_request_is_answered_and_floods_are_limited(tmp_path):
    with stepped(tmp_path, {"kind": "bandit"}) as daemon:
        handler, replies = requests.Requests(daemon), []
        daemon.sockets.reply = lambda frames, reply: replies.append(reply)

        @given(REQUESTS.map(msgpack.packb) | st.binary())
        def answered(body):
            replies.clear()
            handler.handle([body])
            (reply,) = wait_until(lambda: daemon.between_ticks() or replies)
            assert reply["ok"] or reply["error"]

        answered()
        for cmd, limited in (("resume", True), ("pause", False)):
            replies.clear()
            for _ in range(1000):
                handler.handle([msgpack.packb({"cmd": cmd})])
            assert any("rate limit" in reply.get("error", "") for reply in replies) == limited


@pytest.mark.parametrize(
    "fields",
    [
        *({"cmd": "reward", "value": value} for value in (np.nan, np.inf, "1", True, None, 11)),
        *({"cmd": "save", "name": name} for name in ("../x", ".x", "a/b", "", "x\n", "x" * 5000)),
        {"cmd": "save", "nmae": "x"},
    ],
)
def test_bad_requests_are_refused(fields):
    with pytest.raises(UserError):
        requests.parse(msgpack.packb(fields))


def test_a_damaged_log_reads_as_a_start_of_the_sound_one(folder):
    path = records.part_paths(folder)[0]
    sound, entries = path.read_bytes(), records.read_part(path).records

    @given(
        st.integers(0, len(sound)),
        st.integers(0, 50),
        st.binary() | JUNK.map(records.pack).map(records.frame),
    )
    def reads(at, dropped, inserted):
        path.write_bytes(sound[:at] + inserted + sound[at + dropped :])
        if part := records.read_part(path):
            assert part.records == entries[: len(part.records)]

    reads()
