"""The models of FairWISA's appendix A as the paper has them, with a row of free parameters for each learner.

Every parameter is a distance from its prior's mean. So the paper's start near 0 is a sensible model, and the prior is a
sum of squares. Without priors, a learner's few responses are learnt by heart.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar, Self

import torch
from torch import Generator, Tensor

from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.irt.estimation import irt_logits
from app.core.cognitive.backbones.ncdm.backbone import network_inputs
from app.core.cognitive.backbones.ncdm.network import NcdmNetwork
from app.core.cognitive.data.qmatrix import QMatrix

START_SPREAD = 0.01
SLOPE_SPREAD, INTERCEPT_SPREAD, OFFSET_SPREAD = 0.5, 2.0, 0.2
"""The priors' standard deviations. A learner's ability has 1."""

Normal = Callable[..., Tensor]


@dataclass(frozen=True)
class FreeModel(ABC):
    """The exercise side. The last row of an exercise's tensor stands for an exercise that the model has not seen."""

    name: ClassVar[str]
    tensors: dict[str, Tensor]
    q_matrix: QMatrix

    @classmethod
    def start(cls, learners: int, exercises: int, q_matrix: QMatrix, generator: Generator) -> tuple[Self, Tensor]:
        """A fresh model and its learners' rows, (learners, d)."""

        def normal(*shape: int) -> Tensor:
            return (torch.randn(shape, generator=generator) * START_SPREAD).to(q_matrix.exercise.device)

        model = cls(cls._start(exercises, q_matrix, normal), q_matrix)
        return model, normal(learners, model.width)

    @classmethod
    @abstractmethod
    def _start(cls, exercises: int, q_matrix: QMatrix, normal: Normal) -> dict[str, Tensor]: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """The length of a learner's row."""

    @abstractmethod
    def logits(self, rows: Tensor, learner: Tensor, exercise: Tensor) -> Tensor:
        """The log odds of a right answer for pairs of indexes, (pairs,)."""

    @abstractmethod
    def prior(self, rows: Tensor, responses: int) -> Tensor:
        """Minus the log of the priors' density."""

    def paces(self) -> dict[str, float]:
        """The tensors that learn at a share of the usual rate."""
        return {}

    def constrain(self) -> None:  # noqa: B027
        """Called after each step."""


class FreeIrt(FreeModel):
    """slope x ability + intercept."""

    name = "irt"
    dimensions: ClassVar[int] = 1

    @classmethod
    def _start(cls, exercises: int, q_matrix: QMatrix, normal: Normal) -> dict[str, Tensor]:
        return {"slopes": normal(exercises + 1, cls.dimensions), "intercept": normal(exercises + 1)}

    @property
    def width(self) -> int:
        return self.dimensions

    def logits(self, rows: Tensor, learner: Tensor, exercise: Tensor) -> Tensor:
        slopes, exercise, learner = self.tensors["slopes"], exercise.long(), learner.long()
        logit = self.tensors["intercept"].gather(0, exercise)
        # A column at a time: on a CPU, the gradient of `gather` on a vector is several times as fast as any other's.
        for dimension, (slope, ability) in enumerate(zip(slopes.T, rows.T, strict=True)):
            logit = irt_logits((slope + (dimension == 0)).gather(0, exercise), logit, ability.gather(0, learner))
        return logit

    def prior(self, rows: Tensor, responses: int) -> Tensor:
        slopes, intercept = self.tensors["slopes"], self.tensors["intercept"]
        # Priors on both factors empty any dimension weaker than their product. This is near the strength of pure noise.
        noise = 0.25 * ((responses / len(rows)) ** 0.5 + (responses / len(slopes)) ** 0.5)
        return _squares(rows, slopes[:, 0] / SLOPE_SPREAD, slopes[:, 1:] * noise, intercept / INTERCEPT_SPREAD)


class FreeMirt(FreeIrt):
    """The same with the paper's eight dimensions."""

    name = "mirt"
    dimensions = 8


class FreeNcdm(FreeModel):
    """A learner's row is a level and then, for each concept, a free distance from it."""

    name = "ncdm"

    @classmethod
    def _start(cls, exercises: int, q_matrix: QMatrix, normal: Normal) -> dict[str, Tensor]:
        links, concepts = network_inputs(q_matrix, exercises), len(q_matrix.concept_ids)
        return dict(vars(NcdmNetwork.like_irt(1 + normal(exercises + 1), normal(exercises + 1), links, concepts)))

    @property
    def width(self) -> int:
        return len(self.q_matrix.concept_ids) + 2  # exercises that the Q-matrix omits share one further concept

    def logits(self, rows: Tensor, learner: Tensor, exercise: Tensor) -> Tensor:
        first, flat = learner.long()[:, None] * self.width, rows.flatten()
        offsets = flat.gather(0, (first + 1 + self._links.concept[exercise]).flatten()).view(
            len(first), self._links.width
        )
        return self._network.logits(
            flat.gather(0, first[:, 0])[:, None] + OFFSET_SPREAD * offsets, exercise, self._links
        )

    def prior(self, rows: Tensor, responses: int) -> Tensor:
        network = self._network
        shared = network.first - network.first.mean(0)
        own = network.difficulty / INTERCEPT_SPREAD, network.log_discrimination / SLOPE_SPREAD
        return _squares(rows, *own, shared / OFFSET_SPREAD)

    def paces(self) -> dict[str, float]:
        """At the full rate, the layers grow until they undo the prior on the learners."""
        return dict.fromkeys(self.tensors.keys() - {"difficulty", "log_discrimination"}, 0.01)

    def constrain(self) -> None:
        self._network.clip_weights()

    @cached_property
    def _network(self) -> NcdmNetwork:
        return NcdmNetwork(*(self.tensors[field.name] for field in fields(NcdmNetwork)))

    @cached_property
    def _links(self) -> Links:
        return network_inputs(self.q_matrix, len(self.tensors["difficulty"]) - 1)


def _squares(*tensors: Tensor) -> Tensor:
    return torch.stack([tensor.square().sum() for tensor in tensors]).sum() / 2


FREE_MODELS: dict[str, type[FreeModel]] = {model.name: model for model in (FreeIrt, FreeMirt, FreeNcdm)}


def free_model_for(backbone: str) -> type[FreeModel]:
    """The paper's model nearest to a backbone: `mirt-concept` has MIRT, and `concept` and `irt-3pl` have IRT."""
    return FREE_MODELS.get(backbone.partition("-")[0], FreeIrt)
