"""A job's steps. Each is stored as it ends, together with the job's result, so a second attempt repeats none."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from app.clock import now
from app.core.progress import Progress
from app.services.datasets.catalogue import find_dataset
from app.services.fields import KindName
from app.services.kinds import KINDS
from app.services.registry import models
from app.services.registry.models import Draft, Lineage
from app.services.training import jobs
from app.services.training.pipeline import Step, run_steps
from app.services.training.requests import REQUESTS, PipelineOptions
from app.services.training.trainer import Groups
from app.storage import queries
from app.storage.database import Connection
from worker.lease import Lease

LOADING = 0.1  # of a job's progress
IN_A_PIPELINE = {"pretrain": (LOADING, 0.6), "group-inference": (0.6, 0.7), "fair-train": (0.7, 1.0)}


class JobRun:
    """Runs one claimed job to its end. `check` is called often, and stops the job by raising."""

    def __init__(self, lease: Lease, check: Callable[[], None]) -> None:
        self.lease, self.job, self.check = lease, lease.job, check
        self.principal, self.request = jobs.principal_of(self.job), dict(REQUESTS.validate_python(self.job["request"]))
        self.result: dict[str, int] = dict(self.job["result"] or {})
        self.is_pipeline = self.request["kind"] not in IN_A_PIPELINE
        self.lineage = Lineage(**{name: self.job[name] for name in ("dataset", "dataset_sequence")}, job=self.job["id"])

    def run(self, device: torch.device) -> None:
        self._progress("loading", 0, 0)(0)
        options = PipelineOptions(
            **{name: self.request[name] for name in self.request.keys() & PipelineOptions.model_fields}
        )
        with self.lease.database.read() as connection:
            kind = find_dataset(connection, self.principal, self.job["dataset"])["kind"]
            made = self._made(connection, kind)
            settings = made["base"].settings if "base" in made else dict(options)
            data = self.job["dataset_id"], self.job["dataset_sequence"]
            trainer = KINDS[kind].trainer.load(connection, *data, settings, device)
        for step, outcome in run_steps(trainer, options, self._start, **made):
            last = not self.is_pipeline or step == "fair-train"
            with self.lease.database.write() as connection:  # what the step made, and the job's record of it
                self.result |= self._store(connection, outcome)
                end = {"status": "succeeded", "progress": 1.0, "finished_at": now()} if last else {}
                self.lease.update(connection, result=self.result, step=step, **end)
            if last:
                return

    def _made(self, connection: Connection, kind: KindName) -> dict[str, Any]:
        """What the first step that is still to run builds on, from the request or from an earlier attempt."""
        named, model = self.request | self.result, self.job["model"]
        if named.keys().isdisjoint(("base_version", "pseudo_groups")):
            if (row := models.look_up(connection, self.principal, model)) is None:
                return {}
            models.check_kind(row, kind)
            live = models.resolve(connection, self.principal, model)
            self.lineage.linked_to = live["version"]
            return {"live": models.draft_of(connection, live)}
        base, matrix = jobs.find_base(connection, self.principal, named)
        self.lineage.base_version, self.lineage.linked_to = base["version"], base["lineage"]["linked_to"]
        groups = matrix and Groups(*queries.pseudo_groups.rows(connection, matrix), matrix["summary"])
        return {"base": models.draft_of(connection, base), "groups": groups}

    def _store(self, connection: Connection, outcome: Draft | Groups) -> dict[str, int]:
        """Gives the step's part of the job's result."""
        job, named = self.job, self.request | self.result
        add = partial(models.add_version, connection, self.principal, job["model"])
        if isinstance(outcome, Draft) and not outcome.fair:
            self.lineage.linked_to = self.lineage.linked_to if outcome.settings.get("linked") else None
            added = add(outcome, self.lineage, job["dataset_id"])
            self.lineage.base_version = added["version"]
            return {"base_version": added["version"]} if self.is_pipeline else added
        if isinstance(outcome, Groups):
            base, _ = jobs.find_base(connection, self.principal, named)  # it may have been deleted since
            return {"pseudo_groups": queries.pseudo_groups.add(connection, base, job["id"], **vars(outcome))}
        self.lineage.pseudo_groups = named["pseudo_groups"]
        return add(outcome, self.lineage, job["dataset_id"])

    def _start(self, step: Step) -> Progress:
        return self._progress(step, *(IN_A_PIPELINE[step] if self.is_pipeline else (LOADING, 1)))

    def _progress(self, step: str, start: float, end: float) -> Progress:
        def report(done: float) -> None:
            self.check()
            self.lease.report(step, start + (end - start) * done)

        return report
