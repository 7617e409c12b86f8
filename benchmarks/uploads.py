"""A large upload beside a bare DuckDB read of it, and how diagnoses fare during one while a job trains."""

import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from app.core.cognitive.data.simulation import simulate
from benchmarks import calls, common, load, stores
from benchmarks.common import PISA_2018, against, fastest, peak_memory
from tests.support.service import ADMIN_KEY, Service, unique

PAUSE = 0.005


def start_upload(service: Service, path: Path, dataset: str) -> subprocess.Popen[bytes]:
    """By a client that gives way, as one on another machine takes nothing from the server's."""
    request = ["-H", f"Authorization: Bearer {ADMIN_KEY}", "-X", "POST", f"{service.url}/datasets/{dataset}/responses"]
    command = ["nice", "-n", "19", "curl", "--fail", "-sS", "--noproxy", "*", "-T", path, *request]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def upload(service: Service, path: Path, dataset: str) -> tuple[float, int]:
    """Its time, and the peak memory of the server and its helpers, but for the worker."""
    server = psutil.Process(service.process.pid)
    with peak_memory(server.pid, *(one.pid for one in server.children() if one != service.worker())) as peak:
        seconds, status = fastest(lambda: start_upload(service, path, dataset).wait(), 1)
    assert status == 0
    return seconds, max(peak)


def while_busy(service: Service, path: Path, probe: Callable[[Callable[[], bool]], list[float]]) -> list[float]:
    """Jobs on the dataset `large` follow one another for as long as the upload lasts."""
    request = {"kind": "pipeline", "dataset": "large", "backbone": "irt"}
    jobs = [service.call("POST", "/jobs", request | {"model": unique()}) for _ in range(4)]
    sending = start_upload(service, path, unique())
    seconds = probe(lambda: sending.poll() is not None)
    ended = [service.call("POST", f"/jobs/{job['id']}/cancel")["status"] for job in reversed(jobs)]
    assert (sending.returncode, ended[0]) == (0, "cancelled")
    return seconds


def latencies(service: Service, store: str, path: Path) -> Iterator[list[object]]:
    cohort = simulate(5000, 244, 30, concepts=9, concept_spread=0.7)
    stores.upload(service, "m", cohort)
    service.run_job("pipeline", dataset="m", model="m")
    key = stores.key_for(service, "diagnose", "sessions")
    kinds = {
        "`/diagnose`, inline": calls.one_by_one("/diagnose", "m", calls.with_responses(cohort, 200)),
        "`/diagnose` by id": calls.one_by_one("/diagnose", "m", calls.with_ids(cohort, 200)),
        "Session step": calls.sittings("m"),
    }
    for name, kind in kinds.items():
        probe = partial(load.run, service.port, key, kind, connections=1, pause=PAUSE)
        probe(load.after(1))
        idle, busy = probe(load.after(6)), while_busy(service, path, probe)
        ratio = against(np.percentile(busy, 99) / np.percentile(idle, 99), most=5 if "diagnose" in name else np.inf)
        yield [store, name, *map(common.percentiles, (idle, busy)), f"{max(busy) * 1e3:.0f} ms", ratio]


def section(options: Namespace) -> Iterator[str]:
    uploads, waits = [], []
    with tempfile.TemporaryDirectory() as folder:
        files = {learners: Path(folder, f"{learners}.csv") for learners in (PISA_2018[0] // 10, PISA_2018[0])}
        for learners, path in files.items():
            path.write_bytes(common.as_csv(simulate(learners, PISA_2018[1], 32).log))
        for store in stores.STORES:
            with stores.service_on(store) as service:
                start_upload(service, next(iter(files.values())), unique()).wait()  # starts the process for uploads
                for (learners, path), dataset in zip(files.items(), ("small", "large"), strict=True):
                    theirs = common.run_peer(options.peers, "read_duckdb.py", str(path))
                    ours, memory = upload(service, path, dataset)
                    times = f"{theirs:.2f} s", f"{ours:.2f} s", f"{ours / theirs:.1f}x as long"
                    uploads.append([store, f"{learners * 32:,}", *times, f"{memory / 1e9:.2f} GB"])
                waits += latencies(service, store, path)
    yield "## Large uploads"
    yield "DuckDB only reads the CSV into a table, and wins. The upload also sends, checks, packs and stores it."
    yield common.table(["Store", "Responses", "DuckDB", "Upload", "Ratio", "Server's peak memory"], uploads)
    yield (
        f"One client calls with {PAUSE * 1e3:.0f} ms between calls: on an idle service, and then while the "
        "larger file is uploaded and pipelines train on as much. The target for `/diagnose` is a p99 within five times "
        "the idle one. A session's step has none: it writes, and so waits for the disk and for SQLite's one lock."
    )
    yield common.table(["Store", "Call", "Idle, p50 / p99", "Busy, p50 / p99", "Longest", "Busy p99 / idle"], waits)
