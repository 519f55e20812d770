"""The robots that `--robot` can name."""

from robotd.errors import SettingsError
from robotd.robots.create import Create1, Create2
from robotd.robots.driver import Driver
from robotd.robots.line import Line
lazy from robotd.learn.own import load_from_here
lazy from robotd.settings import suggest

DRIVERS: dict[str, type[Driver]] = {"create2": Create2, "create1": Create1, "line": Line}
TEXT = "text"  # its driver is built from settings


def new_driver(kind: str) -> Driver:
    """A shipped driver, or a user's own by its import path."""
    if kind in DRIVERS:
        return DRIVERS[kind]()
    if ":" not in kind:
        raise SettingsError(
            f"there is no robot {kind!r}. {suggest(kind, [*DRIVERS, TEXT])} "
            "Or name your own driver, as module:Class."
        )
    try:
        driver = load_from_here(kind)()
    except TypeError as error:
        raise SettingsError(f"cannot build {kind} with no arguments: {error}.") from None
    if not isinstance(driver, Driver):
        raise SettingsError(f"{kind} must be a subclass of robotd.robots.driver.Driver.")
    return driver
