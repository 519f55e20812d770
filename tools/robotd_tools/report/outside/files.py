"""A file, or a folder of them, as one table of text."""

import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from robotd.errors import UserError, listed
from robotd_sim.tables import TextTable
from robotd_tools.report.outside.cells import read_numbers
from robotd_tools.report.outside.columns import (
    Choices,
    RunName,
    known_as,
    likely_scores,
    numbers_are_runs,
    run_columns,
)
from robotd_tools.report.study import grouped

MAX_BYTES = 64 << 20
MAX_FILES = 10_000
FILE = "file"  # the column that a folder's table gains, beside path1, path2, ...
_HEAD_BYTES = 4096
_MOST_OUT_OF_STEP = 0.01  # the share of workers' episodes that may be logged out of order
_MONITOR = re.compile(r"[-_.]?monitor$", re.IGNORECASE)
_TENSORBOARD = re.compile(r"run[-_](.+)-tag-(.+)")  # the name of a chart's download
_AFTER_NUMBER = re.compile(r"(?<=[-_ ])\d+([-_.]\D+)$")  # as in ppo_1_progress
_GYM_ID = re.compile(r"[A-Z][a-z][A-Za-z0-9]*-v\d+")
_MONITOR_COLUMNS = {"r": "return", "l": "length", "t": "time"}


class Source(NamedTuple):
    frame: Any
    files: list[str]
    sha256: str
    monitors: bool  # whether each row is an episode, from Stable-Baselines3
    said: list[str]  # how it was read
    separator: str


class _Monitor(NamedTuple):
    start: float
    world: str


class _File(NamedTuple):
    path: Path  # within the folder
    frame: Any
    header: _Monitor | None
    separator: str

    @property
    def name(self) -> str:
        download = _TENSORBOARD.fullmatch(self.path.stem)
        return download[1] if download else _MONITOR.sub("", self.path.stem)


def read_source(source: Path, choices: Choices) -> Source:
    paths = _paths(source) if source.is_dir() else [source]
    if sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise UserError(f"it is over the limit of {MAX_BYTES >> 20} MiB for tables of scores.")
    root = source if source.is_dir() else source.parent
    files = [_read(path, root, choices) for path in paths]
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes())
    names = [str(file.path) for file in files]
    said = []
    if len(files) > 1 and (empty := [file.path for file in files if file.frame.empty]):
        said.append(f"Left out, as they have no rows: {listed(empty, 5)}.")
    if not (files := [file for file in files if len(file.frame)]):
        raise UserError("there is a header but no runs.")
    monitors = files[0].header is not None
    if len({file.header is None for file in files}) > 1:
        raise UserError("some of its tables are monitors, and some are not. Separate them.")
    if monitors:
        count, files = len(files), [*_runs(files, choices)]
        if len(files) < count:
            said.append(
                "Numbered monitors in one folder are taken as the workers of one run "
                f"(--run {FILE} separates them)."
            )
    frame = _joined(files, choices, said) if source.is_dir() else files[0].frame
    return Source(frame, names, digest.hexdigest(), monitors, said, files[0].separator)


