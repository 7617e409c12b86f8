"""Diagnoses and predictions for any learner, seen in training or not, from their responses alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from app.core.arrays import Floats
from app.core.cognitive.data.attempts import Attempts, for_diagnosis
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.fairness.method import LearnerRows
from app.core.cognitive.model import BASE_THRESHOLD, ResponseModel
from app.core.cognitive.scoring.mastery import DiagnosisTable, ResponseTally
from app.core.cognitive.scoring.recency import ages, weighted


@dataclass(frozen=True)
class PairPredictions:
    """One entry per pair."""

    probability: Floats
    fair_probability: Floats | None
    predicted: NDArray[np.bool_]


class ResponseScorer:
    """A model on the CPU, ready to serve. Exercise indexes from `len(exercise_index)` up are unknown to it.

    Where `row_width` is not 0, fair figures come from the learners' stored `rows`, and are NaN without them.
    """

    def __init__(self, model: ResponseModel) -> None:
        self.model = model
        self.exercise_index = {name: index for index, name in enumerate(model.exercise_ids)}
        self.concept_ids = model.backbone.q_matrix.concept_ids
        self.concept_index = {name: index for index, name in enumerate(self.concept_ids)}
        self.exercise_table = model.exercise_table()
        self._tally = ResponseTally(model.measure)
        self._fair_shares = None if model.fair is None else model.fair.shares(model.backbone, model.scale)
        self.row_width = 0 if model.fair is None else model.fair.row_width
        self.diagnose(self.evidence(Attempts(*(np.empty(0, kind) for kind in ("i4", "i4", "?"))), 1))  # fills caches

    @property
    def fair_unavailable(self) -> str | None:
        """Why a learner has no fair figures, under a method that leaves some without."""
        if self.model.fair is None or not self.model.fair.stores_learners:
            return None
        return (
            f"This version's method, `{self.model.fair.name}`, has fair figures only for the learners that it was "
            "trained on. The default method has them for anyone."
        )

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

    def diagnose(
        self, responses: Responses, concepts: Sequence[int] | None = None, rows: LearnerRows | None = None
    ) -> DiagnosisTable:
        """With a column for each of `concepts`, which are indexes into `concept_ids`, or else for every concept."""
        chosen = None if concepts is None else np.array(concepts, np.int64)
        columns = None if chosen is None else np.append(0, chosen + 1)
        profile, prior = self.model.measure.profile(responses, chosen), self.model.scale.prior
        ability, share_right = profile.ability, np.minimum(profile.share_right, 1)
        response_count, shortfall = self._tally(responses, ability, columns)
        return DiagnosisTable(
            ability=ability * prior.sd + prior.mean,
            ability_standard_error=np.sqrt(profile.variance) * prior.sd,
            share_right=share_right,
            standard_error=profile.standard_error,
            fair_share_right=None if self._fair_shares is None else self._fair_shares(share_right, columns, rows),
            response_count=response_count,
            shortfall=shortfall,
        )

    def predict(
        self,
        responses: Responses,
        learner: NDArray[np.int32],
        exercise: NDArray[np.int32],
        rows: LearnerRows | None = None,
    ) -> PairPredictions:
        """The chance that each `learner` gets the `exercise` beside them right."""
        backbone, fair = self.model.backbone, self.model.fair
        pairs = torch.as_tensor(learner), torch.as_tensor(np.minimum(exercise, len(self.exercise_index)))
        logits = backbone.logits(backbone.infer(responses), *pairs)
        chance = logits.sigmoid().numpy()
        predicted = chance >= BASE_THRESHOLD
        if fair is None:
            return PairPredictions(chance, None, predicted)
        fair_chance = fair.logits(logits, *pairs, None if rows is None else torch.tensor(rows)).sigmoid().numpy()
        # A learner with no fair chance keeps the base model's decision.
        predicted = np.where(np.isnan(fair_chance), predicted, fair_chance >= fair.threshold)
        return PairPredictions(chance, fair_chance, predicted)
