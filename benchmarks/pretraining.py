"""Pretraining a 2PL beside PyPI's mirt, and the time and memory of a large log's whole path through the service."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sklearn.metrics import roc_auc_score

from app.core.cognitive.attempts import Log
from app.core.cognitive.cohort import Cohort
from app.core.cognitive.scoring import Scorer
from app.core.cognitive.simulation import simulate
from app.core.cognitive.training import pretrain
from benchmarks import common
from benchmarks.common import PISA_2018, fastest, peak_memory
from tests.support.service import Service, unique

LARGE = "simulated, PISA 2018's size"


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
    job, _ = fastest(lambda: service.run_job("pretrain", dataset=dataset, model=unique(), backbone="irt"), repeats)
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
    service.call("POST", "/datasets/large/responses", content=common.as_csv(simulate(*PISA_2018, 32).log))
    service.kill()
    service.start()  # so that the upload's memory is not counted
    service.await_worker()
    for backbone in ("irt", "auto"):
        with peak_memory(service.process.pid, service.worker().pid) as peak:
            seconds, _ = fastest(
                partial(service.run_job, "pipeline", dataset="large", model=backbone, backbone=backbone), 1
            )
        yield [f"`{backbone}`", f"{seconds:.1f} s", f"{max(peak) / 1e9:.2f} GB"]


def main() -> None:
    options = common.arguments(__doc__).parse_args()
    common.print_machine()
    with tempfile.TemporaryDirectory() as home, Service(home) as service:
        service.await_worker()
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
        common.print_table(
            ["`pipeline` on 17.6M responses", "Time", "Peak memory of server and worker"], whole_path(service)
        )


if __name__ == "__main__":
    main()
