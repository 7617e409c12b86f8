"""Pretraining a 2PL beside PyPI's mirt, and the time and memory of a large log's whole path through the service."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import psutil
from sklearn.metrics import roc_auc_score

from app.core.cognitive.attempts import Log
from app.core.cognitive.cohort import Cohort
from app.core.cognitive.scoring import Scorer
from app.core.cognitive.simulation import simulate
from app.core.cognitive.training import pretrain
from benchmarks import common
from tests.support.service import Service, unique

T = TypeVar("T")

PISA_2018 = (550_655, 244)
LARGE = "simulated, PISA 2018's size"


def fastest(work: Callable[[], T], repeats: int) -> tuple[float, T]:
    runs = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        runs.append(time.perf_counter() - began)
    return min(runs), result


def logs(data: Path) -> Iterator[tuple[str, Log]]:
    for name in ("pisa2009_12c", "junyi"):
        yield name, common.read_log(data / name / "responses.csv.gz")
    yield LARGE, simulate(*PISA_2018, 40).log  # 17.6M responses are left to train on


def compare(name: str, log: Log, service: Service, peers: str) -> list[object]:
    (train, test), repeats = common.split(log, 11), 1 if name == LARGE else 3
    arrays = {"shape": (len(log.learner_ids), len(log.exercise_ids))}
    for field in ("learner", "exercise", "correct"):
        arrays |= {field: getattr(train.attempts, field), f"test_{field}": getattr(test, field)}
    peer = common.run_peer(peers, "fit_mirt.py", str(repeats), **arrays)

    def fit_and_score() -> tuple[Cohort, Scorer]:
        cohort = Cohort.of(train)
        model = pretrain(cohort, backbone="irt").model
        model.backbone.infer(cohort.responses)
        return cohort, Scorer(model)

    seconds, (cohort, scorer) = fastest(fit_and_score, repeats)
    auc = roc_auc_score(test.correct, scorer.predict(cohort.responses, test.learner, test.exercise).probability)
    dataset = unique()
    service.call("POST", f"/datasets/{dataset}/responses", content=common.as_csv(train))
    job, _ = fastest(lambda: service.run_job("pretrain", dataset=dataset, model=dataset, backbone="irt"), repeats)
    timings = (f"{ours:.2f} s ({peer['seconds'] / ours:.1f}x)" for ours in (seconds, job))
    return [
        name,
        f"{len(train.attempts):,}",
        f"{peer['seconds']:.2f} s",
        f"{peer['auc']:.4f}",
        *timings,
        f"{auc:.4f}",
        peer["version"],
    ]


def whole_path(service: Service) -> Iterator[list[object]]:
    """Peak memory is the largest sum of the server's and the worker's resident sizes, sampled every 20 ms."""
    body, samples = common.as_csv(simulate(*PISA_2018, 32).log), [0]
    processes, done = [psutil.Process(service.process.pid), service.worker()], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            samples.append(sum(process.memory_info().rss for process in processes))

    steps: dict[str, Callable[[], object]] = {
        f"upload of {len(body) / 1e6:.0f} MB": lambda: service.call("POST", "/datasets/large/responses", content=body),
        "`pipeline` with `irt`": lambda: service.run_job("pipeline", dataset="large", model="large", backbone="irt"),
        "`pipeline` with `auto`": lambda: service.run_job("pipeline", dataset="large", model="large"),
    }
    threading.Thread(target=watch, daemon=True).start()
    for name, step in steps.items():
        samples.clear()
        yield [name, f"{fastest(step, 1)[0]:.1f} s", f"{max(samples) / 1e9:.2f} GB"]
    done.set()


def main() -> None:
    options = common.arguments(__doc__).parse_args()
    common.print_machine()
    with tempfile.TemporaryDirectory() as home, Service(home) as service:
        header = [
            "Log",
            "Responses",
            "mirt",
            "Its AUC",
            "fairdiag's core",
            "`pretrain` job",
            "Its AUC",
            "mirt's version",
        ]
        common.print_table(header, (compare(name, log, service, options.peers) for name, log in logs(options.data)))
    with tempfile.TemporaryDirectory() as home, Service(home) as service:
        common.print_table(["17.6M responses", "Time", "Peak memory"], whole_path(service))


if __name__ == "__main__":
    main()
