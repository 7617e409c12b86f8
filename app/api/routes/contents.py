"""What is inside a version: its exercises, and the whole of it as a bundle."""

from typing import IO, Annotated, Any, Literal

from fastapi import Path, Query, Request, Response
from pydantic import BaseModel, Field

from app.api.files import download, with_file
from app.api.guard import keyed_router, needs
from app.api.parameters import AppState, DemoName, FirstNumber, example
from app.services import bundles, registry
from app.services.cognitive.exercises import ExercisePage, exercise_table, list_exercises
from app.services.names import Name
from app.services.paging import Paging
from app.tables.writing import as_file

router = keyed_router("Models")

BUNDLE = "application/octet-stream"
BINARY: dict[str, Any] = {"content": {BUNDLE: {"schema": {"type": "string", "format": "binary"}}}}


class ExerciseQuery(Paging):
    format: Literal["json", "csv"] | None = Field(
        None, description="CSV has every exercise. `Accept` can ask for it too."
    )


class Imported(BaseModel):
    version: int
    live_version: int


@router.get(
    "/models/{name}/versions/{n}/exercises",
    summary="List a version's exercises",
    response_model=ExercisePage,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
    openapi_extra=needs("train"),
)
def read_exercises(
    request: Request, state: AppState, name: DemoName, n: FirstNumber, query: Annotated[ExerciseQuery, Query()]
) -> ExercisePage | Response:
    """Parameters, number of responses, fit, and flags for thin and suspect exercises."""
    scorer = state.versions.get(f"{name}@{n}").responses
    if query.format == "csv" or (query.format is None and request.headers.get("accept", "").startswith("text/csv")):
        text = b"".join(as_file([exercise_table(scorer)], "csv"))
        return Response(text, media_type="text/csv", headers=download(f"{name}-{n}-exercises.csv"))
    return list_exercises(scorer, query)


@router.get(
    "/models/{name}/versions/{n}/bundle",
    summary="Download a version",
    response_class=Response,
    responses={200: BINARY},
    openapi_extra=needs("train"),
)
def download_bundle(state: AppState, name: DemoName, n: FirstNumber) -> Response:
    """One file, for `fairdiag predict` or another registry. It holds no learner, record or attribute."""
    with state.database.read() as connection:
        draft = registry.draft_of(connection, registry.find_version(connection, name, n))
    return Response(bundles.to_bundle(draft), media_type=BUNDLE, headers=download(f"{name}-{n}.bundle"))


@router.post(
    "/models/{name}/versions",
    summary="Import a bundle as a version",
    status_code=201,
    openapi_extra=needs("train", requestBody={"required": True, **BINARY}),
)
async def import_bundle(
    request: Request,
    state: AppState,
    name: Annotated[Name, Path(**example("copy"))],
    dataset: Annotated[Name | None, Query(description="Where the version will read learners' responses.")] = None,
) -> Imported:
    """The body is a file from `fairdiag train` or from `GET /models/{name}/versions/{n}/bundle`."""

    def store(file: IO[bytes]) -> Imported:
        draft = bundles.read_bundle(file)
        with state.changing_names() as connection:
            return Imported(**bundles.import_version(connection, name, draft, dataset))

    return await with_file(request, store)
