"""Lists, a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, RowMapping, Select, func, select

T = TypeVar("T")

MAX_ID = 2**31 - 1


class Paging(BaseModel):
    """Which part of a list to give."""

    model_config = ConfigDict(extra="forbid")

    limit: int = Field(100, ge=1, le=10_000, description="The most items to give.")
    offset: int = Field(0, ge=0, le=MAX_ID, description="How many items to pass over.")


@dataclass(frozen=True)
class Page(Generic[T]):
    """`next_offset` is null on the last page."""

    items: list[T]
    total: int
    next_offset: int | None


def page_of(items: list[T], total: int, paging: Paging) -> Page[T]:
    end = paging.offset + paging.limit
    return Page(items, total, end if end < total else None)


def fetch_page(
    connection: Connection, query: Select[*tuple[Any, ...]], paging: Paging, view: Callable[[RowMapping], T]
) -> Page[T]:
    """One page of an ordered query's rows, each through `view`."""
    total = connection.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    rows = connection.execute(query.limit(paging.limit).offset(paging.offset)).mappings().all()
    return page_of([view(row) for row in rows], total, paging)