def _paths(folder: Path) -> list[Path]:
    found = (
        path
        for path in folder.rglob("*.[cCtT][sS][vV]")
        if not (path.parent / "captions.txt").exists()  # an earlier report's figures
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    paths = sorted(itertools.islice(found, MAX_FILES + 1))
    if not paths:
        raise UserError("it holds no experiment, no log and no CSV file. `robotd sim` makes one.")
    if len(paths) > MAX_FILES:
        raise UserError(f"it is over the limit of {MAX_FILES:,} tables.")
    return [path for path in paths if _MONITOR.search(path.stem)] or paths


def _read(path: Path, root: Path, choices: Choices) -> _File:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(_HEAD_BYTES)
    if re.match(r"\s*(\{|\[\s*[\[{])", head):
        raise UserError(f"{path.name} is JSON. Save it as CSV, with a row for each run or step.")
    table = TextTable(path)
    if table.names == [str(place + 1) for place in range(len(table.names))] and not choices.measure:
        raise UserError(
            f"{path.name} has no header of {len(table.names)} names. Add one, and check that no "
            "number has a comma that splits it.\nOr name columns by place, as in --measure 3."
        )
    seen: Counter[str] = Counter()
    names = []
    for name in _short_names(table.names):
        seen[name] += 1
        names.append(f"{name} ({seen[name]})" if seen[name] > 1 else name)
    frame = table.text().set_axis(names, axis=1)
    if (download := _TENSORBOARD.fullmatch(path.stem)) and not known_as("metric", names):
        frame["tag"] = download[2]
    own = {
        name: _MONITOR_COLUMNS[name.lower()] for name in names if name.lower() in _MONITOR_COLUMNS
    }
    if not {"return", "length"} <= {*own.values()} or likely_scores(names):
        return _File(path.relative_to(root), frame, None, table.separator)
    frame, columns = frame.rename(columns=own), [*own.values()]
    if len(frame) and frame[columns[-1]].iloc[-1] == "":  # a line that is still being written
        frame = frame[:-1]
    values = read_numbers(frame, columns, choices.decimal, table.separator)
    frame = frame.assign(**dict(zip(columns, values, strict=True)))
    if not frame["length"].between(1, np.inf, inclusive="left").all():
        raise UserError(f"{path.name} has an episode whose length, l, is not 1 or more.")
    # The first line is JSON, but a spreadsheet splits it into cells and doubles its quotes.
    start = re.search(r't_start"+: *(\d+\.?\d*)', head)
    world = re.search(r'env_id"+: *"+([^"\n]+)', head)
    header = _Monitor(
        float(start[1]) if start else 0.0, world[1] if world and world[1] != "None" else ""
    )
    return _File(path.relative_to(root), frame, header, table.separator)


def _short_names(names: list[str]) -> list[str]:
    """Columns that each tell of one run at length, as Tianshou's do, keep just its number."""
    runs = {name: RunName.of(name) for name in run_columns(names)}
    stems, numbers = {run.stem for run in runs.values()}, {run.number for run in runs.values()}
    if len(stems) == len(numbers) == len(runs):
        return [
            f"{runs[name].word}_{runs[name].number}" if name in runs else name for name in names
        ]
    return names


def _runs(files: list[_File], choices: Choices) -> Iterator[_File]:
    """Monitors with their steps and their world, and each run's workers as one."""
    folders = grouped(files, lambda file: file.path.parent)
    counted = numbers_are_runs(RunName.of(str(folder)) for folder in folders)
    for folder, siblings in folders.items():
        if not choices.run and all(file.name.isdigit() for file in siblings):
            timed = [*map(_timed, siblings)]
            whole = pd.concat(timed).sort_values("clock", kind="stable")
            starts = {file.header for file in siblings}
            # Workers step together, so in order of time their step counts never go back.
            out_of_step = (whole["own_steps"].diff() < -1).mean()
            together = len(starts) > 1 and out_of_step < _MOST_OUT_OF_STEP
            begun = max(header.start for header in starts if header)
            at_once = begun <= min(each["clock"].max() for each in timed)
            if together or (at_once and counted and RunName.of(folder.name).number):
                frame = whole.drop(columns=["clock", "own_steps"])
                siblings = [siblings[0]._replace(path=folder / "monitor.csv", frame=frame)]
        for file in siblings:
            # Someone may have joined monitors, with columns to tell them apart.
            texts = [cells for name, cells in file.frame.items() if _tells_runs(name, choices)]
            lengths = file.frame["length"]
            frame = file.frame.assign(steps=(lengths.groupby(texts) if texts else lengths).cumsum())
            if file.header and file.header.world:
                frame["env_id"] = file.header.world
            yield file._replace(frame=frame)


def _tells_runs(name: str, choices: Choices) -> bool:
    chosen = (*choices.agent, *choices.world, *choices.setting, choices.run or "")
    usual = any(known_as(role, [name]) for role in ("agent", "run", "world", "name"))
    return usual or name.casefold() in map(str.casefold, chosen)


def _timed(file: _File) -> Any:
    start = file.header.start if file.header else 0
    return file.frame.assign(
        clock=file.frame.get("time", np.arange(len(file.frame))) + start,
        own_steps=file.frame["length"].cumsum(),
    )


def _joined(files: list[_File], choices: Choices, said: list[str]) -> Any:
    """One table, in which each file's path gives what its columns do not: its agent and run."""
    frame = pd.concat([file.frame for file in files], ignore_index=True)
    if not set.intersection(*({*file.frame} for file in files)):
        raise UserError(f"its tables ({listed((f.path for f in files), 4)}) share no column.")
    text = frame.select_dtypes(exclude="number").columns
    frame[text] = frame[text].fillna("")
    has_runs = bool(choices.run or known_as("run", frame) or run_columns(frame))
    paths = _path_parts(files)
    runs = [None if has_runs else _run_part(parts) for parts in paths]
    numbered = [
        RunName.of(parts[at])._replace(stem="/".join([*parts[:at], RunName.of(parts[at]).stem]))
        for parts, at in zip(paths, runs, strict=True)
        if at is not None
    ]
    if not numbers_are_runs(numbered):
        part = f"path{max(at or 0 for at in runs) + 1}"
        said.append(
            f"The numbers in {part} do not count 1, 2, 3, so they are taken as settings. "
            f"If they are seeds, add --run {part}."
        )
        runs = [
            at if at is not None and RunName.of(parts[at]).word else None
            for parts, at in zip(paths, runs, strict=True)
        ]
    places = pd.DataFrame(
        _place(*each, has_runs, bool(choices.world))
        for each in zip(files, paths, runs, strict=True)
    ).fillna("")
    chosen = {name.partition("=")[0].casefold() for name in (*choices.columns(), *choices.only)}
    if choices.world or known_as("world", frame):
        places = places.drop(columns="env_id", errors="ignore")
    parts = [name for name in places if name.startswith("path") and name not in chosen]
    if not (choices.agent or known_as("agent", frame)):
        varying = [name for name in parts if places[name].nunique() > 1]
        if varying[1:] and not (choices.world or known_as("world", [*frame, *places])):
            shown = "; ".join(f"{name} is {listed(places[name].unique(), 3)}" for name in varying)
            raise UserError(
                f"its paths differ in several parts: {shown}.\n"
                "Say which is which with --agent, --world and --run, or keep one value with --only."
            )
        named = varying or [name for name in parts if places[name].iloc[0]][:1]
        if named:
            places["agent"] = ["/".join(filter(None, row)) for row in places[named].to_numpy()]
            said.append("Agents are named by their files' paths.")
        places = places.drop(columns=parts)
    rows = np.repeat(np.arange(len(files)), [len(file.frame) for file in files])
    for name in places.columns.difference(frame.columns):
        frame[name] = places[name].take(rows).to_numpy()
    return frame


def _path_parts(files: list[_File]) -> list[list[str]]:
    """Each file's folders and name, without words that follow a number in every name."""
    endings = {found[1] if (found := _AFTER_NUMBER.search(file.name)) else "" for file in files}
    ending = endings.pop() if len(endings) == 1 else ""
    return [[*file.path.parent.parts, file.name.removesuffix(ending)] for file in files]


def _run_part(parts: list[str]) -> int | None:
    """The last that is named as a run, as seed3 is, or else the last that ends in a number."""
    names = [RunName.of(part) for part in parts]
    numbered = [(bool(name.word), at) for at, name in enumerate(names) if name.number]
    return max(numbered)[1] if numbered else None


def _place(
    file: _File, parts: list[str], run_at: int | None, has_runs: bool, has_world: bool
) -> dict[str, str]:
    """A file's path in parts, without its world's name, and with its run's number set apart."""
    place = {FILE: str(file.path)} | ({} if has_runs else {"run": "1"})
    if run_at is not None:
        run = RunName.of(parts[run_at])
        parts = [*parts[:run_at], *(RunName.of(part).stem for part in parts[run_at:])]
        place["run"] = run.number
        if run.word == "seed":
            place["seed"] = run.number
    world = file.header.world if file.header else ""
    if not (world or has_world) and (found := _GYM_ID.search("/".join(parts))):
        world = place["env_id"] = found[0]
    parts = [part.replace(world, "").strip("-_. ") for part in parts]
    return place | {f"path{at}": part for at, part in enumerate(parts, 1)}
