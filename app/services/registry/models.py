"""Models, their versions and the aliases that name them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, RowMapping, delete, exists, func, insert, select, update

from app.clock import now
from app.problems import ConflictError, ForbiddenError, NotFoundError
from app.services.auth import audit_trail, principal
from app.services.datasets.catalogue import Kind
from app.storage import learner_rows
from app.storage.database import insert_missing
from app.storage.paging import MAX_ID, Page, Paging, fetch_page
from app.storage.queries import blobs
from app.storage.schema import ACTIVE, aliases, jobs, models, sessions, version_chunks, versions

LIVE = "live"


class Model(BaseModel):
    name: str
    kind: Kind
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
    kind: Kind
    fair: bool
    lineage: Lineage
    settings: dict[str, Any] = Field(description="What was asked for, and what was chosen.")
    figures: dict[str, Any] = Field(description="The size of the data, and results on the part that was held out.")
    created_at: datetime


@dataclass(frozen=True)
class Draft:
    """A version apart from any store: its content, and what is shown about it."""

    kind: Kind
    fair: bool
    settings: dict[str, Any]
    figures: dict[str, Any]
    content: bytes
    learners: tuple[list[str], NDArray[np.float32]] | None = None
    """Ids and parameters, which `fairwisa-published` alone has. They are no part of the version, or of its bundle."""


_VERSIONS = select(versions, models.c.name.label("model"), models.c.kind).join_from(versions, models)


def look_up(connection: Connection, name: str, *, lock: bool = False) -> RowMapping | None:
    """With `lock`, changes to the model's versions and aliases take turns."""
    principal.check(model=name)
    query = select(models).where(models.c.name == name)
    if principal.caller.get().datasets is not None and connection.scalar(query.where(~_all_reachable())) is not None:
        raise ForbiddenError(
            "This key is limited to some datasets, and the model has a version from another or from none. Use another "
            "key. One that names the model in its `models` also reaches the versions that have no dataset."
        )
    return connection.execute(query.with_for_update() if lock else query).mappings().first()


def reachable_versions() -> ColumnElement[bool]:
    """For a query that joins versions and models."""
    return principal.reachable(dataset=versions.c.lineage["dataset"].as_string(), model=models.c.name)


def _all_reachable() -> ColumnElement[bool]:
    """A model is as closed to a key as the most closed of its versions."""
    return ~exists().where(versions.c.model_id == models.c.id, ~reachable_versions())


def find_model(connection: Connection, name: str, *, lock: bool = False) -> RowMapping:
    if (row := look_up(connection, name, lock=lock)) is None:
        raise NotFoundError(f"There is no model `{name}`. A job creates it as it succeeds, and GET /models lists them.")
    return row


def check_kind(model: RowMapping | None, kind: Kind) -> None:
    if model is not None and model["kind"] != kind:
        raise ConflictError(f"Model `{model['name']}` is for {model['kind']}, not {kind}. Use another name.")


def describe_model(connection: Connection, model: RowMapping) -> Model:
    named = select(aliases.c.name, versions.c.version).join(versions).where(aliases.c.model_id == model["id"])
    found = dict(connection.execute(named.order_by(aliases.c.name)).all())
    return Model.model_validate({**model, "aliases": found, "live_version": found[LIVE]})


def list_models(connection: Connection, paging: Paging) -> Page[Model]:
    query = select(models).where(_all_reachable()).order_by(models.c.id)
    return fetch_page(connection, query, paging, lambda row: describe_model(connection, row))


def delete_model(connection: Connection, name: str) -> None:
    """With all its versions, aliases and pseudo-groups."""
    model_id = find_model(connection, name, lock=True)["id"]
    if job := connection.scalar(select(jobs.c.id).where(jobs.c.model == name, ACTIVE).limit(1)):
        raise ConflictError(f"Job {job} is training model `{name}`. Cancel it, or wait until it ends.")
    ended = _delete_sessions(connection, versions.c.model_id == model_id)
    connection.execute(delete(aliases).where(aliases.c.model_id == model_id))
    connection.execute(delete(models).where(models.c.id == model_id))
    audit_trail.record(connection, "delete", model=name, sessions=ended)


def find_version(connection: Connection, name: str, number: int) -> RowMapping:
    principal.check(model=name)
    query = _VERSIONS.where(models.c.name == name, versions.c.version == min(number, MAX_ID))
    if (row := connection.execute(query).mappings().first()) is None:
        find_model(connection, name)
        raise NotFoundError(f"Model `{name}` has no version {number}. GET /models/{{name}}/versions lists them.")
    principal.check_version(dataset=row["lineage"]["dataset"], model=name)
    return row


