"""Settings for the emulator's text boards, taken from the manual."""

import re
import tomllib
from pathlib import Path

_PAGE = (Path(__file__).parents[2] / "docs" / "boards.md").read_text()
_RANGERS_FILE, ARM_FILE = re.findall(r"```toml.*?\n(.*?)```", _PAGE, re.DOTALL)
RANGERS, ARM = (
    {key: value for key, value in tomllib.loads(text)["robot"].items() if key != "port"}
    for text in (_RANGERS_FILE, ARM_FILE)
)
