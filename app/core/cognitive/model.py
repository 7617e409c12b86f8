"""A version's content: exercise parameters, the Q-matrix and settings. It holds no learner."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Self

import torch

from app.core import bundles
from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.backbones.logistic import Yardstick
from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.data.attempts import Repeats
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.fairness.method import FairMethod
from app.core.cognitive.fairness.registry import METHODS
from app.core.cognitive.linking.scale import Normal, Scale
from app.core.cognitive.scoring.exercise_statistics import ExerciseFit, ExerciseTable
from app.core.devices import CPU

BASE_THRESHOLD = 0.5
"""The calibrated chance from which the decision is "right", where there is no fair one."""


@dataclass(frozen=True)
class ResponseModel:
    """A base model or, with what a fairness method adds, a fair one."""

    exercise_ids: list[str]
    backbone: Backbone
    """Fitted on every response, in standard deviations of its own cohort. This one predicts."""
    validation: Backbone
    """Fitted without the held-out responses, so that later steps can be judged on them too."""
    seed: int
    held_out_share: float
    exercise_fit: ExerciseFit
    repeats: Repeats = "encounters"
    half_life: float | None = None
    """In responses. With None, all of a learner's responses weigh the same."""
    fair: FairMethod | None = None
    scale: Scale = field(default_factory=Scale)

    @property
    def imported(self) -> bool:
        """Whether it is a bank that was calibrated elsewhere, and so was fitted on no response here."""
        return self.held_out_share == 0

    @cached_property
    def measure(self) -> Backbone:
        """The backbone that diagnoses, in standard deviations of the scale's prior. Unless linked, it is `backbone`."""
        return self.scale.measure(self.backbone)

    def exercise_table(self) -> ExerciseTable:
        """Parameters, fit and flags, in the order of `exercise_ids`. They are the base model's."""
        return ExerciseTable.of(self.backbone, self.exercise_fit, self.scale.cohort)

    def to_bytes(self) -> bytes:
        q_matrix = self.backbone.q_matrix
        header = {
            "backbone": self.backbone.name,
            "exercise_ids": self.exercise_ids,
            "concept_ids": q_matrix.concept_ids,
            "seed": self.seed,
            "held_out_share": self.held_out_share,
            "repeats": self.repeats,
            "half_life": self.half_life,
            "threshold": BASE_THRESHOLD,
            "prior": asdict(self.scale.prior),
            "cohort": asdict(self.scale.cohort),
        }
        sections = {
            "backbone": self.backbone.tensors(),
            "validation": self.validation.tensors(),
            "q_matrix": {"exercise": q_matrix.exercise, "concept": q_matrix.concept},
            "exercise_fit": {name: tensor for name, tensor in vars(self.exercise_fit).items() if tensor is not None},
            "yardstick": {} if self.scale.yardstick is None else vars(self.scale.yardstick),
        }
        fair_header, fair_sections = ({}, {}) if self.fair is None else self.fair.stored()
        return bundles.pack(header | fair_header, sections | fair_sections)

    @classmethod
    def from_bytes(cls, data: bytes, device: torch.device = CPU) -> Self:
        header, sections = bundles.unpack(data, device)
        q_matrix = QMatrix(header["concept_ids"], **sections["q_matrix"])
        kind = BACKBONES[header["backbone"]]
        fair = (method.from_stored(header, sections, q_matrix) for method in METHODS.values())
        prior, cohort = (Normal(**header.get(name, {})) for name in ("prior", "cohort"))
        return cls(
            exercise_ids=header["exercise_ids"],
            backbone=kind.from_tensors(sections["backbone"], q_matrix),
            validation=kind.from_tensors(sections["validation"], q_matrix),
            seed=header["seed"],
            held_out_share=header["held_out_share"],
            exercise_fit=ExerciseFit(**sections["exercise_fit"]),
            repeats=header["repeats"],
            half_life=header["half_life"],
            fair=next(filter(None, fair), None),
            scale=Scale(prior, cohort, Yardstick(**sections["yardstick"]) if "yardstick" in sections else None),
        )
