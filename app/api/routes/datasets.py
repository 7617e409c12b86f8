"""Datasets, and uploads to them."""

from typing import IO, Annotated

from fastapi import Header, Path, Query, Request

from app.api.files import file_body, with_file
from app.api.guard import keyed_router, needs
from app.api.parameters import AppState, DemoName, PageQuery, example
from app.api.state import state_of
from app.services import datasets
from app.services.cognitive import uploads
from app.services.cognitive.uploads import QMatrixReceipt, ResponsesReceipt
from app.services.datasets import Dataset, DatasetDetail
from app.services.names import Name
from app.services.paging import Page
from app.services.tabular import uploads as record_uploads
from app.services.tabular.uploads import RecordsReceipt
from app.services.uploads import Upload
from app.tables.q_matrix import QMatrixOptions
from app.tables.records import RecordOptions
from app.tables.responses import ResponseOptions

router = keyed_router("Datasets")

ExampleName = Annotated[Name, Path(**example("example"))]
IdempotencyKey = Annotated[
    str | None, Header(max_length=200, description="Sent again with the same rows, it stores nothing more.")
]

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


def _upload(request: Request, name: str, file: IO[bytes], key: str | None = None) -> Upload:
    may_manage = "train" in request.scope["fairdiag.scopes"]
    return Upload(name, file, state_of(request).settings.max_upload_bytes, key, may_manage)


@router.post(
    "/datasets/{name}/responses",
    summary="Upload responses",
    status_code=201,
    openapi_extra=needs("log", "train", **RESPONSES),
)
async def add_responses(
    request: Request,
    state: AppState,
    name: ExampleName,
    options: Annotated[ResponseOptions, Query()],
    idempotency_key: IdempotencyKey = None,
) -> ResponsesReceipt:
    """The columns are `learner_id`, `exercise_id`, `correct` and, if you have it, `timestamp`. Others are dropped.

    The first upload creates the dataset, which needs scope `train`, and later ones append. Each is all or nothing.
    """
    return await with_file(
        request,
        lambda file: uploads.add_responses(state.database, _upload(request, name, file, idempotency_key), options),
    )


@router.put("/datasets/{name}/q-matrix", summary="Set the Q-matrix", openapi_extra=needs("train", **Q_MATRIX))
async def set_q_matrix(
    request: Request, state: AppState, name: ExampleName, options: Annotated[QMatrixOptions, Query()]
) -> QMatrixReceipt:
    """One row of `exercise_id` and `concept_id` for each concept of each exercise. Later jobs use it."""
    return await with_file(
        request, lambda file: uploads.set_q_matrix(state.database, _upload(request, name, file), options)
    )


@router.post(
    "/datasets/{name}/records",
    summary="Upload records",
    status_code=201,
    openapi_extra=needs("log", "train", **RECORDS),
)
async def add_records(
    request: Request,
    state: AppState,
    name: Annotated[Name, Path(**example("students"))],
    options: Annotated[RecordOptions, Query()],
    idempotency_key: IdempotencyKey = None,
) -> RecordsReceipt:
    """One row for each record. Columns that look protected or like ids are dropped, unless `keep` names them.

    The first upload creates the dataset and settles its columns, which needs scope `train`. Later ones append.
    """
    return await with_file(
        request,
        lambda file: record_uploads.add_records(state.database, _upload(request, name, file, idempotency_key), options),
    )


@router.get("/datasets", summary="List datasets", openapi_extra=needs("train"))
def list_datasets(state: AppState, paging: PageQuery) -> Page[Dataset]:
    with state.database.read() as connection:
        return datasets.list_datasets(connection, paging)


@router.get("/datasets/{name}", summary="Read a dataset's totals", openapi_extra=needs("train"))
def read_dataset(state: AppState, name: DemoName) -> DatasetDetail:
    with state.database.read() as connection:
        return datasets.describe_dataset(connection, name)


@router.delete("/datasets/{name}", summary="Delete a dataset", status_code=204, openapi_extra=needs("admin"))
def delete_dataset(state: AppState, name: ExampleName) -> None:
    """Removes its rows and its pseudo-group matrices. Versions that were trained on it stay."""
    datasets.delete_dataset(state.database, name)
