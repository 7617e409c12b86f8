"""Metrics, drift and the audit trail."""

from typing import Annotated

from fastapi import Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from app.api.guard import keyed_router, needs
from app.api.parameters import AppState, DemoName
from app.services.auth import audit_trail
from app.services.auth.audit_trail import Event, TrailQuery
from app.services.registry import drift
from app.services.registry.drift import DriftReport
from app.storage.paging import MAX_ID, Page

router = keyed_router("Monitoring")


@router.get(
    "/metrics",
    summary="Read Prometheus metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
    openapi_extra=needs("monitor"),
)
def read_metrics(request: Request) -> Response:
    """Those of requests and memory are this process's, so scrape each replica."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get(
    "/models/{name}/drift", summary="See whether a model needs retraining", openapi_extra=needs("monitor", "train")
)
def read_drift(
    state: AppState,
    name: DemoName,
    version: Annotated[int | None, Query(ge=1, le=MAX_ID, description="`live` if not given.")] = None,
) -> DriftReport:
    """Sets what was uploaded since the version was trained against its predictions."""
    return drift.report(state.database, state.versions.get(f"{name}@{version or 'live'}"))


@router.get("/audit-trail", summary="List who did what, newest first", openapi_extra=needs("admin"))
def list_events(state: AppState, query: Annotated[TrailQuery, Query()]) -> Page[Event]:
    with state.database.read() as connection:
        return audit_trail.list_events(connection, query)
