import pytest

from robotd.agent.kinds import agent_settings
from robotd.errors import SettingsError
from robotd.settings import override, read_toml


def test_overrides_are_toml_or_plain_text():
    table = {"agent": {"alpha": 1}}
    override(table, ["agent.alpha=0.5", "agent.behaviour=teach", "world.noise = [1, 2]"])
    assert table == {"agent": {"alpha": 0.5, "behaviour": "teach"}, "world": {"noise": [1, 2]}}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": "robbot"}, "Did you mean robot"),
        ({"kind": "robot", "behavior": "auto"}, "agent.behavior. Did you mean behaviour"),
        ({"kind": "robot", "predictor": {"lamda": 0.5}}, "Did you mean lambda"),
        ({"kind": "robot", "gamma": float("nan")}, "bad setting agent.gamma = nan"),
    ],
)
def test_a_bad_setting_is_named(table, message):
    with pytest.raises(SettingsError, match=message):
        agent_settings(table)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a = ", "not valid TOML"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        ("a = 1".encode("utf-16"), "not UTF-8"),
        (b"#" * 2**21, "over the limit"),
    ],
    ids=["unfinished", "nested", "utf-16", "huge"],
)
def test_a_bad_file_is_explained(tmp_path, data, message):
    (tmp_path / "a.toml").write_bytes(data)
    with pytest.raises(SettingsError, match=message):
        read_toml(tmp_path / "a.toml")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "a.toml").write_bytes(b"\xef\xbb\xbfa = 1\r\n")
    assert read_toml(tmp_path / "a.toml") == {"a": 1}
