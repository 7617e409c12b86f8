"""Models and their versions."""

from app.api.guard import Admin, MayTrain, keyed_router
from app.api.parameters import AppState, DemoName, FirstNumber, PageQuery
from app.services.registry import models
from app.services.registry.models import Model, Version
from app.storage.paging import Page

router = keyed_router("Models")


@router.get("/models", summary="List models")
def list_models(principal: MayTrain, state: AppState, paging: PageQuery) -> Page[Model]:
    with state.database.read() as connection:
        return models.list_models(connection, principal, paging)


@router.get("/models/{name}", summary="Read a model and its aliases")
def read_model(principal: MayTrain, state: AppState, name: DemoName) -> Model:
    with state.database.read() as connection:
        return models.describe_model(connection, models.find_model(connection, principal, name))


@router.get("/models/{name}/versions", summary="List a model's versions")
def list_versions(principal: MayTrain, state: AppState, name: DemoName, paging: PageQuery) -> Page[Version]:
    with state.database.read() as connection:
        return models.list_versions(connection, principal, name, paging)


@router.get("/models/{name}/versions/{n}", summary="Read a version")
def read_version(principal: MayTrain, state: AppState, name: DemoName, n: FirstNumber) -> Version:
    """Its lineage, settings and held-out figures. L_fair is between pseudo-groups, and says nothing of real groups."""
    with state.database.read() as connection:
        return Version.model_validate(models.find_version(connection, principal, name, n))


@router.delete("/models/{name}/versions/{n}", summary="Delete a version", status_code=204)
def delete_version(principal: Admin, state: AppState, name: DemoName, n: FirstNumber) -> None:
    """Not one that an alias names, or that a running test or a learner's finished one rests on.

    Its other sessions go with it. Its number is not used again.
    """
    with state.changing_names() as connection:
        models.delete_version(connection, principal, name, n)
    state.database.empty_log()


@router.delete("/models/{name}", summary="Delete a model", status_code=204)
def delete_model(principal: Admin, state: AppState, name: DemoName) -> None:
    """With all its versions, aliases and pseudo-group matrices."""
    with state.changing_names() as connection:
        models.delete_model(connection, principal, name)
    state.database.empty_log()
