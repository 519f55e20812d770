"""Where a Create has answered since it was plugged in, nothing waits for a board to boot."""

import pytest

from robot_rig import opened
from robotd.errors import UserError
from robotd.robots import link, listening
from robotd.robots.port import CREATE, has_label, open_port, set_label
from robotd_sim.emulator import Emulator


def is_known(emulator):
    with open_port(emulator.port, 115200) as port:
        return has_label(port.fileno(), CREATE)


def test_a_create_is_known_from_its_first_answer_until_it_fails_to_give_one(monkeypatch):
    with Emulator() as emulator:
        assert not is_known(emulator)
        with opened(port=emulator.port):
            pass
        assert is_known(emulator)
        emulator.robot.asleep = True
        monkeypatch.setattr(listening, "WAIT_S", 1e6)  # which would time the test out
        assert not listening.listen(emulator.port, 115200).is_text_board
        monkeypatch.setattr(link, "HANDSHAKE_S", 0.3)
        with pytest.raises(UserError, match="no robot answers"), opened(port=emulator.port):
            pass
        assert not is_known(emulator)


def test_a_text_board_on_a_cable_that_a_create_had_is_still_heard(monkeypatch):
    monkeypatch.setattr(listening, "LISTEN_S", 0.5)
    with Emulator("text", "pen") as emulator:
        with open_port(emulator.port, 115200) as port:
            set_label(port.fileno(), CREATE)
        assert listening.listen(emulator.port, 115200).is_text_board
        assert not is_known(emulator)
