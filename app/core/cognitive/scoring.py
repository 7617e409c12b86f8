"""Diagnoses and predictions for any learner, seen in training or not, from their responses alone."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from app.core.cognitive.attempts import Attempts
from app.core.cognitive.backbones.base import ABILITY_GRID, bank_and_concept_means
from app.core.cognitive.model import Model
from app.core.cognitive.responses import Responses

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Diagnoses:
    """One row per learner. In the tables, column 0 is the whole bank and the others are the concepts."""

    ability: Floats
    ability_standard_error: Floats
    share_right: Floats
    standard_error: Floats
    fair_share_right: Floats | None
    response_count: NDArray[np.int32]


@dataclass(frozen=True)
class Predictions:
    """One entry per pair."""

    probability: Floats
    fair_probability: Floats | None
    predicted: NDArray[np.bool_]


class Scorer:
    """A model on the CPU, ready to serve. Exercise indexes from `len(exercise_index)` up are unknown to it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.exercise_index = {name: index for index, name in enumerate(model.exercise_ids)}
        q_matrix, exercises = model.backbone.q_matrix, len(model.exercise_ids)
        self.concept_ids = q_matrix.concept_ids
        rows = np.concatenate([np.arange(exercises), q_matrix.exercise.numpy()])
        columns = np.concatenate([np.zeros(exercises, np.int64), q_matrix.concept.numpy() + 1])
        self._counted_in = csr_array((np.ones(len(rows), np.int32), (rows, columns)))
        self._fair_map = None if model.fair is None else _FairMap(model)
        self.diagnose(self.evidence(Attempts(*(np.empty(0, kind) for kind in ("i4", "i4", "?"))), 1))  # fills caches

    def evidence(self, attempts: Attempts, learner_count: int) -> Responses:
        """Each learner's latest encounter with each known exercise."""
        latest, known = attempts.encounters("latest"), len(self.exercise_index)
        if latest.exercise.max(initial=0) >= known:
            latest = latest.take(latest.exercise < known)
        return Responses.of(latest, learner_count, known)

    def diagnose(self, responses: Responses) -> Diagnoses:
        profile = self.model.backbone.profile(responses)
        share_right = profile.share_right.numpy().clip(0, 1)
        return Diagnoses(
            ability=profile.learners.ability.numpy(),
            ability_standard_error=np.sqrt(profile.learners.variance.numpy()),
            share_right=share_right,
            standard_error=profile.standard_error.numpy(),
            fair_share_right=None if self._fair_map is None else self._fair_map(share_right),
            response_count=self._count(responses),
        )

    def predict(self, responses: Responses, learner: NDArray[np.int32], exercise: NDArray[np.int32]) -> Predictions:
        """The chance that each `learner` gets the `exercise` beside them right."""
        backbone, fair = self.model.backbone, self.model.fair
        index = torch.as_tensor(np.minimum(exercise, len(self.exercise_index)))
        logits = backbone.logits(backbone.infer(responses), torch.as_tensor(learner), index)
        chance = logits.sigmoid().numpy()
        fair_chance = None if fair is None else fair.logits(logits, index).sigmoid().numpy()
        return Predictions(
            chance, fair_chance, (chance if fair_chance is None else fair_chance) >= self.model.threshold
        )

    def _count(self, responses: Responses) -> NDArray[np.int32]:
        """How many of each learner's responses are in the bank and in each concept."""
        starts, columns = self._counted_in.indptr, self._counted_in.shape[1]
        exercise, learners = responses.exercise.numpy(), responses.learner_count
        first, length = starts[exercise], starts[exercise + 1] - starts[exercise]
        entry = np.arange(length.sum()) + (first - length.cumsum() + length).repeat(length)
        cell = responses.learner.numpy().repeat(length) * columns + self._counted_in.indices[entry]
        return np.bincount(cell, minlength=learners * columns).astype(np.int32).reshape(learners, columns)


class _FairMap:
    """Takes a calibrated share right to the fair share of a typical learner who has it.

    The map rises, so the fair figures put learners in exactly the order of the calibrated ones.
    """

    def __init__(self, model: Model) -> None:
        assert model.fair is not None
        logits, q_matrix = model.backbone.curves(ABILITY_GRID), model.backbone.q_matrix
        calibrated, fair = (
            _padded(bank_and_concept_means(z.sigmoid(), q_matrix)) for z in (logits, model.fair.curves(logits))
        )
        # Laid end to end, all columns' curves are one rising function, so one interpolation serves them all.
        self._offsets = 2.0 * np.arange(len(calibrated))
        self._calibrated, self._fair = (calibrated + self._offsets[:, None]).ravel(), fair.ravel()

    def __call__(self, share_right: Floats) -> Floats:
        fair: Floats = np.interp(share_right + self._offsets, self._calibrated, self._fair).astype(np.float32)
        return fair


def _padded(curves: Tensor) -> NDArray[np.float64]:
    """Curves (columns, grid) that never fall, and that run from 0 to 1."""
    return np.pad(curves.double().cummax(1).values.numpy(), ((0, 0), (1, 1)), constant_values=(0, 1))
