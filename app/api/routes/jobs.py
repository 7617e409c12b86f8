"""Training jobs."""

import time
from typing import Annotated

import anyio
from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.api.guard import MayTrain, keyed_router
from app.api.parameters import AppState, FirstNumber, IdempotencyKey, body_examples
from app.api.state import state_of
from app.services.auth.principal import Principal
from app.services.training import jobs
from app.services.training.jobs import Job, JobQuery
from app.services.training.requests import JobRequest
from app.storage.paging import Page

router = keyed_router("Jobs")

Wait = Annotated[float, Query(ge=0, le=600, description="Seconds to wait for the job to end before answering.")]
EXAMPLES = body_examples(
    pipeline={"kind": "pipeline", "dataset": "demo", "model": "demo"},
    pretrain={"kind": "pretrain", "dataset": "demo", "model": "demo", "backbone": "irt"},
    group_inference={"kind": "group-inference", "model": "demo", "base_version": 1, "k": 4},
    fair_train={"kind": "fair-train", "model": "demo", "pseudo_groups": 1, "max_relative_auc_loss": 0.01},
)


@router.post("/jobs", summary="Queue a job", status_code=202)
async def submit_job(
    principal: MayTrain,
    request: Request,
    state: AppState,
    response: Response,
    body: Annotated[JobRequest, EXAMPLES],
    key: IdempotencyKey,
    wait: Wait = 0,
) -> Job:
    """`pipeline` runs all three steps. Each step stores its result, so another k or alpha needs no new pretraining."""
    job = await run_in_threadpool(jobs.submit, state.database, state.queue, principal, body, key)
    response.headers["Location"] = f"{request.scope['root_path']}/jobs/{job.id}"
    return await _await_job(request, principal, job.id, wait) if wait else job


@router.get("/jobs", summary="List jobs, newest first")
def list_jobs(principal: MayTrain, state: AppState, query: Annotated[JobQuery, Query()]) -> Page[Job]:
    with state.database.read() as connection:
        return jobs.list_jobs(connection, principal, query)


@router.get("/jobs/{id}", summary="Read a job")
async def read_job(principal: MayTrain, request: Request, id: FirstNumber, wait: Wait = 0) -> Job:
    return await _await_job(request, principal, id, wait)


@router.post("/jobs/{id}/cancel", summary="Cancel a job")
def cancel_job(principal: MayTrain, state: AppState, id: FirstNumber) -> Job:
    """The job stores nothing from now on. Steps that had ended stay. A job that has ended is left as it is."""
    with state.database.write() as connection:
        return jobs.cancel_job(connection, principal, id)


@router.delete("/jobs/{id}", summary="Delete the record of a job", status_code=204)
def delete_job(principal: MayTrain, state: AppState, id: FirstNumber) -> None:
    """The job must have ended. What it made stays."""
    with state.database.write() as connection:
        jobs.delete_job(connection, principal, id)


async def _await_job(request: Request, principal: Principal, job_id: int, seconds: float) -> Job:
    state = state_of(request)

    def read() -> Job:
        with state.database.read() as connection:
            return jobs.read_job(connection, principal, job_id)

    began = time.monotonic()
    while not (job := await run_in_threadpool(read)).ended and (waited := time.monotonic() - began) < seconds:
        if state.stopping.is_set() or await request.is_disconnected():
            break
        await anyio.sleep(min(0.01 + waited / 50, 0.5))
    return job
