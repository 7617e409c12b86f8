"""A job's steps. Each is stored as it ends, together with the job's result, so a second attempt repeats none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from sqlalchemy import Connection, RowMapping

from app.core.cognitive.cohort import Cohort
from app.core.progress import Progress
from app.services import datasets, jobs, logs, pseudo_groups, registry
from app.services.job_requests import (
    REQUESTS,
    FairOptions,
    FairTrain,
    GroupInference,
    GroupOptions,
    Pipeline,
    PretrainOptions,
)
from app.services.registry import Draft, Lineage
from app.services.response_steps import ResponseTrainer
from app.services.trainer import Groups, Trained, Trainer
from app.storage.schema import now
from worker.lease import Lease

LOADING = 0.1  # of a job's progress


class Steps:
    """Runs one claimed job to its end. `check` is called often, and stops the job by raising."""

    def __init__(self, lease: Lease, device: torch.device, check: Callable[[], None]) -> None:
        self.lease, self.job, self.device, self.check = lease, lease.job, device, check
        self.database = lease.database
        self.request = REQUESTS.validate_python(self.job["request"])
        self.result: dict[str, int] = dict(self.job["result"] or {})

    def run(self) -> None:
        request = self.request
        self._progress("loading", 0, 0)(0)
        trainer = self._load()
        if isinstance(request, Pipeline):
            if "base_version" not in self.result:
                self._pretrain(trainer, request, self._progress("pretrain", LOADING, 0.6))
            if "pseudo_groups" not in self.result:
                groups = GroupInference(
                    kind="group-inference", model=request.model, base_version=self.result["base_version"]
                )
                self._infer_groups(trainer, groups, request, self._progress("group-inference", 0.6, 0.7))
            fair = FairTrain(kind="fair-train", model=request.model, pseudo_groups=self.result["pseudo_groups"])
            self._fair_train(trainer, fair, request, self._progress("fair-train", 0.7, 1))
        elif isinstance(request, GroupInference):
            self._infer_groups(trainer, request, request, self._progress(request.kind, LOADING, 1))
        elif isinstance(request, FairTrain):
            self._fair_train(trainer, request, request, self._progress(request.kind, LOADING, 1))
        else:
            self._pretrain(trainer, request, self._progress(request.kind, LOADING, 1))

    def _load(self) -> Trainer:
        snapshot = self.job["dataset_id"], self.job["dataset_sequence"]
        with self.database.read() as connection:
            log, q_pairs = logs.read_log(connection, *snapshot), datasets.q_pairs(connection, *snapshot)
        return ResponseTrainer(Cohort.of(log, q_pairs, self.device))

    def _pretrain(self, trainer: Trainer, options: PretrainOptions, progress: Progress) -> None:
        trained = trainer.pretrain(options, progress)
        lineage = Lineage(dataset=options.dataset, dataset_sequence=self.job["dataset_sequence"], job=self.job["id"])
        with self._storing("pretrain") as connection:
            made = self._add_version(connection, trainer, trained, lineage)
            self.result |= {"base_version": made["version"]} if isinstance(self.request, Pipeline) else made

    def _infer_groups(
        self, trainer: Trainer, target: GroupInference, options: GroupOptions, progress: Progress
    ) -> None:
        _, content = self._base(target)
        groups = trainer.infer_groups(content, options, progress)
        with self._storing("group-inference") as connection:
            base = jobs.find_base(connection, target)  # it may have been deleted since
            self.result["pseudo_groups"] = pseudo_groups.add_matrix(
                connection,
                base,
                job_id=self.job["id"],
                summary=groups.summary,
                ids=groups.ids,
                membership=groups.membership,
            )

    def _fair_train(self, trainer: Trainer, target: FairTrain, options: FairOptions, progress: Progress) -> None:
        base, content = self._base(target)
        with self.database.read() as connection:
            matrix = pseudo_groups.find_matrix(connection, target.pseudo_groups)
            groups = Groups(*pseudo_groups.read_rows(connection, matrix), matrix["summary"])
        trained = trainer.fair_train(content, groups, options, progress)
        trained = Trained(trained.content, base["settings"] | trained.settings, trained.figures)
        parents = {"job": self.job["id"], "base_version": base["version"], "pseudo_groups": matrix["id"]}
        with self._storing("fair-train") as connection:
            self.result |= self._add_version(connection, trainer, trained, Lineage(**base["lineage"] | parents))

    def _base(self, target: GroupInference | FairTrain) -> tuple[RowMapping, bytes]:
        with self.database.read() as connection:
            base = jobs.find_base(connection, target)
            return base, registry.content_of(connection, base)

    def _add_version(
        self, connection: Connection, trainer: Trainer, trained: Trained, lineage: Lineage
    ) -> dict[str, int]:
        fair = lineage.base_version is not None
        draft = Draft(
            trainer.kind, fair, self.job["dataset_id"], lineage, trained.settings, trained.figures, trained.content
        )
        return registry.add_version(connection, self.request.model, draft)

    @contextmanager
    def _storing(self, step: str) -> Iterator[Connection]:
        """One transaction for what a step made and the job's record of it. The last step also ends the job."""
        with self.database.write() as connection:
            yield connection
            last = step in (self.request.kind, "fair-train")
            end = {"status": "succeeded", "progress": 1.0, "finished_at": now()} if last else {}
            self.lease.update(connection, result=self.result, step=step, **end)

    def _progress(self, step: str, start: float, end: float) -> Progress:
        def report(done: float) -> None:
            self.check()
            self.lease.report(step, start + (end - start) * done)

        return report
