"""The `[robot]` table."""

from typing import Self

from pydantic import Field, model_validator

from robotd.body.signals import BodySettings
from robotd.errors import SettingsError
from robotd.robots.driver import Driver
from robotd.robots.kinds import TEXT, new_driver
from robotd.robots.supervisor import BatterySettings
from robotd.robots.text import Text
from robotd.robots.text_settings import TextSettings

_BITS_PER_BYTE = 10  # with its start and stop bits


class SerialSettings(BodySettings, BatterySettings, TextSettings):
    """Without `baud`, the robot's usual one is used."""

    kind: str = "create2"
    port: str | None = None
    baud: int | None = Field(None, ge=300, le=4_000_000)
    detect_slip: bool = True

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        for key in TextSettings.model_fields:
            if self.kind != TEXT and getattr(self, key):
                raise ValueError(f'{key} describes a text board. Add kind = "{TEXT}".')
        return self

    def driver(self) -> Driver:
        driver = self._text_driver() if self.kind == TEXT else new_driver(self.kind)
        driver.frame_hz = self.frame_hz or driver.frame_hz
        return driver

    def _text_driver(self) -> Text:
        driver = Text(self, self.frame_hz)
        if self.actions and not driver.has_wheels:
            raise SettingsError("robot.actions are speeds of wheels, and this robot has none.")
        # An output that is on its way is sent on every frame, and commands must not queue up.
        needed = driver.command.longest * _BITS_PER_BYTE * driver.frame_hz
        if self.outputs and needed > (self.baud or driver.baud):
            raise SettingsError(
                f"a command on each frame needs {needed:.0f} baud. Raise the baud, here and in "
                "the sketch, or have the board print fewer lines."
            )
        return driver
