"""Jobs as their callers see them."""

from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field
from sqlalchemy import Connection, RowMapping, delete, func, insert, select, update

from app.clock import now
from app.core.errors import UnsuitableDataError
from app.problems import CannotTrainError, ConflictError, InvalidRequestError, NotFoundError
from app.services.auth import audit_trail, idempotency, principal
from app.services.datasets import catalogue
from app.services.kinds import TRAINERS
from app.services.registry import models
from app.services.training import pseudo_groups
from app.services.training.queue import Queue
from app.services.training.reconciler import ANNOUNCE_AGAIN
from app.services.training.requests import AnyRequest, FairTrain, GroupInference
from app.storage.database import Database
from app.storage.paging import Page, Paging, fetch_page
from app.storage.schema import ACTIVE, jobs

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


def _view(row: RowMapping) -> Job:
    return Job.model_validate({**row, "kind": row["request"]["kind"]})


def submit(database: Database, queue: Queue, request: AnyRequest, idempotency_key: str | None) -> Job:
    """Refuses what is sure to fail. The job will see the dataset as it stands now."""
    with database.read() as connection:
        name, dataset_id, sequence = _data_of(connection, request)
    row = insert(jobs).values(
        request=request.model_dump(exclude_unset=True),
        model=request.model,
        dataset=name,
        dataset_id=dataset_id,
        dataset_sequence=sequence,
        status="queued",
        due_at=now() + ANNOUNCE_AGAIN,
        limits=principal.limits(),
    )

    def add() -> int:
        if catalogue.find_dataset(connection, name, lock=True)["id"] != dataset_id:
            raise ConflictError(f"Dataset `{name}` was replaced just now. Submit the job again.")
        job_id: int = connection.execute(row.returning(jobs.c.id)).scalar_one()
        audit_trail.record(connection, "train", dataset=name, model=request.model, job=job_id, kind=request.kind)
        return job_id

    with database.write() as connection:
        job = read_job(connection, idempotency.once(connection, idempotency_key, "job", request.model_dump(), add))
    if job.status == "queued":
        queue.announce(job.id)
    return job


def caller_of(job: RowMapping) -> principal.Caller:
    """A job reaches no further than its submitter, since another team may make its model while it waits."""
    limits = {kind: frozenset(names) for kind, names in (job["limits"] or {}).items()}
    return principal.Caller(f"job {job['id']}", datasets=limits.get("datasets"), models=limits.get("models"))


def _data_of(connection: Connection, request: AnyRequest) -> tuple[str, int, int]:
    """The name, the id and the sequence number of the dataset that a job is to read."""
    model = models.look_up(connection, request.model)
    if isinstance(request, GroupInference | FairTrain):
        base = find_base(connection, request)
        TRAINERS[base["kind"]].check_options(request)
        return base["lineage"]["dataset"], base["dataset_id"], base["lineage"]["dataset_sequence"]
    dataset = catalogue.find_dataset(connection, request.dataset)
    models.check_kind(model, dataset["kind"])
    trainer = TRAINERS[dataset["kind"]]
    trainer.check_options(request)
    if request.fix_old_exercises and (model is None or not request.link):
        raise InvalidRequestError("`fix_old_exercises` needs a live version to link to. Leave it out.")
    try:
        trainer.check_data(connection, dataset, request)
    except UnsuitableDataError as error:
        raise CannotTrainError(str(error)) from None
    return request.dataset, dataset["id"], dataset["sequence"]


def find_base(connection: Connection, request: GroupInference | FairTrain) -> RowMapping:
    """The base version that a later step builds on."""
    if isinstance(request, FairTrain):
        matrix = pseudo_groups.find_matrix(connection, request.pseudo_groups)
        if matrix["model"] != request.model:
            raise InvalidRequestError(f"Matrix {matrix['id']} belongs to model `{matrix['model']}`. Name that model.")
    number = matrix["base_version"] if isinstance(request, FairTrain) else request.base_version
    base = models.find_version(connection, request.model, number)
    if base["fair"]:
        raise InvalidRequestError(
            f"Version {number} is fair. Give its base, version {base['lineage']['base_version']}."
        )
    if base["lineage"]["job"] is None:
        raise CannotTrainError(f"Version {number} was imported without its data. Upload data, and pretrain on it.")
    if base["dataset_id"] is None or not base["data_intact"]:
        raise CannotTrainError(f"Data that version {number} was trained on has been deleted. Pretrain again.")
    return base


def read_job(connection: Connection, job_id: int) -> Job:
    if (row := connection.execute(select(jobs).where(jobs.c.id == job_id)).mappings().first()) is None:
        raise NotFoundError(f"There is no job {job_id}. GET /jobs lists them.")
    principal.check(dataset=row["dataset"], model=row["model"])
    return _view(row)


def list_jobs(connection: Connection, paging: Paging, *, status: Status | None, model: str | None) -> Page[Job]:
    filters = {name: value for name, value in (("status", status), ("model", model)) if value is not None}
    query = select(jobs).filter_by(**filters).where(principal.reachable(dataset=jobs.c.dataset, model=jobs.c.model))
    return fetch_page(connection, query.order_by(jobs.c.id.desc()), paging, _view)


def cancel_job(connection: Connection, job_id: int) -> Job:
    """From this moment the job stores nothing more. Its worker notices at the next heartbeat."""
    active = update(jobs).where(jobs.c.id == read_job(connection, job_id).id, ACTIVE)
    if model := connection.scalar(active.values(status="cancelled", finished_at=now()).returning(jobs.c.model)):
        audit_trail.record(connection, "cancel", model=model, job=job_id)
    return read_job(connection, job_id)


def delete_job(connection: Connection, job_id: int) -> None:
    """What the job made stays."""
    if not read_job(connection, job_id).ended:
        raise ConflictError(f"Job {job_id} has not ended. Cancel it first.")
    connection.execute(delete(jobs).where(jobs.c.id == job_id))


def count_by_status(connection: Connection) -> dict[str, int]:
    counts = connection.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status)).all()
    return dict.fromkeys(get_args(Status), 0) | dict(counts)


def queue_age(connection: Connection) -> float:
    """Seconds since the oldest job that is queued was submitted, or 0."""
    oldest = connection.scalar(select(func.min(jobs.c.created_at)).filter_by(status="queued"))
    return 0.0 if oldest is None else float((now() - oldest).total_seconds())
