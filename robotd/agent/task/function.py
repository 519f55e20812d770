"""A reward that is a user's Python function."""

import ast
import functools
import inspect
import math
import sys
import zlib
from collections.abc import Sequence

from robotd.errors import SettingsError
from robotd.learn.arrays import Floats
from robotd.learn.own import load_from_here


@functools.cache  # the module is imported once, whatever then happens to its file
def checksum(path: str) -> str:
    """Of the code of the function's module, apart from its comments and layout."""
    if not callable(load_from_here(path)):
        raise SettingsError(f"task.reward: {path} is not a function.")
    try:
        source = inspect.getsource(sys.modules[path.partition(":")[0]])
    except OSError, TypeError:
        raise SettingsError(f"task.reward: {path} must be in a Python source file.") from None
    return f"{zlib.crc32(ast.unparse(ast.parse(source)).encode()):08x}"


class RewardFunction:
    """Calls the function at `path`, provided that its module still has the checksum `code`.

    If it has been edited or removed, the `logged` reward is given instead. So a saved agent still
    opens, and replays its log under the reward that it had.
    """

    def __init__(self, path: str, code: str, names: Sequence[str]) -> None:
        self._names, self.logged, self.problem = names, math.nan, ""
        try:
            self._function = load_from_here(path) if checksum(path) == code else None
        except SettingsError:
            self._function = None

    def __call__(self, values: Floats) -> float:
        """NaN if there is a `problem`."""
        if not self._function:
            self.problem = "has been edited since this agent was set up"
            return self.logged
        self.problem = ""
        try:
            return float(self._function(dict(zip(self._names, values.tolist(), strict=True))))
        except (Exception, SystemExit) as error:  # a user's own code
            self.problem = f"raised {type(error).__name__}: {error!s:.120}"
            return math.nan
