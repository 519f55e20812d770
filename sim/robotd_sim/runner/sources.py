"""A digest of the code and data behind a result, so that no run of edited code is reused."""

import ast
import contextlib
import functools
import hashlib
import inspect
import os
import sys
import sysconfig
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from robotd.learn.jit import source_digest
from robotd_sim.runner.results import Condition

_HERE = Path(__file__).parents[1]
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@functools.cache
def own_digest() -> str:
    """Of robotd's agents, worlds, rooms and runner."""
    rooms = b"".join(path.read_bytes() for path in sorted(_HERE.glob("worlds/rooms/*.toml")))
    return hashlib.sha256(source_digest([_HERE]).encode() + rooms).hexdigest()


def digest(conditions: list[Condition]) -> str:
    """Of robotd, the users' modules and what they import, and the files that the settings name."""
    tables = [table for c in conditions for table in (c.agent_settings, c.world_settings)]
    modules: dict[str, ModuleType] = {}
    for table in tables:
        if ":" in table["kind"] and (module := sys.modules.get(table["kind"].partition(":")[0])):
            _gather(module, modules)
    names = [getattr(modules[name], "__file__", None) or "" for name in sorted(modules)]
    names += sorted({value for table in tables for value in table.values() if type(value) is str})
    whole = hashlib.sha256(own_digest().encode())
    for name in filter(os.path.isfile, names):
        with Path(name).open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def _gather(module: ModuleType, found: dict[str, ModuleType]) -> None:
    """Add `module`, and the loaded modules that it imports, other than installed libraries."""
    found[module.__name__] = module
    for name in _imports(module):
        used = sys.modules.get(name)
        file = getattr(used, "__file__", None)
        ours = name.partition(".")[0] in ("robotd", "robotd_sim")
        if used and file and name not in found and not ours and not file.startswith(_INSTALLED):
            _gather(used, found)


def _imports(module: ModuleType) -> list[str]:
    try:
        tree = ast.parse(inspect.getsource(module))
    except (OSError, TypeError, SyntaxError):  # a notebook's, or one in C
        return []
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), module.__package__)
                names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
