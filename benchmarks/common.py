"""What the benchmarks share: data sets, peers and tables."""

import argparse
import json
import math
import os
import platform
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import torch

from app.core.cognitive.data.attempts import Attempts, Log
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.logs.responses import ResponseFile

T = TypeVar("T")

PISA_2018 = (550_655, 244)  # learners and exercises
PEERS = Path(__file__).parent / "peers"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of data sets (see docs/benchmarks.md)")
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="the Python that has the peers")
    return parser


def read_log(path: Path) -> Log:
    with path.open("rb") as file:
        found = ResponseFile.read(file, ResponseOptions(), ResponseOptions(), max_bytes=2**30)
    return Log(found.learner_ids, found.exercise_ids, Attempts(found.learner, found.exercise, found.correct))


def split(log: Log, seed: int) -> tuple[Log, Attempts]:
    """80% of the responses, at random, and the rest."""
    held_out = np.random.default_rng(seed).random(len(log.attempts)) < 0.2
    return Log(log.learner_ids, log.exercise_ids, log.attempts.take(~held_out)), log.attempts.take(held_out)


def as_csv(log: Log) -> bytes:
    attempts, sink = log.attempts, pa.BufferOutputStream()
    columns = {
        "learner_id": pa.array(log.learner_ids).take(attempts.learner),
        "exercise_id": pa.array(log.exercise_ids).take(attempts.exercise),
        "correct": attempts.correct.astype(np.int8),
    }
    pyarrow.csv.write_csv(pa.table(columns), sink, pyarrow.csv.WriteOptions(quoting_style="none"))
    return bytes(sink.getvalue())


def run_peer(python: str, script: str, *options: str, **arrays: Any) -> Any:
    """Runs a script of `peers/` on arrays, and gives the JSON that it prints last."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "arrays.npz"), **arrays)
        run = subprocess.run([python, PEERS / script, path, *options], check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(run.stdout.splitlines()[-1])


def _table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield f"| {' | '.join(header)} |\n|{'---|' * len(header)}"
    yield from (f"| {' | '.join(map(str, row))} |" for row in rows)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """As Markdown."""
    return "\n".join(_table_lines(header, rows))


def against(ratio: float, *, least: float = 0, most: float = math.inf) -> str:
    """A ratio that has a target. One that misses it is marked."""
    text = f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.1f}x"
    return text if least <= ratio <= most else f"**{text}, missed**"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time."""
    print()
    for line in _table_lines(header, rows):
        print(line, flush=True)


def print_machine() -> None:
    print(
        f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, torch {torch.__version__}"
    )


def fastest(work: Callable[[], T], repeats: int) -> tuple[float, T]:
    """The least wall time, and the last result."""
    runs = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        runs.append(time.perf_counter() - began)
    return min(runs), result


@contextmanager
def peak_memory(*pids: int) -> Iterator[list[int]]:
    """Gives a list that gets the processes' summed resident size every 20 ms."""
    processes, samples, done = [psutil.Process(pid) for pid in pids], [], threading.Event()

    def watch() -> None:
        while not done.is_set():
            samples.append(sum(process.memory_info().rss for process in processes))
            done.wait(0.02)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def percentiles(seconds: Sequence[float]) -> str:
    """The median and the 99th percentile."""
    return "{:.1f} / {:.1f} ms".format(*np.percentile(seconds, [50, 99]) * 1e3)
