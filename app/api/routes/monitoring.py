"""Probes, metrics, drift and the audit trail."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from app.api.guard import Admin, MayMonitor, Needs, keyed_router
from app.api.parameters import AppState, DemoName
from app.problems import UnavailableError
from app.services.auth import audit_trail
from app.services.auth.audit_trail import Event, TrailQuery
from app.services.auth.principal import Principal
from app.services.registry import drift
from app.services.registry.drift import DriftReport
from app.storage import queries
from app.storage.migrate import is_current
from app.storage.paging import MAX_ID, Page

router = keyed_router("Monitoring")
probes = APIRouter(tags=["Monitoring"])  # they need no key


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="`degraded` serves, but jobs wait.")
    problems: list[str]


@probes.get("/health/live", summary="Is the process up?")
async def live() -> Health:
    return Health(status="ok", problems=[])


@probes.get("/health/ready", summary="Can it serve?")
def ready(state: AppState) -> Health:
    """503, with the reason, while the database cannot be used. Serving needs neither the broker nor a worker."""
    with state.database.read() as connection:
        if not is_current(connection):
            raise UnavailableError("The database's schema is another release's. Run the release that migrated it.")
        workers = queries.jobs.count_workers(connection)
        faults = {
            "The database's disk is full, so nothing can be stored. Free some space.": state.database.is_full(),
            "The broker does not answer, so jobs wait. Check FAIRDIAG_BROKER_URL.": not state.queue.reachable,
            "No worker has reported lately, so jobs wait. Start `fairdiag worker`.": not workers,
        }
    problems = [fault for fault, holds in faults.items() if holds]
    return Health(status="degraded" if problems else "ok", problems=problems)


@router.get(
    "/metrics",
    summary="Read Prometheus metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
def read_metrics(_: MayMonitor, request: Request) -> Response:
    """Those of requests and memory are this process's, so scrape each replica."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/models/{name}/drift", summary="See whether a model needs retraining")
def read_drift(
    principal: Annotated[Principal, Depends(Needs("monitor", "train"))],
    state: AppState,
    name: DemoName,
    version: Annotated[int | None, Query(ge=1, le=MAX_ID, description="`live` if not given.")] = None,
) -> DriftReport:
    """Sets what was uploaded since the version was trained against its predictions."""
    return drift.report(state.database, principal, state.versions.get(principal, f"{name}@{version or 'live'}"))


@router.get("/audit-trail", summary="List who did what, newest first")
def list_events(principal: Admin, state: AppState, query: Annotated[TrailQuery, Query()]) -> Page[Event]:
    with state.database.read() as connection:
        return audit_trail.list_events(connection, principal, query)
