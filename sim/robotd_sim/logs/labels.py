"""The labelled numbers in one line of a capture.

A live board must print lines that `read_line` takes whole. A capture cannot be printed again, so
a looser line is cut at its labels, and `read_line` reads each piece.
"""

import re

from robotd.robots.text_line import MAX_LINE_CHARACTERS, Reading, read_line

_AROUND = " \t\n,;|'([{<"
_SWITCH = re.compile(r"(?<=[:=]) *(?:(true|on|high|yes)|false|off|low|no)\b", re.IGNORECASE)
_NUMBERS = re.compile(r"(?:[\s,;|(\[]*(?:[-+]?\.?\d[^\s,;|]*|-?(?:nan|inf|ovf)\b))*", re.IGNORECASE)
_BREAK = re.compile(r"[,;|\t]|  |(?<=!) ")
_LATER_NUMBER = re.compile(r"(?<![\w^.-])([-+]?\d+(?:\.\d+)?)")
# Without colons, as in `range 305 bump 0` or `Range is 305 mm`.
_BEFORE_NUMBER = re.compile(r"(?<=[^\W\d])(?: is)? +(?=[-+]?\.?\d)")


def read_labelled(line: str) -> Reading | None:
    """None if the line is a comment, has no labelled number, or has a label twice."""
    if line.startswith("#") or len(line := line.replace('"', "")) > MAX_LINE_CHARACTERS:
        return None
    if ":" not in line and "=" not in line:
        if not line[:1].isalpha() or "," in line.replace(", ", ""):
            return None
        line = _BEFORE_NUMBER.sub(":", line)
    if (reading := read_line(line)) and reading.labels:
        return reading
    return _read_loosely(_SWITCH.sub(lambda word: "1" if word[1] else "0", line))


def _read_loosely(line: str) -> Reading | None:
    first, *pieces = re.split("[:=]", line)
    if not pieces:
        return None
    if first.lstrip()[:1].isdecimal():  # as in `1200 range:305`
        first, pieces = "time", [first, *pieces]
    last_unit = _split(pieces[-1])[1]
    label, heading = first.rpartition("! ")[2].strip(_AROUND), ""
    found: list[tuple[str, float, str]] = []
    for place, piece in enumerate(pieces, 1):
        numbers, rest = _split(piece)
        unit, following = rest, ""
        if place < len(pieces):
            *before, following = _BREAK.split(rest)
            unit = " ".join(before)
            if last_unit and following.startswith(f"{last_unit} "):
                unit, following = last_unit, following.removeprefix(last_unit)
        if numbers:
            if not label[:1].isalpha() or not (reading := read_line(numbers)):
                return None
            # More numbers may follow, as in `300 cm / 118.1 in`.
            unit, *later = (text.strip(_AROUND + ")]}>/") for text in _LATER_NUMBER.split(unit))
            units = [*reading.units[:-1], reading.units[-1] or unit]
            names = _names(heading + label, len(units))
            found += zip(names, reading.values, units, strict=True)
            for at, (number, unit) in enumerate(zip(later[::2], later[1::2], strict=True), 1):
                found.append((f"{heading}{label}.{len(names) + at}", float(number), unit))
        elif not unit and " " in following.strip():  # as in `state: forward bump: 0`
            following = following.split(maxsplit=1)[1]
        elif not unit:  # as in `gyro: x=1 y=2`
            heading = f"{label}."
        label = following.strip(_AROUND)
    if not found or len({name for name, _, _ in found}) < len(found):
        return None
    labels, values, all_units = zip(*found, strict=True)
    return Reading(values, labels, all_units)


def _split(piece: str) -> tuple[str, str]:
    """The numbers that a piece starts with, and the rest."""
    numbers = _NUMBERS.match(piece)
    end = numbers.end() if numbers else 0
    return piece[:end], piece[end:].strip(_AROUND)


def _names(label: str, count: int) -> list[str]:
    """For `gyro x,y: 1, 2`, gyro x and gyro y. For `gyro: 1, 2`, gyro.1 and gyro.2."""
    if count == 1:
        return [label]
    first, *others = re.split(" *[,/] *", label)
    if len(others) == count - 1:
        return [first, *(stem(first) + other for other in others)]
    return [f"{label}.{place}" for place in range(1, count + 1)]


def stem(label: str) -> str:
    """All but the last word of `gyro x`, with its space."""
    return label[: label.rfind(" ") + 1]
