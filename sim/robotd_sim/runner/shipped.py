"""The experiments that come with robotd."""

import tomllib
from pathlib import Path

from robotd.errors import SettingsError

SHIPPED = Path(__file__).parents[1] / "experiments"


def shipped() -> dict[str, str]:
    """Each one's description, by name."""
    paths = sorted(SHIPPED.glob("*.toml"), key=lambda path: path.stem)
    return {path.stem: tomllib.loads(path.read_text("utf-8"))["description"] for path in paths}


def experiment_path(source: str | Path) -> Path:
    """`source` if that is a file, or else the shipped experiment of that name."""
    if Path(source).exists() and not Path(source).is_dir():
        return Path(source)
    if str(source) not in (names := shipped()):
        raise SettingsError(f"{source} is neither a file nor one of: {', '.join(names)}.")
    return SHIPPED / f"{source}.toml"
