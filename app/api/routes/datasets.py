"""Datasets, and uploads to them."""

from collections.abc import Callable
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Path, Query, Request, Response

from app.api.files import IN_MEMORY_BYTES, file_body, likely_bytes, received
from app.api.guard import Admin, MayLog, MayTrain, keyed_router
from app.api.parameters import AppState, DemoName, FirstNumber, IdempotencyKey, PageQuery, example
from app.api.state import state_of
from app.services.auth.principal import Principal
from app.services.datasets import catalogue, removal
from app.services.datasets.catalogue import Dataset, DatasetDetail, StoredUpload
from app.services.datasets.upload_process import Store
from app.services.datasets.uploads import DryRun, R, Receipt, Upload
from app.services.fields import Name
from app.services.kinds import KINDS
from app.services.records import uploads as record_uploads
from app.services.records.uploads import RecordQuery, RecordsReceipt
from app.services.responses import uploads
from app.services.responses.uploads import QMatrixQuery, QMatrixReceipt, ResponseQuery, ResponsesReceipt
from app.storage.paging import Page

router = keyed_router("Datasets")

ExampleName = Annotated[Name, Path(**example("example"))]

RESPONSES = file_body(
    "learner_id,exercise_id,correct,timestamp\nu1,e1,1,2026-03-01T09:00:00Z\nu1,e2,0,2026-03-01T09:02:00Z\n",
    [{"learner_id": "u1", "exercise_id": "e1", "correct": 1}],
)
Q_MATRIX = file_body(
    "exercise_id,concept_id\ne1,fractions\ne2,fractions\ne2,decimals\n",
    [{"exercise_id": "e1", "concept_id": "fractions"}],
)
RECORDS = file_body(
    "grade,course,sex,label\n71,arts,f,yes\n48,physics,m,no\n", [{"grade": 64, "course": "arts", "label": "yes"}]
)


EVENT_BYTES = 1 << 13  # uploads of no more share a transaction


async def _upload(
    add: Store[R],
    principal: Principal,
    request: Request,
    response: Response,
    name: str,
    query: DryRun,
    key: str | None = None,
) -> R:
    principal.check_dataset(name)
    state = state_of(request)
    if query.dry_run:
        response.status_code = 200
    async with received(request) as file:
        upload, size = Upload(principal, name, file, query, state.settings.max_upload_bytes, key), likely_bytes(file)
        if size > IN_MEMORY_BYTES:
            return await to_thread.run_sync(state.upload_process.run, add, upload, limiter=state.large_work)
        if size > EVENT_BYTES or query.dry_run:
            return (await to_thread.run_sync(add, state.database, [upload]))[0]
        return await state.batcher.run(add, state.database, item=upload, lane=name)


def _appending(
    path: str, summary: str, receipt: type[Receipt], body: dict[str, Any]
) -> Callable[[Callable[..., Any]], Any]:
    dry_run: dict[int | str, dict[str, Any]] = {200: {"model": receipt, "description": "A dry run."}}
    return router.post(path, summary=summary, status_code=201, responses=dry_run, openapi_extra=body)


@_appending("/datasets/{name}/responses", "Upload responses", ResponsesReceipt, RESPONSES)
async def add_responses(
    principal: MayLog,
    request: Request,
    response: Response,
    name: ExampleName,
    query: Annotated[ResponseQuery, Query()],
    idempotency_key: IdempotencyKey,
) -> ResponsesReceipt:
    """The columns are `learner_id`, `exercise_id`, `correct` and, if you have them, `timestamp` and `concept_id`.

    Others are dropped. The first upload creates the dataset, which needs scope `train`, and later ones append. Each is
    all or nothing. A row with the learner, exercise and timestamp of an earlier upload's is the same answer: it changes
    nothing, or replaces the score.
    """
    return await _upload(uploads.add_responses, principal, request, response, name, query, idempotency_key)


@router.put("/datasets/{name}/q-matrix", summary="Set the Q-matrix", openapi_extra=Q_MATRIX)
async def set_q_matrix(
    principal: MayTrain,
    request: Request,
    response: Response,
    name: ExampleName,
    query: Annotated[QMatrixQuery, Query()],
) -> QMatrixReceipt:
    """Rows of `exercise_id` and `concept_id`, which may be a list, or a matrix of 0 and 1. Later jobs use it."""
    return await _upload(uploads.set_q_matrix, principal, request, response, name, query)


@_appending("/datasets/{name}/records", "Upload records", RecordsReceipt, RECORDS)
async def add_records(
    principal: MayLog,
    request: Request,
    response: Response,
    name: Annotated[Name, Path(**example("students"))],
    query: Annotated[RecordQuery, Query()],
    idempotency_key: IdempotencyKey,
) -> RecordsReceipt:
    """One row for each record. Columns that look protected or like ids are dropped, unless `keep` names them.

    The first upload creates the dataset and settles its columns, which needs scope `train`. Later ones append.
    """
    return await _upload(record_uploads.add_records, principal, request, response, name, query, idempotency_key)


@router.get("/datasets/{name}/uploads", summary="List a dataset's uploads")
def list_uploads(principal: MayTrain, state: AppState, name: DemoName, paging: PageQuery) -> Page[StoredUpload]:
    """The receipts of its responses or records, newest first."""
    with state.database.read() as connection:
        return catalogue.list_uploads(connection, principal, name, paging)


@router.delete("/datasets/{name}/uploads/{n}", summary="Take an upload back", status_code=204)
def take_back(principal: Admin, state: AppState, name: ExampleName, n: FirstNumber) -> None:
    """`n` is the receipt's `upload`. Versions that were trained with it still serve, and their pseudo-groups go."""
    removal.take_back(state.database, principal, name, n)


@router.get("/datasets", summary="List datasets")
def list_datasets(principal: MayTrain, state: AppState, paging: PageQuery) -> Page[Dataset]:
    with state.database.read() as connection:
        return catalogue.list_datasets(connection, principal, paging)


@router.get("/datasets/{name}", summary="Read a dataset's totals")
def read_dataset(principal: MayLog, state: AppState, name: DemoName) -> DatasetDetail:
    with state.database.read() as connection:
        dataset = catalogue.find_dataset(connection, principal, name)
        return DatasetDetail.model_validate({**dataset, **KINDS[dataset["kind"]].totals(connection, dataset)})


@router.delete("/datasets/{name}", summary="Delete a dataset", status_code=204)
def delete_dataset(principal: Admin, state: AppState, name: ExampleName) -> None:
    """Removes its rows and its pseudo-group matrices. Versions that were trained on it stay."""
    removal.delete_dataset(state.database, principal, name)
    state.versions.forget_names()
