"""An experiment's folder, as written. Any number of shards may write to one at once."""

import csv
import fcntl
import io
import json
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from robotd.errors import UserError
from robotd.files import csv_text, replacing
from robotd_sim.runner.results import FORMAT, MANIFEST, RUN, SEED_COLUMNS, Results, Runs, join, load

_LOCK = ".lock"
_SAVE_EVERY_S = 1.0
# What must be the same for runs to be added to a folder, and how to say that it is not.
_IDENTITY = {
    "version": "another version of robotd",
    "seed": "another seed",
    "unit": "another budget",
    "edges": "another budget or number of points",
    "conditions": "other agents, worlds or settings",
    "sources": "other code, in robotd or in your classes, or other data in your files",
}
_SCORES = [name for name in RUN.names or () if name not in SEED_COLUMNS]


class Folder:
    def __init__(self, planned: Results, durable: bool = False) -> None:
        """Claim the folder, unless it holds something else. `durable` waits for the disk."""
        self._durable = durable
        self._path = path = planned.folder
        self._unsaved: dict[int, list[Runs]] = {}
        self._saved_at = time.monotonic()
        strangers = (entry for entry in path.glob("*") if not entry.name.startswith("."))
        if (any(strangers) and not (path / MANIFEST).exists()) or path.is_file():
            raise UserError(f"{path} holds other files. Choose a new or empty folder with --out.")
        path.mkdir(parents=True, exist_ok=True)
        with self._locked():
            held = load(path) if (path / MANIFEST).exists() else planned
            for field, what in _IDENTITY.items():
                if getattr(held, field) != getattr(planned, field):
                    raise UserError(
                        f"{path} holds another experiment, with {what}. "
                        "Choose another folder with --out."
                    )
            self.results = planned._replace(runs=max(held.runs, planned.runs))
            conditions = [condition._asdict() for condition in planned.conditions]
            manifest = {"format": FORMAT, **self.results._asdict(), "conditions": conditions}
            del manifest["folder"]
            with replacing(path / MANIFEST, durable) as file:
                file.write(json.dumps(manifest, indent=1).encode())

    def add(self, condition: int, runs: Runs) -> None:
        self._unsaved.setdefault(condition, []).append(runs)
        if len(self._unsaved) > 1 or time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self._save()

    def close(self) -> None:
        """Save what is left, and write runs.csv."""
        self._save()
        with self._locked(), replacing(self._path / "runs.csv", self._durable) as file:
            text = io.TextIOWrapper(file, "utf-8", newline="")
            csv.writer(text, lineterminator="\n").writerows(self._rows())
            text.detach()

    def _save(self) -> None:
        """Write each condition's new runs as a part, or as one file with the rest if complete."""
        for condition in list(self._unsaved):
            new = join(self._unsaved.pop(condition))
            with self._locked():
                held = self.results.scores(condition)[0]["run"]
                complete = len(np.union1d(held, new.table["run"])) >= self.results.runs
                parts = self._path / "data" / f"{condition}.parts"
                path = parts.with_suffix(".npz") if complete else parts / f"{uuid.uuid4()}.npz"
                whole = join([self.results.read(condition), new]) if complete and len(held) else new
                with replacing(path, self._durable) as file:
                    np.savez(file, **whole._asdict())
                if complete:
                    shutil.rmtree(parts, ignore_errors=True)
        self._saved_at = time.monotonic()

    def _rows(self) -> Iterator[Any]:
        conditions = self.results.conditions
        swept = list(dict.fromkeys(key for condition in conditions for key in condition.swept))
        others = list(dict.fromkeys(m for c in conditions for m in c.measures if m != c.measure))
        after = [*_SCORES, *others, "world", "condition", "row"]
        taken = {"agent", *SEED_COLUMNS, *after}
        yield [
            "agent",
            *SEED_COLUMNS,
            *(_text(f"agent.{k}" if k in taken else k) for k in swept),
            *after,
        ]
        row = 0
        for index, condition in enumerate(conditions):
            table, means = self.results.scores(index)
            count, measured = len(table), dict(zip(condition.measures, means.T[0], strict=True))
            yield from zip(
                [_text(condition.agent)] * count,
                *(table[name].tolist() for name in SEED_COLUMNS),
                *([_text(condition.swept.get(key, ""))] * count for key in swept),
                *(table[name].tolist() for name in _SCORES),
                *(measured[m].tolist() if m in measured else [""] * count for m in others),
                [_text(condition.world)] * count,
                [index] * count,
                range(row, row + count),
                strict=True,
            )
            row += count

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with (self._path / _LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _text(value: object) -> str:
    return csv_text(value) if isinstance(value, str) else str(value)
