"""What is observed of each request, and the Prometheus metrics."""

import logging
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.state import State
from app.logs import request_id
from app.services.training.jobs import Status
from app.storage import queries
from app.storage.faults import DatabaseError

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "DELETE"))

logger = logging.getLogger("app.requests")


class Observed:
    """ASGI middleware. It logs a request's route, and never its path or query, which are the caller's text."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app = app
        labels = ("method", "route")
        self.requests = Counter("fairdiag_requests", "Requests answered.", (*labels, "status"), registry=registry)
        self.seconds = Histogram(
            "fairdiag_request_seconds", "Time to answer.", labels, buckets=BUCKETS, registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        given = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        own = given if re.fullmatch(rb"[0-9a-fA-F-]{16,64}", given) else secrets.token_hex(12).encode()
        request_id.set(own.decode())
        began, status = time.perf_counter(), 500

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], (b"x-request-id", own)]
            await send(message)

        try:
            await self.app(scope, receive, sending)
        finally:
            method, seconds = scope["method"] if scope["method"] in METHODS else "other", time.perf_counter() - began
            route = getattr(scope.get("route"), "path", "other")
            self.requests.labels(method, route, status).inc()
            self.seconds.labels(method, route).observe(seconds)
            if status >= 400 or not route.startswith(("/health", "/metrics")):
                key_id = scope["user"].key_id if "user" in scope else None
                fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 4)}
                logger.info("%s %s %d", method, route, status, extra=fields | {"key_id": key_id})


class _Gauges(Collector):
    def __init__(self, state: State) -> None:
        self.state = state

    def collect(self) -> Iterator[GaugeMetricFamily]:
        state, up = self.state, 0
        yield GaugeMetricFamily("fairdiag_loaded_versions", "Versions in this process's memory.", len(state.versions))
        yield GaugeMetricFamily("fairdiag_broker_up", "Whether the broker answers.", state.queue.reachable)
        with suppress(DatabaseError), state.database.read() as connection:
            by_status = GaugeMetricFamily("fairdiag_jobs", "Jobs on record.", labels=["status"])
            counts = queries.jobs.count_by_status(connection)
            for status in get_args(Status):
                by_status.add_metric([status], counts.get(status, 0))
            yield by_status
            yield GaugeMetricFamily(
                "fairdiag_queue_age_seconds", "The oldest queued job's age.", queries.jobs.queue_age(connection)
            )
            yield GaugeMetricFamily(
                "fairdiag_workers", "Workers that have reported lately.", queries.jobs.count_workers(connection)
            )
            up = 1
        yield GaugeMetricFamily("fairdiag_database_up", "Whether the database answers.", up)


def make_registry(state: State) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Gauges(state))
    ProcessCollector(registry=registry)
    return registry