def resolve(connection: Connection, reference: str) -> tuple[RowMapping, bool]:
    """The version that `name`, `name@3` or `name@alias` stands for, and whether a job may yet change that."""
    name, at, label = reference.partition("@")
    if label.isdecimal():
        return find_version(connection, name, int(label)), False
    label = label if at else LIVE
    principal.check(model=name)
    named = _VERSIONS.add_columns(aliases.c.provisional).join(aliases, aliases.c.version_id == versions.c.id)
    if (
        row := connection.execute(named.where(models.c.name == name, aliases.c.name == label)).mappings().first()
    ) is None:
        find_model(connection, name)
        raise no_alias(name, label)
    principal.check_version(dataset=row["lineage"]["dataset"], model=name)
    return row, row["provisional"]


def list_versions(connection: Connection, name: str, paging: Paging) -> Page[Version]:
    query = _VERSIONS.where(versions.c.model_id == find_model(connection, name)["id"]).order_by(versions.c.version)
    return fetch_page(connection, query, paging, Version.model_validate)


def draft_of(connection: Connection, version: RowMapping) -> Draft:
    if not (content := blobs.get(connection, version_chunks, version["id"])):
        raise NotFoundError(f"Version {version['version']} of model `{version['model']}` was deleted. Name another.")
    return Draft(version["kind"], version["fair"], version["settings"], version["figures"], content)


def add_version(
    connection: Connection, name: str, draft: Draft, lineage: Lineage, dataset_id: int | None
) -> dict[str, int]:
    """Gives the new `version` and the `live_version`. Until it is set, `live` goes to the first fair version."""
    principal.check_version(dataset=lineage.dataset, model=name)
    insert_missing(connection, models, [{"name": name, "kind": draft.kind}])
    model = find_model(connection, name, lock=True)
    check_kind(model, draft.kind)
    number = model["last_version"] + 1
    connection.execute(update(models).where(models.c.id == model["id"]).values(last_version=number))
    row = insert(versions).values(
        model_id=model["id"],
        version=number,
        fair=draft.fair,
        dataset_id=dataset_id,
        lineage=lineage.model_dump(),
        settings=draft.settings,
        figures=draft.figures,
    )
    version_id = connection.execute(row.returning(versions.c.id)).scalar_one()
    blobs.put(connection, version_chunks, version_id, draft.content)
    if draft.learners:
        learner_rows.put(connection, version_id, *draft.learners)
    live, provisional = resolve(connection, name) if number > 1 else (None, False)
    if live is None or (draft.fair and provisional):
        if live is not None:
            moved = {"alias": LIVE, "version": number, "previous_version": live["version"]}
            audit_trail.record(connection, "move-alias", model=name, dataset=None, **moved)
        point(connection, model["id"], LIVE, version_id, provisional=not draft.fair)
    return {"version": number, "live_version": describe_model(connection, model).live_version}


def delete_version(connection: Connection, name: str, number: int) -> None:
    find_model(connection, name, lock=True)
    version_id = find_version(connection, name, number)["id"]
    if alias := connection.scalar(select(aliases.c.name).where(aliases.c.version_id == version_id).limit(1)):
        raise ConflictError(f"Alias `{alias}` names version {number} of model `{name}`. Move the alias first.")
    ended = _delete_sessions(connection, versions.c.id == version_id)
    connection.execute(delete(versions).where(versions.c.id == version_id))
    audit_trail.record(connection, "delete", model=name, version=number, sessions=ended)


def _delete_sessions(connection: Connection, which: ColumnElement[bool]) -> int:
    """Those that were abandoned, or ended with no learner. A learner's score must stay open to being defended."""
    theirs = sessions.c.version_id.in_(select(versions.c.id).where(which))
    nobodys = sessions.c.learner_id.is_(None) & sessions.c.stop_reason.is_not(None)
    ended = connection.execute(delete(sessions).where(theirs, nobodys | (sessions.c.expires_at <= now()))).rowcount
    if count := connection.scalar(select(func.count()).where(theirs)):
        raise ConflictError(
            f"{count:,} finished or running sessions rest on this. Delete or erase them first: "
            "GET /models/{name}/sessions lists them."
        )
    return ended


def point(
    connection: Connection,
    model_id: int,
    alias: str,
    version_id: int,
    *,
    provisional: bool = False,
    previous_version: int | None = None,
) -> None:
    own = {"model_id": model_id, "name": alias}
    connection.execute(delete(aliases).filter_by(**own))
    state = {"version_id": version_id, "provisional": provisional, "previous_version": previous_version}
    connection.execute(insert(aliases).values(**own, **state))


def no_alias(name: str, alias: str) -> NotFoundError:
    return NotFoundError(f"Model `{name}` has no alias `{alias}`. GET /models/{{name}} lists its aliases.")
