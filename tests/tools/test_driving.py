import os
import runpy
from pathlib import Path

from robotd_tools.monitor.driving import FIRST_REPEAT_S, NEXT_REPEAT_S, Stick

STATUS = {"actions": ["forward", "stop"], "vectors": [[200, 200], [0, 0]]}


def test_a_key_ramps_up_and_a_tap_lapses():
    stick = Stick(STATUS, [0.0, 0.0])
    stick.press("forward", 0.0)
    sent = [stick.read(0.05 * n) for n in range(8)]
    assert [round(request["wheels"][0]) for request in sent[:4]] == [40, 80, 120, 160]
    assert sent[-1] == {"action": "forward"}
    assert stick.read(FIRST_REPEAT_S) is None


def test_stop_has_no_ramp_and_a_held_key_lapses_sooner_than_a_tap():
    stick = Stick(STATUS, [200.0, 200.0])
    stick.press("stop", 0.0)
    assert stick.read(0.0) == {"action": "stop"}
    stick.press("stop", 0.1)
    assert stick.read(0.1 + NEXT_REPEAT_S) is None


def test_the_gamepad_drives_only_while_its_button_is_held():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "gamepad.py"))

    def requests(*events):
        sent, (pad, feed) = [], os.pipe()
        os.write(feed, b"".join(example["EVENT"].pack(0, *event) for event in events))
        os.close(feed)

        class Robot:
            def request(self, cmd, **arguments):
                sent.append((cmd, arguments))

        example["drive"](pad, Robot())
        os.close(pad)
        return sent

    ahead, hold, let_go, praise = (-32767, 2, 1), (1, 1, 4), (0, 1, 4), (1, 1, 0)
    assert requests(ahead, praise) == [("reward", {"value": 1})]
    assert requests(ahead, hold) == [("drive", {"wheels": [200, 200]})]
    let_go_unheard = (0, 0x81, 4)  # as the kernel tells it, once events were dropped
    assert requests(ahead, hold, let_go_unheard) == [("release", {})]
    assert requests(ahead, hold, let_go) == [("release", {})]
    example["drive"].__globals__["QUIET_S"] = 0  # as when the pad has dropped out
    assert requests(ahead, hold) == [("drive", {"wheels": [0, 0]})]
