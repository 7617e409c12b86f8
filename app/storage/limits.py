"""The datasets and models that a key is limited to, as a test of names and as a filter for lists."""

from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import ColumnElement, true


@dataclass(frozen=True)
class Limits:
    """None stands for no limit."""

    datasets: frozenset[str] | None
    models: frozenset[str] | None

    @classmethod
    def of(cls, stored: Any) -> Self:
        """From a mapping that may have a list of each."""
        return cls(*(None if stored.get(kind) is None else frozenset(stored[kind]) for kind in ("datasets", "models")))

    def as_json(self) -> dict[str, list[str]]:
        return {kind: sorted(names) for kind, names in vars(self).items() if names is not None}

    def allow_dataset(self, name: str | None) -> bool:
        """A version with no dataset, such as a bank, is open to a key with `datasets` only if it also names models."""
        return self.datasets is None or (self.models is not None if name is None else name in self.datasets)

    def allow_model(self, name: str) -> bool:
        return self.models is None or name in self.models

    def filter(self, dataset: ColumnElement[Any], model: ColumnElement[Any] | None = None) -> ColumnElement[bool]:
        """The same, given the columns that hold names."""
        condition: ColumnElement[bool] = true()
        if self.datasets is not None:
            named = dataset.in_(self.datasets)
            condition &= dataset.is_(None) | named if self.allow_dataset(None) else dataset.is_not(None) & named
        return condition if model is None or self.models is None else condition & model.in_(self.models)


NO_LIMITS = Limits(None, None)
