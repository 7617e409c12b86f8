"""`fairwisa-published`: the paper's min step, which trains a new model with free parameters for each learner.

Those parameters are personal data. They are kept apart from the version, which holds the exercise side alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from app.core import bundles, metrics
from app.core.alpha import DEFAULT_BUDGET, Choice
from app.core.cognitive.backbones.base import Backbone, Floats, bank_and_concept_means
from app.core.cognitive.cohort import Cohort
from app.core.cognitive.holdout import left_out
from app.core.cognitive.judge import Judge
from app.core.cognitive.model import Model
from app.core.cognitive.published_networks import FREE_MODELS, FreeModel, free_model_for
from app.core.cognitive.published_training import BLOCK, Fitted, fit_free, l_total, tuned_schedule
from app.core.cognitive.responses import Responses
from app.core.cognitive.training import as_pretrained
from app.core.devices import CPU
from app.core.metrics import Figures
from app.core.progress import Progress, ignore, part

SECTION = "published"


@dataclass(frozen=True)
class Published:
    """A version's content. Its plain fields come from `base`, and its fair ones from `fair` and a learner's row."""

    base: Model
    fair: FreeModel
    threshold: float

    def to_bytes(self) -> bytes:
        """`Model.from_bytes` reads these bytes as the base model."""
        header, sections = bundles.unpack(self.base.to_bytes(), CPU)
        own = {"model": self.fair.name, "threshold": self.threshold}
        return bundles.pack(header | {SECTION: own}, sections | {SECTION: self.fair.tensors})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self | None:
        """None for a version of another method."""
        header, sections = bundles.unpack(data, CPU)
        if SECTION not in header:
            return None
        base, own = Model.from_bytes(data), header[SECTION]
        return cls(base, FREE_MODELS[own["model"]](sections[SECTION], base.backbone.q_matrix), own["threshold"])

    def predict(
        self, rows: Floats, learner: NDArray[np.int32], exercise: NDArray[np.int32]
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """`fair_probability` and `predicted` for pairs. `learner` indexes `rows`. A new exercise gets the prior."""
        known = torch.as_tensor(np.minimum(exercise, len(self.base.exercise_ids)))
        chance = self._with(rows).logits(torch.tensor(learner), known).sigmoid().numpy()
        return chance, chance >= self.threshold

    def share_right(self, rows: Floats, concepts: Sequence[int] | None = None) -> Floats:
        """`fair_proficiency`, and then `fair_mastery` of `concepts` or of all: (rows, 1 + concepts)."""
        fitted, bank = self._with(rows), torch.arange(len(self.base.exercise_ids) + 1)
        columns, shares = slice(None) if concepts is None else [0, *(concept + 1 for concept in concepts)], []
        for learners in torch.arange(len(rows)).split(max(1, BLOCK // len(bank))):
            chances = fitted.logits(learners.repeat(len(bank)), bank.repeat_interleave(len(learners))).sigmoid()
            shares.append(bank_and_concept_means(chances.view(len(bank), len(learners)), self.fair.q_matrix)[columns])
        return torch.cat(shares, 1).T.numpy()

    def _with(self, rows: Floats) -> Fitted:
        if rows.shape[1:] != (self.fair.width,):
            raise ValueError(f"A learner's row has {self.fair.width} numbers under this version.")
        return Fitted(self.fair, torch.tensor(rows, dtype=torch.float32))


@dataclass(frozen=True)
class PublishedTrained:
    """A fair model, with its own and its base's figures on the same held-out responses and pseudo-groups."""

    model: Published
    learners: Floats  # (learners, d), in the order of the cohort's ids
    choice: Choice
    held_out: Figures
    base_held_out: Figures
    prior_weight: float


def fair_train_published(
    model: Model,
    cohort: Cohort,
    group: Tensor,
    *,
    alpha: float | None = None,
    max_relative_auc_loss: float = DEFAULT_BUDGET,
    progress: Progress = ignore,
) -> PublishedTrained:
    """Step 3 as published. Settles alpha and takes its figures on the held-out responses, then fits on everything."""
    cohort = as_pretrained(model, cohort)
    kind, (train, test) = free_model_for(model.backbone.name), cohort.split(model.held_out_share, model.seed)
    judge, done = Judge(model, train, test, group, part(progress, 0, 0.02)), 0.3
    schedule = tuned_schedule(kind, train, test, cohort.q_matrix, model.seed, part(progress, 0.02, done))

    def fit(responses: Responses, weight: float, until: float) -> Fitted:
        nonlocal done
        watching, done = part(progress, done, until), until
        loss = l_total(responses.correct, group[responses.learner], weight)
        return fit_free(kind, responses, cohort.q_matrix, loss, seed=model.seed, schedule=schedule, progress=watching)

    rehearsal_rate = _positive_rate(model.validation, train)

    @cache
    def rehearse(weight: float) -> tuple[Tensor, float]:
        """The held-out log odds, and their threshold."""
        fitted = fit(train, weight, done + (0.85 - done) / (5 if alpha is None else 2))
        return fitted.logits(test.learner, test.exercise), _threshold(fitted, train, rehearsal_rate)

    if alpha is None:
        choice = judge.choose_alpha(lambda weight: rehearse(weight)[0], max_relative_auc_loss, ignore)
    else:
        choice = Choice(alpha, "given", [])
    figures = judge.figures(*rehearse(choice.alpha))
    final = fit(cohort.responses, choice.alpha, 0.98)
    threshold = _threshold(final, cohort.responses, _positive_rate(model.backbone, cohort.responses))
    published, rows = Published(model, final.model, threshold), final.rows.cpu().numpy()
    return PublishedTrained(published, rows, choice, figures, judge.base, schedule.prior_weight)


def _positive_rate(backbone: Backbone, responses: Responses) -> float:
    return float((left_out(backbone, responses, ignore)[1] >= 0).double().mean())


def _threshold(fitted: Fitted, responses: Responses, positive_rate: float) -> float:
    """The threshold at which the fair model says "right" as often as the base model does."""
    return metrics.matching_threshold(fitted.logits(responses.learner, responses.exercise), positive_rate)
