"""One seed's split and base model, which every method starts from, and what a method is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from torch import Tensor

from app.core.cognitive.fairness.free_training import Loss
from app.core.evaluation.audit.inputs import Attribute, Floats, Indexes, Mask

TEST_SHARE = 0.2


class Bench(ABC):
    """A method gives the log odds of the bench's queries, of which the first are the test rows."""

    seed: int
    budget: float
    backbone: str
    people: int
    test_person: Indexes
    test_label: Mask
    base: Tensor
    """The base model's log odds of the queries."""
    centre: Tensor
    """The log odds that an average person has for them."""
    person: Tensor  # (training rows,)
    label: Tensor  # (training rows,)

    @abstractmethod
    def fit(self, loss: Loss) -> Tensor:
        """Trains a fresh model under `loss`, and gives its log odds of the queries."""

    @abstractmethod
    def features(self) -> Tensor:
        """What the base model knows of each training row, (training rows, d)."""

    @abstractmethod
    def standing(self, chance: Floats) -> Floats:
        """From the queries' chances to a figure that ranks people."""

    @abstractmethod
    def pseudo_groups(self) -> list[Attribute]:
        """The groupings of people that the methods without attributes use."""

    def levels(self, attribute: Attribute) -> Tensor:
        """Each training row's level, or -1."""
        return self.person.new_tensor(attribute.codes)[self.person].long()


B = TypeVar("B", bound=Bench, contravariant=True)


@dataclass(frozen=True)
class Method(Generic[B]):
    """A way to train, with the one setting that is varied. Without a `setting` it runs once."""

    name: str
    title: str
    train: Callable[[B, float], Tensor]
    setting: str = ""
    values: Sequence[float] = (0,)
    """From the weakest to the strongest."""
    attribute: str | None = None
    """The true attribute that it trains on."""


@dataclass(frozen=True)
class Informed(Generic[B]):
    """A method that needs a true attribute, and so runs once for each."""

    name: str
    title: str
    train: Callable[[B, Tensor, float], Tensor]
    """Takes each training row's level."""
    setting: str
    values: Sequence[float]

    def on(self, attribute: Attribute) -> Method[B]:
        def train(bench: B, value: float) -> Tensor:
            return self.train(bench, bench.levels(attribute), value)

        return Method(self.name, self.title, train, self.setting, self.values, attribute.name)
