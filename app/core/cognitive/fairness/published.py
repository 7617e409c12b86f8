"""`fairwisa-published`: the paper's min step, which trains a new model with free parameters for each learner."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from app.core.arrays import Floats
from app.core.bundles import Header, Sections
from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.fairness.free_models import FREE_MODELS, FreeModel, free_model_for
from app.core.cognitive.fairness.free_training import BLOCK, Fitted, fit_free, total_loss, tuned_prior_weight
from app.core.cognitive.fairness.method import FairFit, FairMethod, FairProblem, FairShares, LearnerRows, MinStep
from app.core.cognitive.linking.scale import Scale
from app.core.progress import Progress

SECTION = "published"


@dataclass(frozen=True)
class PublishedFairWisa(FairMethod):
    """The version holds the new model's exercise side. Fair figures come from that and a learner's row."""

    name = "fairwisa-published"
    stores_learners = True

    model: FreeModel

    @classmethod
    def tune(cls, problem: FairProblem, test: Responses, progress: Progress) -> dict[str, Any]:
        kind, q_matrix = free_model_for(problem.backbone.name), problem.backbone.q_matrix
        weight = tuned_prior_weight(kind, problem.responses, test, q_matrix, problem.seed, progress)
        return {"published_model": kind.name, "prior_weight": weight}

    @classmethod
    def min_step(cls, problem: FairProblem, logits: Tensor, settings: dict[str, Any]) -> MinStep:
        kind, weight = FREE_MODELS[settings["published_model"]], settings["prior_weight"]
        responses, q_matrix = problem.responses, problem.backbone.q_matrix

        def fit(alpha: float, progress: Progress) -> FairFit:
            loss = total_loss(responses.correct, problem.group[responses.learner], alpha)
            fitted = fit_free(
                kind, responses, q_matrix, loss, seed=problem.seed, prior_weight=weight, progress=progress
            )
            return FairFit(cls(fitted.model), fitted.rows)

        return fit

    def stored(self) -> tuple[Header, Sections]:
        return {SECTION: {"model": self.model.name, "threshold": self.threshold}}, {SECTION: self.model.tensors}

    @classmethod
    def from_stored(cls, header: Header, sections: Sections, q_matrix: QMatrix) -> Self | None:
        if (own := header.get(SECTION)) is None:
            return None
        return cls(FREE_MODELS[own["model"]](sections[SECTION], q_matrix), threshold=own["threshold"])

    def logits(self, calibrated: Tensor, learner: Tensor, exercise: Tensor, rows: Tensor | None = None) -> Tensor:
        if rows is None:
            return torch.full_like(calibrated, torch.nan)
        return Fitted(self.model, rows).logits(learner, exercise)

    def shares(self, backbone: Backbone, scale: Scale) -> FairShares:
        """The means of a learner's fair chances over the bank and over each concept."""
        bank = torch.arange(len(backbone.curves(torch.zeros(1))))

        def fair_shares(share_right: Floats, columns: NDArray[np.intp] | None, rows: LearnerRows | None) -> Floats:
            fair = np.full_like(share_right, np.nan)
            if rows is None:
                return fair
            fitted, with_row = Fitted(self.model, torch.tensor(rows)), np.flatnonzero(~np.isnan(rows[:, 0]))
            for some in torch.as_tensor(with_row).split(max(1, BLOCK // len(bank))):
                chances = fitted.logits(some.repeat(len(bank)), bank.repeat_interleave(len(some))).sigmoid()
                means = backbone.q_matrix.bank_and_concept_means(chances.view(len(bank), len(some))).T.numpy()
                fair[some.numpy()] = means if columns is None else means[:, columns]
            return fair

        return fair_shares

    @property
    def row_width(self) -> int:
        return self.model.width
