"""Pretraining and the whole pipeline beside PyPI's mirt, and what `auto` costs."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from sklearn.metrics import roc_auc_score

from app.core.cognitive.data.attempts import Log
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.pipeline import pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer
from benchmarks import common, jobs, records_data, stores
from benchmarks.common import PISA_2018, against
from tests.support.service import Service, unique

LARGE = 10_000_000  # responses
REPEATS = 3


def section(options: Namespace) -> Iterator[str]:
    yield "## Training"
    yield (
        "A job's time runs from submission to success on SQLite, so it includes the queue, reading the store and "
        "writing the version."
    )
    with stores.service_on("SQLite") as service:
        yield "### Beside mirt"
        yield (
            "Both fit a 2PL to 80% of a log and score every learner, and AUC is on the rest. PyPI's mirt gets the "
            "faster of its two EM modes, and computes no standard errors. The core is fairdiag's pretraining called "
            "in process, and the pipeline adds group inference and fair training to the job. Times are the best of "
            "three, or of one on the largest log. In brackets is how many times as fast as mirt. The job's target is "
            "2x, and 4x from 10 million responses, where the pipeline's is 1x."
        )
        header = ["Log", "Responses", "mirt", "Its AUC", "fairdiag's AUC", "Core", "`pretrain` job", "`pipeline` job"]
        yield common.table(header, (beside_mirt(name, log, service, options.peers) for name, log in logs(options.data)))
        yield "### What `auto` costs"
        yield (
            f"The `pretrain` job with `auto` is to take at most {jobs.AUTO_TARGET}x the time of the job that names "
            "the slowest backbone it tries. Times are the best of two on logs, and of one on records."
        )
        yield common.table(["Data", *jobs.AUTO_HEADER], cost_of_auto(options.data, service))


def logs(data: Path) -> Iterator[tuple[str, Log]]:
    for name in ("pisa2009_12c", "junyi"):
        yield name, common.read_log(data / name / "responses.csv.gz")
    yield "Simulated, PISA 2018's size", simulate(*PISA_2018, 40).log  # 17.6M responses are left to train on


def beside_mirt(name: str, log: Log, service: Service, peers: str) -> list[str]:
    train, test = common.split(log, 11)
    large = len(train.attempts) >= LARGE
    repeats, arrays = 1 if large else REPEATS, {"shape": (len(log.learner_ids), len(log.exercise_ids))}
    for field in ("learner", "exercise", "correct"):
        arrays |= {field: getattr(train.attempts, field), f"test_{field}": getattr(test, field)}
    peer = common.run_peer(peers, "fit_mirt.py", str(repeats), **arrays)

    def fit_and_score() -> tuple[Cohort, ResponseScorer]:
        cohort = Cohort.of(train)
        model = pretrain(cohort, backbone="irt").model
        model.backbone.infer(cohort.responses)
        return cohort, ResponseScorer(model)

    def beside(seconds: float, least: float = 0) -> str:
        return f"{seconds:.2f} s ({against(peer['seconds'] / seconds, least=least)})"

    core, (cohort, scorer) = common.fastest(fit_and_score, repeats)
    auc = roc_auc_score(test.correct, scorer.predict(cohort.responses, test.learner, test.exercise).probability)
    service.call("POST", f"/datasets/{(dataset := unique())}/responses", content=common.as_csv(train))
    job, _ = jobs.pretraining_time(service, dataset, "irt", repeats)
    pipeline, _ = common.fastest(
        lambda: service.run_job("pipeline", dataset=dataset, model=unique(), backbone="irt"), repeats
    )
    figures = f"{len(train.attempts):,}", f"{peer['seconds']:.2f} s", f"{peer['auc']:.4f}", f"{auc:.4f}"
    return [name, *figures, beside(core), beside(job, 4 if large else 2), beside(pipeline, 1 if large else 0)]


def cost_of_auto(data: Path, service: Service) -> Iterator[list[str]]:
    repeats = {"timss2011_aut": 2, "junyi": 2, "assist2009": 2, "law_school": 1}
    for name, count in repeats.items():
        if name in records_data.SOURCES:
            jobs.upload_records(service, name, records_data.read(data, name).records)
        else:
            service.call("POST", f"/datasets/{name}/responses", content=(data / name / "responses.csv.gz").read_bytes())
            service.call("PUT", f"/datasets/{name}/q-matrix", content=(data / name / "q_matrix.csv.gz").read_bytes())
        seconds, model = jobs.pretraining_time(service, name, "auto", count)
        yield [name, *jobs.auto_cells(service, name, model, {"auto": seconds}, count)]
