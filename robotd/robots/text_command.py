"""A text board's command: a template such as "{left} {right}\\n", with expressions for fields."""

import decimal
import math
import re
import string
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robotd.body.description import MAX_SPEED_MM_S, WHEELS, Output
from robotd.body.expression import Expression, evaluate, parse, places_read
from robotd.errors import SettingsError

_FEWEST_STEPS = 10  # that whole numbers must leave of a field's range
_EXACT_DECIMALS = 9  # beyond these, a field's value is floating-point error


class _Field(NamedTuple):
    before: str
    source: str
    expression: Expression
    form: str  # as for `format`. With none, or one that ends in d, it is rounded.
    # Each end of its range, and the nearest number within it that `form` can spell.
    ends: tuple[tuple[float, float], ...] = ()


class Command:
    """Raises SettingsError unless it reads every output, and both wheels or neither."""

    def __init__(self, template: str, outputs: Sequence[Output]) -> None:
        wheels = (Output(side, -MAX_SPEED_MM_S, MAX_SPEED_MM_S, math.inf, 0) for side in WHEELS)
        self._inputs = [*wheels, *outputs]
        names = [each.name for each in self._inputs]
        self._fields, self._end = _split(template, names)
        read = {names[i] for field in self._fields for i in places_read(field.expression)}
        self.drives_wheels = bool(read & {*WHEELS}) or not outputs
        for name in names[0 if self.drives_wheels else len(WHEELS) :]:
            if name not in read:
                raise SettingsError(f"robot.command never sends {name}. Add {{{name}}} to it.")
        self._rests = [each.rest for each in self._inputs]
        self.longest = sum(map(self._try_out, self._fields)) + len(self._end)
        self._fields = [*map(self._with_ends, self._fields)]
        self.rest = self.fill(self._rests)

    def fill(self, values: Sequence[float]) -> bytes:
        """The command for both wheels' speeds and then each output."""
        given = np.array(values, np.float64)
        numbers = [evaluate(field.expression, given) for field in self._fields]
        if not all(map(math.isfinite, numbers)):
            return self.rest
        pairs = zip(self._fields, numbers, strict=True)
        spelled = (f.before + _spell(_keep_within(number, f), f.form) for f, number in pairs)
        return ("".join(spelled) + self._end).encode()

    def _extremes(self) -> list[list[float]]:
        """All at rest, all at either end, and each at either end by itself."""
        lows, highs = ([each[end] for each in self._inputs] for end in (1, 2))
        rests, ends = self._rests, np.array([lows, highs], np.float64).tolist()
        alone = ([*rests[:i], end[i], *rests[i + 1 :]] for end in ends for i in range(len(rests)))
        return [rests, *ends, *alone]

    def _at_extremes(self, field: _Field) -> list[float]:
        return [evaluate(field.expression, np.array(v, np.float64)) for v in self._extremes()]

    def _with_ends(self, field: _Field) -> _Field:
        low, high = (round(end(self._at_extremes(field)), _EXACT_DECIMALS) for end in (min, max))
        lowest = _rounded(low, field.form, decimal.ROUND_CEILING)
        highest = _rounded(high, field.form, decimal.ROUND_FLOOR)
        if lowest > highest and low < high:
            raise SettingsError(
                f"robot.command: {{{field.source}}} runs from {low:g} to {high:g}, and its format "
                "can spell no number in that range. Give it more decimals."
            )
        return field._replace(ends=((low, lowest), (high, highest))) if low < high else field

    def _try_out(self, field: _Field) -> int:
        """Refuse a field that cannot work. Returns the most characters that it takes."""
        numbers = self._at_extremes(field)
        if not all(map(math.isfinite, numbers)):
            raise SettingsError(f"robot.command: {{{field.source}}} is not always a number.")
        try:
            longest = max(len(_spell(number, field.form)) for number in numbers)
        except ValueError:
            raise SettingsError(
                f"robot.command: {field.form!r:.20} is no format of a number. Try d, 03d or .2f."
            ) from None
        if not field.form and 0 < max(numbers) - min(numbers) < _FEWEST_STEPS:
            raise SettingsError(
                f"robot.command: {{{field.source}}} runs only from {min(numbers):g} to "
                f"{max(numbers):g}.\nWrite {{{field.source}:.2f}} for decimals, or "
                f"{{{field.source}:d}} for whole numbers."
            )
        return len(field.before) + longest


def _split(template: str, names: Sequence[str]) -> tuple[list[_Field], str]:
    """The fields, and the text after the last."""
    if "\\n" in template or "\\r" in template:
        raise SettingsError(
            'robot.command has a backslash where a line should end. Put it in "double quotes".'
        )
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError as error:
        raise SettingsError(f"robot.command: {error}. Write a plain brace twice.") from None
    fields, text = [], ""
    for before, source, form, conversion in parts:
        text += before
        if source is None:
            continue
        if conversion or not source.strip():
            raise SettingsError("robot.command: each field is an expression, such as {left}.")
        fields.append(_Field(text, source, parse(source, names, "robot.command"), form or ""))
        text = ""
    if fields and not (text or fields[0].before):
        raise SettingsError("robot.command would run into the next one. End it with \\n.")
    return fields, text


def _rounded(number: float, form: str, rounding: str) -> float:
    """To the precision that `form` spells."""
    if _is_whole(form):
        precision = ".0f"
    else:
        digits = re.search(r"\.\d+", form)
        precision = (digits[0] if digits else ".6") + (form[-1] if form[-1] in "eEfF%" else "g")
    with decimal.localcontext(rounding=rounding):
        text = format(decimal.Decimal(str(number)), precision)
    return float(text.replace("%", "e-2"))


def _keep_within(number: float, field: _Field) -> float:
    """`number`, or the nearest that can be spelled, if rounding would take it out of its range."""
    for end, spellable in field.ends:
        if min(end, spellable) <= round(number, _EXACT_DECIMALS) <= max(end, spellable):
            return spellable
    return number


def _spell(number: float, form: str) -> str:
    if _is_whole(form):
        return format(round(number), form)
    return format(number + 0.0, form)  # the sum turns -0.0 into 0.0


def _is_whole(form: str) -> bool:
    return not form or form[-1] in "dxX"
