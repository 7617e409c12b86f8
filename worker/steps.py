"""A job's steps. Each is stored as it ends, together with the job's result, so a second attempt repeats none."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from sqlalchemy import Connection, RowMapping

from app.clock import now
from app.core.progress import Progress
from app.services.datasets import catalogue
from app.services.kinds import TRAINERS
from app.services.registry import models
from app.services.registry.models import Draft, Lineage
from app.services.training import jobs, pseudo_groups
from app.services.training.requests import (
    REQUESTS,
    FairOptions,
    FairTrain,
    GroupInference,
    GroupOptions,
    Pipeline,
    Pretrain,
)
from app.services.training.trainer import Groups, Trainer
from worker.lease import Lease

LOADING = 0.1  # of a job's progress


class Steps:
    """Runs one claimed job to its end. `check` is called often, and stops the job by raising."""

    def __init__(self, lease: Lease, device: torch.device, check: Callable[[], None]) -> None:
        self.lease, self.job, self.database, self.check = lease, lease.job, lease.database, check
        self.request = REQUESTS.validate_python(self.job["request"])
        self.result: dict[str, int] = dict(self.job["result"] or {})
        self._progress("loading", 0, 0)(0)
        self.trainer = self._load(device)

    def run(self) -> None:
        request, result = self.request, self.result
        if isinstance(request, Pipeline):
            if "base_version" not in result:
                self._pretrain(request, self._progress("pretrain", LOADING, 0.6))
            if "pseudo_groups" not in result:
                groups = GroupInference(
                    kind="group-inference", model=request.model, base_version=result["base_version"]
                )
                self._infer_groups(groups, request, self._progress("group-inference", 0.6, 0.7))
            fair = FairTrain(kind="fair-train", model=request.model, pseudo_groups=result["pseudo_groups"])
            self._fair_train(fair, request, self._progress("fair-train", 0.7, 1))
        elif isinstance(request, GroupInference):
            self._infer_groups(request, request, self._progress(request.kind, LOADING, 1))
        elif isinstance(request, FairTrain):
            self._fair_train(request, request, self._progress(request.kind, LOADING, 1))
        else:
            self._pretrain(request, self._progress(request.kind, LOADING, 1))

    def _load(self, device: torch.device) -> Trainer:
        with self.database.read() as connection, _without_collections():
            if isinstance(self.request, GroupInference | FairTrain):
                base = jobs.find_base(connection, self.request)
                kind, settings = base["kind"], base["settings"]
            else:
                kind, settings = catalogue.find_dataset(connection, self.request.dataset)["kind"], dict(self.request)
            return TRAINERS[kind].load(
                connection, self.job["dataset_id"], self.job["dataset_sequence"], settings, device
            )

    def _pretrain(self, request: Pretrain | Pipeline, progress: Progress) -> None:
        with self.database.read() as connection:
            live = models.look_up(connection, request.model) and models.resolve(connection, request.model)[0]
            content = models.draft_of(connection, live) if live and live["kind"] == self.trainer.kind else None
        draft = self.trainer.pretrain(request, progress, content)
        lineage = Lineage(dataset=request.dataset, dataset_sequence=self.job["dataset_sequence"], job=self.job["id"])
        if live and draft.settings.get("linked"):
            lineage.linked_to = live["version"]
        with self._storing("pretrain") as connection:
            made = models.add_version(connection, request.model, draft, lineage, self.job["dataset_id"])
            self.result.update({"base_version": made["version"]} if isinstance(request, Pipeline) else made)

    def _infer_groups(self, target: GroupInference, options: GroupOptions, progress: Progress) -> None:
        groups = self.trainer.infer_groups(self._base(target)[1], options, progress)
        with self._storing("group-inference") as connection:
            base = jobs.find_base(connection, target)  # it may have been deleted since
            self.result["pseudo_groups"] = pseudo_groups.add_matrix(
                connection, base, job_id=self.job["id"], **vars(groups)
            )

    def _fair_train(self, target: FairTrain, options: FairOptions, progress: Progress) -> None:
        base, content = self._base(target)
        with self.database.read() as connection:
            matrix = pseudo_groups.find_matrix(connection, target.pseudo_groups)
            groups = Groups(*pseudo_groups.read_rows(connection, matrix), matrix["summary"])
        draft = self.trainer.fair_train(content, groups, options, progress)
        parents = {"job": self.job["id"], "base_version": base["version"], "pseudo_groups": matrix["id"]}
        lineage = Lineage(**base["lineage"] | parents)
        with self._storing("fair-train") as connection:
            self.result.update(models.add_version(connection, target.model, draft, lineage, self.job["dataset_id"]))

    def _base(self, target: GroupInference | FairTrain) -> tuple[RowMapping, Draft]:
        with self.database.read() as connection:
            base = jobs.find_base(connection, target)
            return base, models.draft_of(connection, base)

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


@contextmanager
def _without_collections() -> Iterator[None]:
    """Loading makes an object for each stored row, and no cycle. The collector would walk them again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
