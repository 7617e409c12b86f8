"""A version's content: exercise parameters, the Q-matrix and settings. It holds no learner."""

from dataclasses import dataclass
from typing import Self

import torch

from app.core import bundles
from app.core.cognitive.backbones import BACKBONES
from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.fair_layer import FairLayer
from app.core.cognitive.qmatrix import QMatrix
from app.core.cognitive.responses import CPU


@dataclass(frozen=True)
class Model:
    """A base model or, with a fair layer, a fair one."""

    exercise_ids: list[str]
    backbone: Backbone
    """Fitted on every response. This one serves."""
    validation: Backbone
    """Fitted without the held-out responses, so that later steps can be judged on them too."""
    seed: int
    held_out_share: float
    fair: FairLayer | None = None
    threshold: float = 0.5
    """The chance, fair where there is one, from which the decision is "right"."""

    def to_bytes(self) -> bytes:
        q_matrix = self.backbone.q_matrix
        header = {
            "backbone": self.backbone.name,
            "exercise_ids": self.exercise_ids,
            "concept_ids": q_matrix.concept_ids,
            "seed": self.seed,
            "held_out_share": self.held_out_share,
            "threshold": self.threshold,
        }
        sections = {
            "backbone": self.backbone.tensors(),
            "validation": self.validation.tensors(),
            "q_matrix": {"exercise": q_matrix.exercise, "concept": q_matrix.concept},
            "fair": {} if self.fair is None else {"scale": self.fair.scale, "shift": self.fair.shift},
        }
        return bundles.pack(header, sections)

    @classmethod
    def from_bytes(cls, data: bytes, device: torch.device = CPU) -> Self:
        header, sections = bundles.unpack(data, device)
        q_matrix = QMatrix(header["concept_ids"], **sections["q_matrix"])
        kind = BACKBONES[header["backbone"]]
        return cls(
            exercise_ids=header["exercise_ids"],
            backbone=kind.from_tensors(sections["backbone"], q_matrix),
            validation=kind.from_tensors(sections["validation"], q_matrix),
            seed=header["seed"],
            held_out_share=header["held_out_share"],
            fair=FairLayer(**sections["fair"]) if "fair" in sections else None,
            threshold=header["threshold"],
        )
