"""The daemon's settings file."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from robotd.agent.task.settings import GivenTask
from robotd.body.signals import Range, SignalName
from robotd.client import DEFAULT_PUB
from robotd.settings import Settings, Table

# In the state folder of a trial's life: the settings that it lived under.
LIFE_SETTINGS = "life.toml"


def _endpoint(endpoint: str) -> str:
    if not endpoint.startswith(("tcp://", "ipc://")) or endpoint.startswith("ipc://@"):
        raise ValueError(f"{endpoint!r} must be tcp://ADDRESS:PORT or ipc://PATH.")
    return endpoint


_Endpoint = Annotated[str, AfterValidator(_endpoint)]
_Path = Annotated[Path, AfterValidator(Path.expanduser)]
_Seed = Annotated[int, Field(ge=0, lt=1 << 64)]


class DaemonSettings(Settings):
    robot: Table | None = None
    world: Table | None = None
    agent: Table = Field(default_factory=dict)
    task: GivenTask | None = None
    signals: dict[SignalName, Range] = Field({}, max_length=128)  # sent by other programs
    seed: _Seed = 0
    world_seed: _Seed | None = None
    agent_seed: _Seed | None = None
    steps: int | None = Field(None, ge=1)
    pace: float = Field(1.0, ge=0)
    state_dir: _Path | None = None
    log_cap_mb: float = Field(1000.0, ge=1, le=1e9)
    tail_s: float = Field(0.5, gt=0)
    pub: _Endpoint = DEFAULT_PUB
    ctl: _Endpoint | None = None
    keys: _Path | None = None
    encrypt_pub: bool = False

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.robot is not None and self.world is not None:
            raise ValueError("there is both a robot and a simulated world. Keep one of them.")
        if self.keys is None and (self.encrypt_pub or (self.ctl or "").startswith("tcp:")):
            raise ValueError(
                "requests over TCP, and encrypt_pub, need CURVE keys.\n"
                "Make them with `robotd keys FOLDER NAME`, and add --set keys=FOLDER."
            )
        return self
