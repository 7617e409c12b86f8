"""Finding and listing datasets and their uploads."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from app.problems import NotFoundError
from app.services.auth.principal import Principal
from app.services.fields import KindName
from app.storage import queries
from app.storage.database import Connection, Row
from app.storage.paging import Page, Paging


class Dataset(BaseModel):
    name: str
    kind: KindName
    rows: int = Field(description="Every stored attempt or record. An answer that was sent again counts once.")
    sequence: int = Field(description="Counts the dataset's changes. A version records the last that it saw.")
    options: dict[str, Any] = Field(description="What earlier uploads were given, and later ones will use.")
    created_at: datetime


class QMatrixSize(BaseModel):
    exercises: int
    concepts: int


class DatasetDetail(Dataset):
    """For records, these three are null."""

    learners: int | None = None
    exercises: int | None = None
    q_matrix: QMatrixSize | None = None


class StoredUpload(BaseModel):
    """An upload's receipt."""

    model_config = ConfigDict(extra="allow")

    upload: int
    rows: int
    created_at: datetime


def look_up(connection: Connection, principal: Principal, name: str, *, lock: bool = False) -> Row | None:
    principal.check_dataset(name)
    row = queries.datasets.named(connection, name, lock=lock)
    return row if row and row["sequence"] else None


def find_dataset(connection: Connection, principal: Principal, name: str, *, lock: bool = False) -> Row:
    if (row := look_up(connection, principal, name, lock=lock)) is None:
        raise NotFoundError(f"There is no dataset `{name}`. An upload creates it, and GET /datasets lists them.")
    return row


def list_datasets(connection: Connection, principal: Principal, paging: Paging) -> Page[Dataset]:
    return queries.datasets.page(connection, principal.limits, paging).map(Dataset.model_validate)


def list_uploads(connection: Connection, principal: Principal, name: str, paging: Paging) -> Page[StoredUpload]:
    """Of responses or records, newest first."""
    page = queries.uploads.page(connection, find_dataset(connection, principal, name)["id"], paging)
    return page.map(lambda row: StoredUpload(**row["receipt"], created_at=row["created_at"]))
