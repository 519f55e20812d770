"""Settings: TOML files and KEY=VALUE overrides, checked against pydantic models."""

import difflib
import importlib
import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from robotd.errors import SettingsError, listed

MAX_FILE_BYTES = 1 << 20
_MOST_PROBLEMS_SHOWN = 5

Table = dict[str, Any]


class Settings(BaseModel):
    """Base of every table of settings. An unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        populate_by_name=True,
        defer_build=True,
        validate_default=True,
    )


def read_toml(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise SettingsError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
        return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None


def toml_value(value: object) -> str:
    """On one line. TOML has no None, so a key with that value is left out."""
    if isinstance(value, dict):
        pairs = (
            f"{toml_value(key)}={toml_value(item)}"
            for key, item in value.items()
            if item is not None
        )
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(toml_value, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def override(table: Table, assignments: Iterable[str]) -> None:
    """Apply each `a.b=VALUE` to `table`. VALUE is TOML, or else plain text."""
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SettingsError(f"--set takes KEY=VALUE, not {assignment!r}.")
        *parents, last = key.strip().split(".")
        inner = table
        for parent in parents:
            inner = inner.setdefault(parent, {})
            if not isinstance(inner, dict):
                raise SettingsError(f"--set {key}: {parent} is a value, not a table.")
        try:
            inner[last] = tomllib.loads(f"value = {text}")["value"]
        except ValueError, RecursionError:
            inner[last] = text.strip()


def suggest(word: object, known: Iterable[str], most: int = 60) -> str:
    """A sentence that offers the nearest of `known`, or else lists them."""
    names = list(known)
    nearest = difflib.get_close_matches(str(word).lower(), names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {listed(names, most)}."


def fields_by_key(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """By the key that a file has for each, such as `lambda` for `lam`."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def check[S: "Settings"](model: type[S], table: Mapping[str, Any], where: str = "") -> S:
    """`table` as a `model`. `where` is its dotted place in the file, for messages."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problems = error.errors()[:_MOST_PROBLEMS_SHOWN]
        raise SettingsError("\n".join(_explain(model, where, each) for each in problems)) from None


def check_kind(kinds: Mapping[str, str], table: Mapping[str, Any], where: str) -> Any:
    """`table` as the model that `kinds` gives for its `kind`, importing only that one."""
    kind = table.get("kind")
    if kind is None:
        raise SettingsError(f"{where}.kind is missing. Choose from: {', '.join(kinds)}.")
    if not isinstance(kind, str) or kind not in kinds:
        raise SettingsError(f"{where}.kind: there is no {kind!r}. {suggest(kind, kinds)}")
    return check(load_object(kinds[kind]), table, where)


def load_object(path: str) -> Any:
    """The object named by an import path such as `my_package.my_module:MyClass`."""
    module, _, name = path.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingsError(
            f"cannot load {path}: {error}.\n"
            "Write it as module:name, without .py. The module must be in the current folder, "
            "installed, or on PYTHONPATH."
        ) from None
    except (Exception, SystemExit) as error:  # in a user's own code
        raise SettingsError(f"importing {module} raised {type(error).__name__}: {error}.") from None


def _explain(model: type[BaseModel], where: str, problem: Any) -> str:
    key = ".".join(str(part) for part in (where, *problem["loc"]) if part != "")
    if problem["type"] == "extra_forbidden":
        *parents, last = problem["loc"]
        for parent in parents:
            if field := model.model_fields.get(parent):
                model = _model_in(field.annotation) or model
        return f"unknown setting {key}. {suggest(last, fields_by_key(model))}"
    if problem["type"] == "missing":
        return f"setting {key} is missing."
    if problem["type"] == "value_error":
        return f"bad setting {key or 'file'}: {problem['ctx']['error']}"
    return f"bad setting {key} = {problem['input']!r:.60}: {problem['msg']}."


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
