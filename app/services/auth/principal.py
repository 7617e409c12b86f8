"""Who is asking, and which datasets and models they may reach. The look-ups of each service check this."""

from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, true

from app.problems import ForbiddenError

Scope = Literal["diagnose", "log", "sessions", "train", "monitor", "admin"]
ALL_SCOPES: frozenset[Scope] = frozenset(get_args(Scope))


@dataclass(frozen=True)
class Caller:
    """None stands for no limit."""

    name: str
    key_id: int | None = None
    scopes: frozenset[Scope] = ALL_SCOPES
    datasets: frozenset[str] | None = None
    models: frozenset[str] | None = None
    expires_at: datetime | None = None
    requests_per_minute: int | None = None


OPERATOR = Caller("command line")
"""Workers and commands hold the database's own credentials."""

caller: ContextVar[Caller] = ContextVar("caller", default=OPERATOR)


def check(*, dataset: str | None = None, model: str | None = None) -> None:
    """Refuses a name that the caller may not reach, whether or not it exists."""
    asking = caller.get()
    for kind, name, allowed in (("dataset", dataset, asking.datasets), ("model", model, asking.models)):
        if name is not None and allowed is not None and name not in allowed:
            raise ForbiddenError(f"This key is limited to other {kind}s than the one that the call needs. Use another.")


def check_version(*, dataset: str | None, model: str) -> None:
    """A version with no dataset, such as a bank, is open to a key with `datasets` only if it also names the model."""
    check(dataset=dataset, model=model)
    if dataset is None and caller.get().datasets is not None and caller.get().models is None:
        raise ForbiddenError(
            "This key is limited to some datasets, and the version has none. Use a key that also names the model in "
            "its `models`."
        )


def limits() -> dict[str, list[str]]:
    """The caller's, as JSON."""
    named = {"datasets": caller.get().datasets, "models": caller.get().models}
    return {kind: sorted(names) for kind, names in named.items() if names is not None}


def check_scope(scope: Scope, what: str) -> None:
    if scope not in caller.get().scopes:
        raise ForbiddenError(f"{what} needs a key that also has scope `{scope}`.")


def check_unlimited() -> None:
    """For what spans every dataset and model."""
    if caller.get().datasets is not None or caller.get().models is not None:
        raise ForbiddenError("This call needs a key that is not limited to some datasets or models.")


def reachable(
    *, dataset: ColumnElement[Any] | None = None, model: ColumnElement[Any] | None = None
) -> ColumnElement[bool]:
    """The filter for a list, given the columns that hold names. A null dataset is as in `check_version`."""
    condition: ColumnElement[bool] = true()
    asking = caller.get()
    if dataset is not None and asking.datasets is not None:
        named = dataset.in_(asking.datasets)
        condition &= dataset.is_not(None) & named if asking.models is None else dataset.is_(None) | named
    if model is not None and asking.models is not None:
        condition &= model.in_(asking.models)
    return condition
