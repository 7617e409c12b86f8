"""Lists, a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Select, func, select

from app.storage.database import Connection, Row

T = TypeVar("T")
U = TypeVar("U")

MAX_ID = 2**31 - 1


class Paging(BaseModel):
    """Which part of a list to give."""

    model_config = ConfigDict(extra="forbid")

    limit: int = Field(100, ge=1, le=10_000, description="The most items to give.")
    offset: int = Field(0, ge=0, le=MAX_ID, description="How many items to pass over.")

    def filters(self) -> dict[str, Any]:
        """The fields of a subclass that were given."""
        return self.model_dump(exclude={"limit", "offset"}, exclude_none=True)


@dataclass(frozen=True)
class Page(Generic[T]):
    """`next_offset` is null on the last page."""

    items: list[T]
    total: int
    next_offset: int | None

    def map(self, view: Callable[[T], U]) -> "Page[U]":
        return Page([view(item) for item in self.items], self.total, self.next_offset)


def page_of(items: list[T], total: int, paging: Paging) -> Page[T]:
    end = paging.offset + paging.limit
    return Page(items, total, end if end < total else None)


def fetch_page(connection: Connection, query: Select[*tuple[Any, ...]], paging: Paging) -> Page[Row]:
    """One page of an ordered query's rows."""
    total = connection.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    return page_of(list(connection.execute(query.limit(paging.limit).offset(paging.offset)).mappings()), total, paging)
