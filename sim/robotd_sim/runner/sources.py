"""A digest of the code and data behind a result, so that no run of edited code is reused."""

import ast
import contextlib
import functools
import hashlib
import os
import sysconfig
from collections.abc import Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path

from robotd.learn.jit import source_digest
from robotd.settings import Table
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
    files: dict[str, str] = {}
    for table in tables:
        for path in _import_paths(table):
            _gather(path.partition(":")[0], files, named=True)
    names = [files[module] for module in sorted(files)]
    names += sorted({value for table in tables for value in table.values() if type(value) is str})
    whole = hashlib.sha256(own_digest().encode())
    for name in filter(os.path.isfile, names):
        with Path(name).open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def _import_paths(table: Table) -> Iterator[str]:
    """Of a user's classes and reward function, which may be parts of the robot agent."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _import_paths(value)
        elif key in ("kind", "reward") and ":" in str(value) and not str(value).startswith("gym:"):
            yield str(value).strip()


def _gather(module: str, files: dict[str, str], named: bool = False) -> None:
    """Add the file of `module`, and of all that it imports, other than installed libraries."""
    if module in files or module.partition(".")[0] in ("robotd", "robotd_sim"):
        return
    if (top := module.partition(".")[0]) != module and not named and top not in files:
        return  # finding it would import the library that it is in
    try:
        found = find_spec(module)
        if found and found.origin and (named or not found.origin.startswith(_INSTALLED)):
            tree = ast.parse(Path(found.origin).read_bytes())
            files[module] = found.origin
            for name in _imports(tree, found.parent):
                for end in range(name.count(".") + 1):
                    _gather(".".join(name.split(".")[: end + 1]), files)
    except ImportError, ValueError, OSError, SyntaxError:  # a name in a module, or no Python file
        pass


def _imports(tree: ast.AST, package: str | None) -> list[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
