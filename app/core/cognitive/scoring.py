"""Diagnoses and predictions for any learner, seen in training or not, from their responses alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from app.core.cognitive.attempts import Attempts, for_diagnosis
from app.core.cognitive.backbones.base import ABILITY_GRID, Floats, bank_and_concept_means
from app.core.cognitive.mastery import Diagnoses, Tally
from app.core.cognitive.model import Model
from app.core.cognitive.recency import ages, weighted
from app.core.cognitive.responses import Responses

__all__ = ["Diagnoses", "Floats", "Predictions", "Scorer"]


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
        self.concept_ids = model.backbone.q_matrix.concept_ids
        self.concept_index = {name: index for index, name in enumerate(self.concept_ids)}
        self.exercise_table = model.exercise_table()
        self._tally = Tally(model.measure)
        self._fair_map = None if model.fair is None else _FairMap(model)
        self.diagnose(self.evidence(Attempts(*(np.empty(0, kind) for kind in ("i4", "i4", "?"))), 1))  # fills caches

    def reindexed(self, attempts: Attempts, exercise_ids: Sequence[str]) -> Attempts:
        """From attempts whose exercises are indexes into `exercise_ids`."""
        unknown = len(self.exercise_index)
        index = np.array([self.exercise_index.get(name, unknown) for name in exercise_ids], np.int32)
        return replace(attempts, exercise=index[attempts.exercise])

    def evidence(self, attempts: Attempts, learner_count: int) -> Responses:
        """One response per learner and known exercise, by the model's rule, weighted where there are times."""
        counted, known = attempts.encounters(for_diagnosis(self.model.repeats)), len(self.exercise_index)
        if counted.exercise.max(initial=0) >= known:
            counted = counted.take(counted.exercise < known)
        responses = Responses.of(counted, learner_count, known)
        if self.model.half_life is None or counted.time is None:
            return responses
        return weighted(responses, ages(counted.learner, counted.correct, counted.time), self.model.half_life)

    def diagnose(self, responses: Responses, concepts: Sequence[int] | None = None) -> Diagnoses:
        """With a column for each of `concepts`, which are indexes into `concept_ids`, or else for every concept."""
        chosen = None if concepts is None else np.array(concepts, np.int64)
        columns = None if chosen is None else np.append(0, chosen + 1)
        profile, prior = self.model.measure.profile(responses, chosen), self.model.scale.prior
        ability, share_right = profile.ability, np.minimum(profile.share_right, 1)
        response_count, shortfall = self._tally(responses, ability, columns)
        return Diagnoses(
            ability=ability * prior.sd + prior.mean,
            ability_standard_error=np.sqrt(profile.variance) * prior.sd,
            share_right=share_right,
            standard_error=profile.standard_error,
            fair_share_right=None if self._fair_map is None else self._fair_map(share_right, columns),
            response_count=response_count,
            shortfall=shortfall,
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


class _FairMap:
    """Takes a calibrated share right to the fair share of a typical learner who has it.

    The map rises, so the fair figures put learners in exactly the order of the calibrated ones.
    """

    def __init__(self, model: Model) -> None:
        assert model.fair is not None
        logits, q_matrix = model.backbone.curves(model.scale.to_cohort(ABILITY_GRID)), model.backbone.q_matrix
        calibrated, fair = (
            _padded(bank_and_concept_means(z.sigmoid(), q_matrix)) for z in (logits, model.fair.curves(logits))
        )
        if model.scale.yardstick is not None:
            # A fair share is that of a learner of some other ability, whose share is then read on the yardstick.
            own, calibrated = calibrated, _padded(model.scale.yardstick.typical)
            fair = np.array([np.interp(*curves) for curves in zip(fair, own, calibrated, strict=True)])
        # Laid end to end, all columns' curves are one rising function, so one interpolation serves them all.
        self._offsets = 2.0 * np.arange(len(calibrated))
        self._calibrated, self._fair = (calibrated + self._offsets[:, None]).ravel(), fair.ravel()

    def __call__(self, share_right: Floats, columns: NDArray[np.intp] | None) -> Floats:
        offsets = self._offsets if columns is None else self._offsets[columns]
        fair: Floats = np.interp(share_right + offsets, self._calibrated, self._fair)
        return fair


def _padded(curves: Tensor) -> NDArray[np.float64]:
    """Curves (columns, grid) that never fall, and that run from 0 to 1."""
    return np.pad(curves.double().cummax(1).values.numpy(), ((0, 0), (1, 1)), constant_values=(0, 1))
