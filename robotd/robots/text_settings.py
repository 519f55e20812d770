"""The settings that describe a text board."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from robotd.body.description import WHEELS, Output
from robotd.body.signals import Range, SignalName
from robotd.settings import Settings

IGNORE = "ignore"


def _explain_column(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    try:
        return check(value)
    except ValueError:
        raise ValueError(f'give [low, high], with low under high, or "{IGNORE}".') from None


_Column = Annotated[Range | Literal["ignore"], WrapValidator(_explain_column)]


class OutputSettings(Settings):
    """No default could be safe for every motor, so each of these must be given."""

    range: Range
    rate_per_s: float = Field(gt=0)
    rest: float

    @model_validator(mode="after")
    def _rests_in_range(self) -> Self:
        if not self.range[0] <= self.rest <= self.range[1]:
            raise ValueError("rest must be within the range.")
        return self


class CommandSettings(Settings):
    """All that it takes to stop a text board."""

    command: str | None = Field(None, max_length=500)
    outputs: dict[SignalName, OutputSettings] = Field({}, max_length=16)

    @model_validator(mode="after")
    def _spare_the_wheels(self) -> Self:
        if self.outputs.keys() & {*WHEELS}:
            raise ValueError("left and right are the wheels. Give each output another name.")
        return self

    def other_outputs(self) -> tuple[Output, ...]:
        return tuple(Output(n, *o.range, o.rate_per_s, o.rest) for n, o in self.outputs.items())


class TextSettings(CommandSettings):
    columns: dict[SignalName, _Column] = Field({}, max_length=1000)
    bump_left: str | None = None
    bump_right: str | None = None
