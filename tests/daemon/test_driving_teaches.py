from daemons import Daemon, logged
from waiting import wait_until


def test_driving_in_teach_is_kept_and_the_lesson_before_it_is_saved(home):
    with Daemon(home, "--world", "arena", "--pace", 10) as daemon:
        daemon.request("behaviour", name="teach")
        daemon.until_ticks(daemon.status()["ticks"] + 20)
        daemon.request("reward", value=1)
        wait_until(lambda: daemon.status()["presses"] == 1)
        wait_until(
            lambda: daemon.request("drive", action="left") and daemon.status()["shown_s"] > 10
        )
        daemon.request("release")
        wait_until(lambda: daemon.status()["saved"])
        assert [name[:15] for name in daemon.status()["saved"]] == ["before-driving-"]
        wait_until(lambda: not logged(daemon.state, "tick")[-1]["driven"])
    assert [e["name"][:15] for e in logged(daemon.state, "event") if e["kind"] == "save"] == [
        "before-driving-"
    ]
    assert any(tick["driven"] for tick in logged(daemon.state, "tick"))
