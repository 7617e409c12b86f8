"""Models, their versions and the aliases that name them."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from app.problems import ConflictError, ForbiddenError, NotFoundError
from app.services.auth import audit_trail
from app.services.auth.principal import Principal
from app.services.fields import KindName
from app.storage import queries
from app.storage.database import Connection, Row
from app.storage.paging import Page, Paging

LIVE = "live"


class Model(BaseModel):
    name: str
    kind: KindName
    live_version: int
    aliases: dict[str, int]
    created_at: datetime


class Lineage(BaseModel):
    """An imported version has only the `dataset` that was named for it."""

    dataset: str | None = None
    dataset_sequence: int | None = Field(None, description="The last change of the dataset that the version saw.")
    job: int | None = None
    base_version: int | None = None
    pseudo_groups: int | None = None
    linked_to: int | None = Field(None, description="The version whose scale this one was put on.")


class Version(BaseModel):
    model: str
    version: int
    kind: KindName
    fair: bool
    lineage: Lineage
    settings: dict[str, Any] = Field(description="What was asked for, and what was chosen.")
    figures: dict[str, Any] = Field(description="The size of the data, and results on the part that was held out.")
    created_at: datetime


@dataclass(frozen=True)
class Draft:
    """A version apart from any store: its content, and what is shown about it."""

    kind: KindName
    fair: bool
    settings: dict[str, Any]
    figures: dict[str, Any]
    content: bytes
    learners: tuple[list[str], NDArray[np.float32]] | None = None
    """Ids and parameters, under a method that stores them. They are no part of the version, or of its bundle."""


def look_up(connection: Connection, principal: Principal, name: str, *, lock: bool = False) -> Row | None:
    principal.check_model(name)
    model = queries.models.named(connection, name, lock=lock)
    if model and queries.models.is_closed(connection, model["id"], principal.limits):
        raise ForbiddenError(
            "This key is limited to some datasets, and the model has a version from another or from none. Use another "
            "key. One that names the model in its `models` also reaches the versions that have no dataset."
        )
    return model


def find_model(connection: Connection, principal: Principal, name: str, *, lock: bool = False) -> Row:
    if (row := look_up(connection, principal, name, lock=lock)) is None:
        raise NotFoundError(f"There is no model `{name}`. A job creates it as it succeeds, and GET /models lists them.")
    return row


def check_kind(model: Row | None, kind: KindName) -> None:
    if model is not None and model["kind"] != kind:
        raise ConflictError(f"Model `{model['name']}` is for {model['kind']}, not {kind}. Use another name.")


def describe_model(connection: Connection, model: Row) -> Model:
    numbers = {name: alias["version"] for name, alias in queries.models.aliases_of(connection, model["id"]).items()}
    return Model.model_validate({**model, "aliases": numbers, "live_version": numbers[LIVE]})


def list_models(connection: Connection, principal: Principal, paging: Paging) -> Page[Model]:
    return queries.models.page(connection, principal.limits, paging).map(partial(describe_model, connection))


def delete_model(connection: Connection, principal: Principal, name: str) -> None:
    """With all its versions, aliases and pseudo-groups."""
    model_id = find_model(connection, principal, name, lock=True)["id"]
    if training := queries.jobs.active(connection, model=name):
        raise ConflictError(f"Job {training[0]} is training model `{name}`. Cancel it, or wait until it ends.")
    ended = _delete_sessions(connection, [version["id"] for version in queries.versions.of_model(connection, model_id)])
    queries.models.remove(connection, model_id)
    audit_trail.record(connection, principal, "delete", model=name, sessions=ended)


def find_version(connection: Connection, principal: Principal, name: str, number: int) -> Row:
    return resolve(connection, principal, f"{name}@{number}")


def resolve(connection: Connection, principal: Principal, reference: str) -> Row:
    """The version that `name`, `name@3` or `name@alias` stands for. A job may yet move one that is `provisional`."""
    name, at, label = reference.partition("@")
    principal.check_model(name)
    if label.isdecimal():
        row = queries.versions.numbered(connection, name, int(label))
        absent = NotFoundError(f"Model `{name}` has no version {label}. GET /models/{{name}}/versions lists them.")
    else:
        label = label if at else LIVE
        row, absent = queries.versions.aliased(connection, name, label), no_alias(name, label)
    if row is None:
        find_model(connection, principal, name)
        raise absent
    principal.check_dataset(row["lineage"]["dataset"])
    return row


def list_versions(connection: Connection, principal: Principal, name: str, paging: Paging) -> Page[Version]:
    model_id = find_model(connection, principal, name)["id"]
    return queries.versions.page(connection, model_id, paging).map(Version.model_validate)


def draft_of(connection: Connection, version: Row) -> Draft:
    if not (content := queries.versions.content(connection, version["id"])):
        raise NotFoundError(f"Version {version['version']} of model `{version['model']}` was deleted. Name another.")
    return Draft(version["kind"], version["fair"], version["settings"], version["figures"], content)


def add_version(
    connection: Connection, principal: Principal, name: str, draft: Draft, lineage: Lineage, dataset_id: int | None
) -> dict[str, int]:
    """Gives the new `version` and the `live_version`. Until it is set, `live` goes to the first fair version."""
    principal.check(lineage.dataset, name)
    queries.models.add_if_missing(connection, name, draft.kind)
    check_kind(model := find_model(connection, principal, name, lock=True), draft.kind)
    number = queries.models.next_number(connection, model["id"])
    shown = {"fair": draft.fair, "settings": draft.settings, "figures": draft.figures, "lineage": lineage.model_dump()}
    version_id = queries.versions.add(
        connection, draft.content, model_id=model["id"], version=number, dataset_id=dataset_id, **shown
    )
    if draft.learners:
        queries.versions.add_learners(connection, version_id, *draft.learners)
    live = queries.models.aliases_of(connection, model["id"]).get(LIVE)
    if live is not None:
        if not (draft.fair and live["provisional"]):
            return {"version": number, "live_version": live["version"]}
        moved = {"alias": LIVE, "version": number, "previous_version": live["version"]}
        audit_trail.record(connection, principal, "move-alias", model=name, **moved)
    queries.models.point(connection, model["id"], LIVE, version_id=version_id, provisional=not draft.fair)
    return {"version": number, "live_version": number}


def delete_version(connection: Connection, principal: Principal, name: str, number: int) -> None:
    model = describe_model(connection, find_model(connection, principal, name, lock=True))
    version_id = find_version(connection, principal, name, number)["id"]
    for alias in (alias for alias, named in model.aliases.items() if named == number):
        raise ConflictError(f"Alias `{alias}` names version {number} of model `{name}`. Move the alias first.")
    ended = _delete_sessions(connection, [version_id])
    queries.versions.remove(connection, version_id)
    audit_trail.record(connection, principal, "delete", model=name, version=number, sessions=ended)


def _delete_sessions(connection: Connection, version_ids: list[int]) -> int:
    """A learner's score must stay open to being defended, so their sessions are not among those."""
    ended, left = queries.sessions.remove_unclaimed(connection, version_ids)
    if left:
        raise ConflictError(
            f"{left:,} finished or running sessions rest on this. Delete or erase them first: "
            "GET /models/{name}/sessions lists them."
        )
    return ended


def no_alias(name: str, alias: str) -> NotFoundError:
    return NotFoundError(f"Model `{name}` has no alias `{alias}`. GET /models/{{name}} lists its aliases.")
