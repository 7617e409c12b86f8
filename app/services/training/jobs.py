"""Jobs as their callers see them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.clock import now
from app.core.errors import UnsuitableDataError
from app.problems import CannotTrainError, ConflictError, InvalidRequestError, NotFoundError
from app.services.auth import audit_trail, idempotency
from app.services.auth.principal import Principal
from app.services.datasets.catalogue import find_dataset
from app.services.fields import Name
from app.services.kinds import KINDS
from app.services.registry import models
from app.services.training.pseudo_groups import find_matrix
from app.services.training.queue import Queue
from app.services.training.reconciler import ANNOUNCE_AGAIN
from app.services.training.requests import AnyRequest, FairTrain, GroupInference
from app.storage import queries
from app.storage.database import Connection, Database, Row
from app.storage.limits import Limits
from app.storage.paging import Page, Paging

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Job(BaseModel):
    id: int
    kind: str
    status: Status
    step: str | None = Field(description="The step that is running, or that ran last.")
    progress: float = Field(description="From 0 to 1.")
    error: str | None = Field(description="Why the job failed.")
    result: dict[str, int] | None = Field(description="What the job has stored so far. It is whole once it succeeds.")
    request: dict[str, Any]
    attempt: int = Field(description="How often a worker has started it.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class JobQuery(Paging):
    status: Status | None = None
    model: Name | None = None


def _view(row: Row) -> Job:
    return Job.model_validate({**row, "kind": row["request"]["kind"]})


def submit(
    database: Database, queue: Queue, principal: Principal, request: AnyRequest, idempotency_key: str | None
) -> Job:
    """Refuses what is sure to fail. The job will see the dataset as it stands now."""
    with database.read() as connection:
        name, dataset_id, sequence = _data_of(connection, principal, request)

    def add() -> int:
        if find_dataset(connection, principal, name, lock=True)["id"] != dataset_id:
            raise ConflictError(f"Dataset `{name}` was replaced just now. Submit the job again.")
        named = {"dataset": name, "model": request.model}
        job_id = queries.jobs.add(
            connection,
            **named,
            request=request.model_dump(exclude_unset=True),
            dataset_id=dataset_id,
            dataset_sequence=sequence,
            due_at=now() + ANNOUNCE_AGAIN,
            limits=principal.limits.as_json(),
        )
        audit_trail.record(connection, principal, "train", **named, job=job_id, kind=request.kind)
        return job_id

    with database.write() as connection:
        job_id = idempotency.once(connection, principal, idempotency_key, "job", request.model_dump(), add)
        job = read_job(connection, principal, job_id)
    if job.status == "queued":
        queue.announce(job.id)
    return job


def principal_of(job: Row) -> Principal:
    """A job reaches no further than its submitter, since another team may make its model while it waits."""
    return Principal.operator(f"job {job['id']}", Limits.of(job["limits"] or {}))


def _data_of(connection: Connection, principal: Principal, request: AnyRequest) -> tuple[str, int, int]:
    """The name, the id and the sequence number of the dataset that a job is to read."""
    model = models.look_up(connection, principal, request.model)
    if isinstance(request, GroupInference | FairTrain):
        base, _ = find_base(connection, principal, dict(request))
        KINDS[base["kind"]].trainer.check_options(request)
        return base["lineage"]["dataset"], base["dataset_id"], base["lineage"]["dataset_sequence"]
    dataset = find_dataset(connection, principal, request.dataset)
    models.check_kind(model, dataset["kind"])
    trainer = KINDS[dataset["kind"]].trainer
    trainer.check_options(request)
    if request.fix_old_exercises and (model is None or not request.link):
        raise InvalidRequestError("`fix_old_exercises` needs a live version to link to. Leave it out.")
    try:
        trainer.check_data(connection, dataset, request)
    except UnsuitableDataError as error:
        raise CannotTrainError(str(error)) from None
    return request.dataset, dataset["id"], dataset["sequence"]


def find_base(connection: Connection, principal: Principal, named: dict[str, Any]) -> tuple[Row, Row | None]:
    """The base version that a step builds on, and any matrix, from `model` and `pseudo_groups` or `base_version`."""
    matrix = find_matrix(connection, principal, named["pseudo_groups"]) if "pseudo_groups" in named else None
    if matrix and matrix["model"] != named["model"]:
        raise InvalidRequestError(f"Matrix {matrix['id']} belongs to model `{matrix['model']}`. Name that model.")
    number = (matrix or named)["base_version"]
    base = models.find_version(connection, principal, named["model"], number)
    if base["fair"]:
        raise InvalidRequestError(
            f"Version {number} is fair. Give its base, version {base['lineage']['base_version']}."
        )
    if base["lineage"]["job"] is None:
        raise CannotTrainError(f"Version {number} was imported without its data. Upload data, and pretrain on it.")
    if base["dataset_id"] is None or not base["data_intact"]:
        raise CannotTrainError(f"Data that version {number} was trained on has been deleted. Pretrain again.")
    return base, matrix


def read_job(connection: Connection, principal: Principal, job_id: int) -> Job:
    if (row := queries.jobs.with_id(connection, job_id)) is None:
        raise NotFoundError(f"There is no job {job_id}. GET /jobs lists them.")
    principal.check(row["dataset"], row["model"])
    return _view(row)


def list_jobs(connection: Connection, principal: Principal, query: JobQuery) -> Page[Job]:
    return queries.jobs.page(connection, principal.limits, query, **query.filters()).map(_view)


def cancel_job(connection: Connection, principal: Principal, job_id: int) -> Job:
    """From this moment the job stores nothing more. Its worker notices at the next heartbeat."""
    model = read_job(connection, principal, job_id).request["model"]
    if queries.jobs.cancel(connection, job_id):
        audit_trail.record(connection, principal, "cancel", model=model, job=job_id)
    return read_job(connection, principal, job_id)


def delete_job(connection: Connection, principal: Principal, job_id: int) -> None:
    """What the job made stays."""
    if not read_job(connection, principal, job_id).ended:
        raise ConflictError(f"Job {job_id} has not ended. Cancel it first.")
    queries.jobs.remove(connection, job_id)
