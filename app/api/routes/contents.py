"""What is inside a version: its exercises, its report, and the whole of it as a bundle."""

from contextlib import suppress
from typing import IO, Annotated, Any, Literal

from fastapi import Path, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field, create_model

from app.api.files import download, with_file
from app.api.guard import MayTrain, keyed_router
from app.api.parameters import AppState, DemoName, FirstNumber, IdempotencyKey, example
from app.problems import InvalidRequestError, NotFoundError
from app.services.fields import Name
from app.services.kinds import KINDS
from app.services.registry import bundles, models
from app.services.responses.banks import bank_draft
from app.services.responses.exercises import ExercisePage, exercise_table, list_exercises
from app.services.training import pseudo_groups
from app.storage.paging import Paging
from app.tables.formats.writing import as_file
from app.tables.readers.bank import BankOptions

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
    ignored_columns: list[str]


BANK_FIELDS = {name: field for name, field in BankOptions.model_fields.items() if field.is_required()}
_UNLESS_A_BUNDLE: dict[str, Any] = {
    name: (Annotated[field.annotation, *field.metadata, Field(description=field.description)], None)
    for name, field in BANK_FIELDS.items()
}
_BankQuery: Any = create_model("BankQuery", __base__=BankOptions, **_UNLESS_A_BUNDLE)


class ImportQuery(_BankQuery):
    dataset: Name | None = Field(None, description="Where the version will read learners' responses.")


@router.get(
    "/models/{name}/versions/{n}/exercises",
    summary="List a version's exercises",
    response_model=ExercisePage,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def read_exercises(
    principal: MayTrain,
    request: Request,
    state: AppState,
    name: DemoName,
    n: FirstNumber,
    query: Annotated[ExerciseQuery, Query()],
) -> ExercisePage | Response:
    """Parameters, number of responses, fit, and flags for thin and suspect exercises."""
    scorer = state.versions.get(principal, f"{name}@{n}").responses
    if query.format == "csv" or (query.format is None and request.headers.get("accept", "").startswith("text/csv")):
        text = b"".join(as_file([exercise_table(scorer)], "csv"))
        return Response(text, media_type="text/csv", headers=download(f"{name}-{n}-exercises.csv"))
    return list_exercises(scorer, query)


@router.get(
    "/models/{name}/versions/{n}/bundle", summary="Download a version", response_class=Response, responses={200: BINARY}
)
def download_bundle(principal: MayTrain, state: AppState, name: DemoName, n: FirstNumber) -> Response:
    """One file, for `fairdiag predict` or another registry. It holds no learner, record or attribute."""
    with state.database.read() as connection:
        draft = models.draft_of(connection, models.find_version(connection, principal, name, n))
    return Response(bundles.to_bundle(draft), media_type=BUNDLE, headers=download(f"{name}-{n}.bundle"))


@router.get("/models/{name}/versions/{n}/report", summary="Read a version as a page", response_class=HTMLResponse)
def read_report(principal: MayTrain, state: AppState, name: DemoName, n: FirstNumber) -> HTMLResponse:
    """What changed, what it cost and whether to use it, with plots. The page needs nothing else, so it can be saved."""
    # matplotlib is slow to import, and most processes never need it.
    from app.reports.html import CONTENT_SECURITY_POLICY
    from app.reports.version import version_report

    with state.database.read() as connection:
        version, groups = models.Version.model_validate(models.find_version(connection, principal, name, n)), None
        with suppress(NotFoundError):
            groups = pseudo_groups.view(
                pseudo_groups.find_matrix(connection, principal, version.lineage.pseudo_groups or 0)
            ).model_dump()
    exercises = KINDS[version.kind].exercises(state.versions.get(principal, f"{name}@{n}"))
    page = version_report(version.model_dump(mode="json"), groups, exercises)
    return HTMLResponse(page, headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY})


@router.post(
    "/models/{name}/versions",
    summary="Import a bundle or a bank as a version",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, **BINARY}},
)
async def import_version(
    principal: MayTrain,
    request: Request,
    state: AppState,
    name: Annotated[Name, Path(**example("copy"))],
    query: Annotated[ImportQuery, Query()],
    key: IdempotencyKey,
) -> Imported:
    """The body is a bundle, or a table of calibrated 1PL, 2PL or 3PL parameters with a row for each exercise.

    A table needs `parameterisation`, `scaling`, `prior_mean` and `prior_sd`.
    """
    stated = query.model_dump(exclude={"dataset"}, exclude_none=True)
    if stated and (absent := [field for field in BANK_FIELDS if field not in stated]):
        raise InvalidRequestError(f"A table of parameters also needs `{'`, `'.join(absent)}` in the query.")

    def store(file: IO[bytes]) -> Imported:
        if stated:
            draft, ignored = bank_draft(file, BankOptions(**stated), max_bytes=state.settings.max_upload_bytes)
        else:
            draft, ignored = bundles.read_bundle(file), []
        with state.changing_names() as connection:
            return Imported(
                **bundles.import_version(connection, principal, name, draft, query.dataset, key),
                ignored_columns=ignored,
            )

    return await with_file(request, store)
