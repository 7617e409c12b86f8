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
    """The filter for a list, given the columns that hold names."""
    condition: ColumnElement[bool] = true()
    for column, allowed in ((dataset, caller.get().datasets), (model, caller.get().models)):
        if column is not None and allowed is not None:
            condition &= column.is_(None) | column.in_(allowed)
    return condition
