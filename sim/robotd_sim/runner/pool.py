"""Share an experiment's missing runs among workers, here or on a Dask cluster."""

import copy
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd import __version__
from robotd.errors import SettingsError, UserError
from robotd.learn.agent import Agent
from robotd.settings import Table, override, read_toml
from robotd_sim.runner.experiment import plan
from robotd_sim.runner.folder import Folder
from robotd_sim.runner.play import Job, play
from robotd_sim.runner.results import RUN, SEED_COLUMNS, Results, Runs, load, read_row
from robotd_sim.runner.seeds import AGENT, WORLD, seeds
from robotd_sim.runner.shipped import experiment_path
from robotd_sim.runner.sources import own_digest

_MOST_BATCH_POINTS = 2_000_000
_LOCAL_BATCH_S, _CLUSTER_BATCH_S = 0.2, 1.0  # long enough to dwarf the cost of sending a batch


class _Pool(NamedTuple):
    executor: Executor
    workers: Callable[[], int]
    batch_s: float


def run(
    experiment: str | Path | Table,
    out: str | Path,
    *,
    runs: int | None = None,
    sets: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    shard: tuple[int, int] = (0, 1),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Results:
    """Do the runs that `out` lacks, of a shipped experiment, a file, or a file's table.

    Shard (I, N) does every Nth run, from the Ith. `progress` is told the runs done and to do.
    """
    if isinstance(experiment, dict):
        table, name = copy.deepcopy(experiment), Path(out).name
    else:
        path = experiment_path(experiment)
        table, name = read_toml(path), path.stem
    override(table, sets)
    planned = plan(table if runs is None else table | {"runs": runs}, name, Path(out))
    folder = Folder(planned)
    missing = []
    for index in range(len(planned.conditions)):
        mine = np.arange((shard[0] - index * planned.runs) % shard[1], planned.runs, shard[1])
        missing.append(
            np.setdiff1d(mine, folder.results.scores(index)[0]["run"], assume_unique=True)
        )
    done, total = 0, sum(map(len, missing))
    try:
        with _cluster(scheduler) if scheduler else _processes(workers, total) as pool:
            progress(done, total)
            for index, finished in _share(planned, missing, pool):
                folder.add(index, finished)
                progress(done := done + len(finished.table), total)
    finally:
        folder.close()
    return folder.results


def repeat(folder: str | Path, row: int) -> tuple[Runs, Agent]:
    """Live the run in `row` of runs.csv again, here. The agent is as it was at the end."""
    results, fields = load(folder), read_row(folder, row)
    table = np.zeros(1, RUN)
    for key in SEED_COLUMNS:
        table[key] = int(fields[key])
    condition = results.conditions[int(fields["condition"])]
    return play(Job(condition, results.unit, results.edges, table))


def _share(
    results: Results, missing: list[NDArray[np.intp]], pool: _Pool
) -> Iterator[tuple[int, Runs]]:
    """Yield batches as they finish. Each is sized by the time that the last one took."""
    working: dict[Future[tuple[Runs, float]], int] = {}
    sizes = [1] * len(missing)

    def collect() -> Iterator[tuple[int, Runs]]:
        for future in wait(working, return_when=FIRST_COMPLETED).done:
            index, (runs, took_s) = working.pop(future), future.result()
            fits = min(pool.batch_s / took_s, _MOST_BATCH_POINTS / runs.curves.size)
            sizes[index] = max(int(fits * len(runs.table)), 1)
            yield index, runs

    for index, numbers in enumerate(missing):
        table = seeded(results, index, numbers)
        while len(table):
            # Batches shrink towards the end, so that the workers finish together.
            size = min(sizes[index], len(table) // max(2 * pool.workers() - 1, 1) + 1)
            batch, table = table[:size], table[size:]
            job = Job(results.conditions[index], results.unit, results.edges, batch)
            working[pool.executor.submit(_work, job, own_digest())] = index
            while len(working) > pool.workers():
                yield from collect()
    while working:
        yield from collect()


def seeded(results: Results, index: int, numbers: NDArray[np.intp]) -> NDArray[np.void]:
    """A table of RUN, with the seeds that the runs of those `numbers` have in condition `index`."""
    condition, table = results.conditions[index], np.zeros(len(numbers), RUN)
    table["run"] = numbers
    for stream, name in ((WORLD, "world"), (AGENT, "agent")):
        owner = "" if condition.seeds in ("both", name) else f"{condition.world} {condition.label}"
        table[f"{name}_seed"] = seeds(results.seed, stream, results.runs, owner)[numbers]
    return table


def _work(job: Job, code: str) -> tuple[Runs, float]:
    if code != own_digest():
        raise UserError(
            f"a worker has other code, of robotd {__version__}. Install yours there too."
        )
    start = time.perf_counter()
    try:
        return play(job)[0], time.perf_counter() - start
    except SystemExit as leaving:
        raise UserError(f"your agent or world called sys.exit({leaving.code!r}).") from None


@contextmanager
def _processes(workers: int | None, runs: int) -> Iterator[_Pool]:
    count = max(min(workers or len(os.sched_getaffinity(0)), runs), 1)
    lifeline = os.pipe()
    # Forked workers start with numba loaded, and with the classes that a notebook defined.
    fork = multiprocessing.get_context("fork")
    executor = ProcessPoolExecutor(count, fork, _hold_lifeline, lifeline)
    try:
        yield _Pool(executor, lambda: count, _LOCAL_BATCH_S)
    except BrokenProcessPool:
        raise UserError(
            "a worker died, perhaps for lack of memory. The same command carries on from here."
        ) from None
    finally:
        for end in lifeline:
            os.close(end)
        executor.shutdown()


def _hold_lifeline(read_end: int, write_end: int) -> None:
    """End this worker, even in mid-run, when its parent lets go of the pipe or dies."""

    def wait_for_parent() -> None:
        os.read(read_end, 1)
        os._exit(0)

    os.close(write_end)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=wait_for_parent, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[_Pool]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import get_address_host_port
    except ImportError:
        raise SettingsError("Dask is not installed: pip install 'robotd[cluster]'.") from None
    try:
        # A client given a malformed address hangs as it closes.
        get_address_host_port(address)
        client = Client(address, timeout=10, set_as_default=False)
    except OSError, ValueError:
        raise UserError(
            f"no Dask scheduler answers at {address}. Give the tcp://HOST:PORT that "
            "`dask scheduler` prints."
        ) from None
    with client:
        try:
            executor = client.get_executor(pure=False)
            yield _Pool(executor, lambda: 2 * sum(client.nthreads().values()), _CLUSTER_BATCH_S)
        except KilledWorker:
            raise UserError("a batch of runs keeps killing workers. See their logs.") from None
