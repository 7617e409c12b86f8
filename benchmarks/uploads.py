"""A large CSV upload beside a bare DuckDB read of it, and how other calls fare meanwhile."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from app.core.cognitive.simulation import simulate
from benchmarks import common
from benchmarks.common import PISA_2018, fastest, peak_memory, percentiles
from tests.support.servers import running_postgres
from tests.support.service import Service, unique

EVENT = [{"learner_id": "u001", "exercise_id": "e01", "correct": 1}]


def upload(service: Service, path: Path) -> None:
    with path.open("rb") as file:
        service.call("POST", f"/datasets/{unique()}/responses", content=iter(lambda: file.read(1 << 20), b""))


def measure(service: Service, path: Path) -> tuple[float, int, list[float], list[float]]:
    """Ten times a second during the upload, one diagnosis and one single-event upload are timed."""
    diagnoses, events = [], []
    with peak_memory(service.process.pid) as peak, ThreadPoolExecutor() as pool:
        running = pool.submit(fastest, lambda: upload(service, path), 1)
        while not running.done():
            diagnoses.append(fastest(lambda: service.diagnose("small", learner_id="u001"), 1)[0])
            events.append(fastest(lambda: service.call("POST", "/datasets/small/responses", EVENT), 1)[0])
            time.sleep(0.1)
    return running.result()[0], max(peak), diagnoses, events


def rows(folder: Path, peers: str, postgres_url: str) -> Iterator[list[object]]:
    files = {share: folder / f"{share}.csv" for share in (10, 1)}
    for share, path in files.items():
        path.write_bytes(common.as_csv(simulate(PISA_2018[0] // share, PISA_2018[1], 32).log))
    for store, url in (("SQLite", None), ("PostgreSQL", postgres_url)):
        with tempfile.TemporaryDirectory() as home, Service(home, database_url=url) as service:
            service.run_job(
                "pipeline", dataset=service.upload(simulate(500, 40, 20), "small"), model="small", backbone="irt"
            )
            for share, path in files.items():
                theirs = common.run_peer(peers, "read_duckdb.py", str(path))
                ours, memory, diagnoses, events = measure(service, path)
                times = f"{theirs:.2f} s", f"{ours:.2f} s ({ours / theirs:.1f}x)"
                yield [
                    store,
                    f"{PISA_2018[0] // share * 32:,}",
                    *times,
                    f"{memory / 1e9:.2f} GB",
                    percentiles(diagnoses),
                    percentiles(events),
                ]


def main() -> None:
    options = common.arguments(__doc__).parse_args()
    common.print_machine()
    header = ["Store", "Responses", "DuckDB", "Upload", "Server's peak memory", "`/diagnose`, p50 / p99", "One event"]
    with tempfile.TemporaryDirectory() as folder, running_postgres(durable=True) as postgres:
        common.print_table(header, rows(Path(folder), options.peers, postgres.new_database()))


if __name__ == "__main__":
    main()
