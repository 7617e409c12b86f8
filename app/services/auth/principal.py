"""Who is asking, and what they may reach. Each service that looks something up takes one, and checks it."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

from app.problems import ForbiddenError
from app.storage.limits import NO_LIMITS, Limits

Scope = Literal["diagnose", "log", "sessions", "train", "monitor", "admin"]
ALL_SCOPES: frozenset[Scope] = frozenset(get_args(Scope))

_OTHER = "This key is limited to other {}s than the one that the call needs. Use another."


@dataclass(frozen=True)
class Principal:
    """Its checks refuse a name whether or not it exists."""

    name: str
    scopes: frozenset[Scope]
    limits: Limits
    key_id: int | None = None
    request_id: str | None = None

    @classmethod
    def operator(cls, name: str, limits: Limits = NO_LIMITS) -> Self:
        """Someone who holds the admin key, or the database's own credentials."""
        return cls(name, ALL_SCOPES, limits)

    def check_dataset(self, name: str | None) -> None:
        """None stands for that of a version which has none."""
        if not self.limits.allow_dataset(name):
            unnamed = "This key is limited to some datasets, and the version has none. Use one with it in `models` too."
            raise ForbiddenError(unnamed if name is None else _OTHER.format("dataset"))

    def check_model(self, name: str) -> None:
        if not self.limits.allow_model(name):
            raise ForbiddenError(_OTHER.format("model"))

    def check(self, dataset: str | None, model: str) -> None:
        """For what belongs to both, such as a version or a job."""
        self.check_model(model)
        self.check_dataset(dataset)

    def reaches(self, dataset: str | None, model: str) -> bool:
        return self.limits.allow_dataset(dataset) and self.limits.allow_model(model)

    def check_scope(self, scope: Scope, what: str) -> None:
        if scope not in self.scopes:
            raise ForbiddenError(f"{what} needs a key that also has scope `{scope}`.")

    def check_unlimited(self) -> None:
        """For what spans every dataset and model."""
        if self.limits != NO_LIMITS:
            raise ForbiddenError("This call needs a key that is not limited to some datasets or models.")
