"""Reading one line that a board prints for a serial monitor or a plotter.

It knows nothing of robots and imports only the standard library, so that it serves captures too.
"""

import math
import re
from typing import NamedTuple

MAX_LINE_CHARACTERS = 8000
_LONGEST_NAME = 32

# The Arduino IDE's serial monitor can put this before each line.
_TIME_STAMP = re.compile(r"\d\d:\d\d:\d\d(?:[.:]\d+)? ->")
_AROUND = " \t\r\n,;|()[]{}<>"
_LABEL = r"[^\W\d][\w .()/%°-]{0,47}"
# Arduino prints `ovf` for a number that is too large for it.
_NUMBER = (
    r"0x[0-9a-f]{1,16}"
    r"|[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|(?:nan|inf|ovf)(?![a-z]))"
)
# Any short word is a unit if it touches its number. After a space it could start the next label.
_UNIT = (
    r"[^\W\d]{1,8}|[ ]?(?:%|°[CF]?|[mc]?m(?:/s[2²]?)?|in(?:ch(?:es)?)?|m?[VAW]|[mµu]?s|deg(?:rees)?"
    r"(?:/s)?|rad(?:/s)?|rpm|lux|lx|k?Hz|[hk]?Pa|k?g|dBm?|ppm|[CF])"
)
_VALUE = re.compile(
    rf"(?:[\"']?(?P<label>{_LABEL})[\"']?[:=]\s*)?(?P<number>{_NUMBER})"
    rf"(?:(?P<unit>{_UNIT})(?!\s*[:=]))?(?:\s*[,;|]\s*|\s+|$)",
    re.IGNORECASE,
)
# As in `12,5;80,1`, which could be two numbers or four.
_DECIMAL_COMMA = re.compile(r"[0-9],[0-9]")


class Reading(NamedTuple):
    values: tuple[float, ...]  # NaN for `nan` and `ovf`
    labels: tuple[str, ...]  # one for each value, or none
    units: tuple[str, ...]  # one for each value: "" if it has none


def read_line(line: str) -> Reading | None:
    """The numbers in a line such as `12.5,80,33` or `Range: 305mm, Bump: 0`.

    None for any other line: a banner, a message, or one that was cut or joined in mid-value.
    """
    text, found, at = _bare(line), [], 0
    while at < len(text) <= MAX_LINE_CHARACTERS and (match := _VALUE.match(text, at)):
        found.append(match)
        at = match.end()
    if not found or at < len(text):
        return None
    labels = tuple(match["label"].strip() for match in found if match["label"])
    if len(found) > len(labels) == 1 and found[0]["label"]:  # a heading, as in `Ranges: 12, 80`
        labels = ()
    if labels and len({*labels}) != len(found):
        return None
    if _DECIMAL_COMMA.search(text) and (";" in text or "\t" in text):
        return None
    values = tuple(_value(match["number"].lower()) for match in found)
    return Reading(values, labels, tuple((match["unit"] or "").strip() for match in found))


def read_header(line: str) -> tuple[str, ...]:
    """The names in a line such as `range, light, bump`. None of them, if it is no such line."""
    names = tuple(name.strip() for name in re.split("[,;\t|]", _bare(line)))
    is_header = len({*names}) == len(names) > 1 and all(re.fullmatch(_LABEL, n) for n in names)
    return names if is_header and not read_line(line) else ()


def signal_name(label: str) -> str:
    """`Left (cm)` as `left_cm`."""
    name = re.sub("[^a-z0-9]+", "_", label.lower()).strip("_")
    return (name if name[:1].isalpha() else f"x{name}")[:_LONGEST_NAME]


def _value(number: str) -> float:
    if number.startswith("0x"):
        return float.fromhex(number)
    return math.nan if number.endswith("ovf") else float(number)


def _bare(line: str) -> str:
    """A board that resets puts NULs on the line."""
    text = line.replace("\0", "").lstrip()
    stamp = _TIME_STAMP.match(text)
    return text[stamp.end() if stamp else 0 :].strip(_AROUND)
