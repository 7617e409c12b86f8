"""Pseudo-group matrices."""

from typing import Annotated

from fastapi import Query

from app.api.guard import Admin, MayTrain, keyed_router
from app.api.parameters import AppState, FirstNumber, PageQuery
from app.services.fields import Name
from app.services.training import pseudo_groups
from app.services.training.pseudo_groups import Membership, PseudoGroups
from app.storage.paging import Page, Paging

router = keyed_router("Pseudo-groups")


class MatrixQuery(Paging):
    model: Name | None = None


@router.get("/pseudo-groups", summary="List pseudo-group matrices")
def list_matrices(principal: MayTrain, state: AppState, query: Annotated[MatrixQuery, Query()]) -> Page[PseudoGroups]:
    with state.database.read() as connection:
        return pseudo_groups.list_matrices(connection, principal, query, query.model)


@router.get("/pseudo-groups/{id}", summary="Read a matrix's summary")
def read_matrix(principal: MayTrain, state: AppState, id: FirstNumber) -> PseudoGroups:
    """Pseudo-groups of learners are close to bands of ability, and `ability_correlation` says how close."""
    with state.database.read() as connection:
        return pseudo_groups.view(pseudo_groups.find_matrix(connection, principal, id))


@router.get("/pseudo-groups/{id}/rows", summary="List a matrix's rows")
def list_rows(principal: Admin, state: AppState, id: FirstNumber, paging: PageQuery) -> Page[Membership]:
    """These are personal data."""
    with state.database.read() as connection:
        return pseudo_groups.list_rows(connection, principal, id, paging)


@router.delete("/pseudo-groups/{id}", summary="Delete a matrix", status_code=204)
def delete_matrix(principal: Admin, state: AppState, id: FirstNumber) -> None:
    """Fair versions that were trained on it stay as they are."""
    with state.database.write() as connection:
        pseudo_groups.delete_matrix(connection, principal, id)
    state.database.empty_log()
