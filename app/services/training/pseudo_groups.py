"""Pseudo-group matrices as their callers see them."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from app.problems import NotFoundError
from app.services.auth import audit_trail
from app.services.auth.principal import Principal
from app.storage import queries
from app.storage.database import Connection, Row
from app.storage.paging import Page, Paging, page_of


class PseudoGroups(BaseModel):
    """The groups that the base version treats most differently. They are not demographic groups."""

    model_config = ConfigDict(extra="allow")

    id: int
    model: str
    base_version: int
    job: int
    rows: int
    sizes: list[int]
    l_fair: float = Field(description="The unfairness between these groups. It is no evidence about real ones.")
    created_at: datetime


class Membership(BaseModel):
    id: str = Field(description="The learner's or record's id. A record with none has its position, from 0.")
    groups: list[int] = Field(description="Positions in `sizes`. A learner is in one group, a record in several.")


def view(row: Row) -> PseudoGroups:
    named = {name: row[name] for name in ("id", "model", "base_version", "created_at")}
    return PseudoGroups.model_validate({**row["summary"], **named, "job": row["job_id"]})


def find_matrix(connection: Connection, principal: Principal, matrix_id: int) -> Row:
    if (row := queries.pseudo_groups.with_id(connection, matrix_id)) is None:
        raise NotFoundError(f"There is no pseudo-group matrix {matrix_id}. A `group-inference` job makes one.")
    principal.check(row["dataset"], row["model"])
    return row


def list_matrices(
    connection: Connection, principal: Principal, paging: Paging, model: str | None
) -> Page[PseudoGroups]:
    return queries.pseudo_groups.page(connection, principal.limits, model, paging).map(view)


def delete_matrix(connection: Connection, principal: Principal, matrix_id: int) -> None:
    """Fair versions that were trained on it stay as they are."""
    model = find_matrix(connection, principal, matrix_id)["model"]
    audit_trail.record(connection, principal, "delete", model=model, pseudo_groups=matrix_id)
    queries.pseudo_groups.remove(connection, matrix_id)


def list_rows(connection: Connection, principal: Principal, matrix_id: int, paging: Paging) -> Page[Membership]:
    matrix = find_matrix(connection, principal, matrix_id)
    ids, membership = queries.pseudo_groups.rows(connection, matrix, paging.offset, paging.offset + paging.limit)
    items = [Membership(id=name, groups=row.nonzero()[0].tolist()) for name, row in zip(ids, membership, strict=True)]
    return page_of(items, matrix["summary"]["rows"], paging)
