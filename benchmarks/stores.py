"""The service on each of its stores."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from app.core.cognitive.data.simulation import Simulation
from benchmarks import common
from tests.support.servers import running_postgres, running_redis
from tests.support.service import Service, as_csv

STORES = ("SQLite", "PostgreSQL")


@contextmanager
def service_on(store: str) -> Iterator[Service]:
    """One API process and its worker. Both stores flush each commit to the disk."""
    with ExitStack() as stack:
        settings = {}
        if store == "PostgreSQL":
            settings["database_url"] = stack.enter_context(running_postgres(durable=True)).new_database()
            settings["broker_url"] = stack.enter_context(running_redis()).url
        service = stack.enter_context(Service(stack.enter_context(tempfile.TemporaryDirectory()), **settings))
        service.await_worker()
        yield service


def upload(service: Service, name: str, cohort: Simulation) -> None:
    service.call("POST", f"/datasets/{name}/responses", content=common.as_csv(cohort.log))
    if cohort.q_pairs:
        service.call("PUT", f"/datasets/{name}/q-matrix", content=as_csv(cohort.q_pairs, "exercise_id,concept_id"))


def key_for(service: Service, *scopes: str) -> str:
    return service.call("POST", "/keys", {"name": "benchmark", "scopes": scopes})["key"]
