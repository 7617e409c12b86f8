"""The FastAPI application."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from typing import Any

import torch
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from app.api.monitoring import Observed, make_registry
from app.api.problems import MEDIA_TYPE, Problem, install_handlers
from app.api.proxies import RelativeRedirects, RootPath
from app.api.routes import ROUTERS
from app.api.state import State
from app.services.training.reconciler import reconciling

DESCRIPTION = """
Fair learner modelling that never asks for a sensitive attribute. Upload a response log, run a `pipeline` job, and call
`/diagnose`.

A `fair_` field is the fair model's output, which narrows gaps in error rates by pulling predictions toward the middle.
Its plain twin is calibrated: use that one for cut-offs and for teachers.

Press **Authorize** and enter a key. The examples run against what `fairdiag serve --demo` makes.
"""


def create_app(state: State) -> ASGIApp:
    """The store must be migrated already."""
    # Requests are small and many, and the other cores are the worker's.
    torch.set_num_threads(1)
    threadpool_limits(1, "blas")
    sys.set_int_max_str_digits(640)  # the least allowed. A number's time to parse grows as the square of its length

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with reconciling(state.database, state.queue), closing(state.upload_process):
            yield

    app = FastAPIOffline(
        title="fairdiag",
        version=version("fairdiag"),
        description=DESCRIPTION,
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"model": Problem, "description": "A problem document."}},
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # it can record requests' values
    )
    app.state.fairdiag, app.state.metrics = state, make_registry(state)
    install_handlers(app)
    app.add_middleware(RelativeRedirects)
    for router in ROUTERS:
        app.include_router(router)
    _complete(app.openapi())
    # Outside FastAPI's own middleware, so that it also sees the answer to an unhandled error.
    observed = Observed(app, app.state.metrics)
    prefix = state.settings.root_path
    return RootPath(observed, prefix, ["/docs", *app.openapi()["paths"]]) if prefix else observed


def _complete(document: dict[str, Any]) -> None:
    """Adds what FastAPI cannot see, because the guard checks keys and the handlers write errors."""
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        content = operation["responses"]["default"]["content"]
        content[MEDIA_TYPE] = content.popitem()[1]
