"""Two versions on the same held-out responses, and how far learners' scores move from one to the other."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from app.core.arrays import Floats
from app.core.cognitive.backbones.validation import HeldOut
from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.holdout import held_out, held_out_share
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.data.sampling import sample_learners
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.scoring.mastery import DiagnosisTable
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError
from app.core.evaluation import metrics
from app.core.evaluation.accuracy import share_below
from app.core.progress import Progress, ignore, part

LEAST_HELD_OUT = 20
MOST_RESPONSES = 2_000_000  # of a larger log, a sample of learners is compared


@dataclass(frozen=True)
class Side:
    """One version's figures. The groups behind L_fair are the weaker and the stronger half under the first version."""

    held_out: metrics.Figures
    fair_held_out: metrics.Figures | None


@dataclass(frozen=True)
class Movement:
    """Of learners' scores, as the second version's less the first's."""

    mean: float
    mean_absolute: float
    absolute_95th_percentile: float
    largest: float
    rank_correlation: float | None

    @classmethod
    def of(cls, first: Floats, second: Floats) -> "Movement":
        move = second.astype(np.float64) - first
        varies, size = np.ptp(first) > 0 and np.ptp(second) > 0, np.abs(move)
        ranks = share_below(first, first), share_below(second, second)
        correlation = float(np.corrcoef(*ranks)[0, 1]) if varies else None
        return cls(
            float(move.mean()), float(size.mean()), float(np.quantile(size, 0.95)), float(size.max()), correlation
        )


@dataclass(frozen=True)
class Comparison:
    basis: str
    """Which responses judged the versions, and what the versions had seen of them."""
    first: Side
    second: Side
    log_loss_change: float
    """The second's less the first's, so under 0 where the second is better."""
    log_loss_change_standard_error: float
    common_exercises: int
    learners: int
    ability: Movement
    proficiency: Movement
    fair_proficiency: Movement | None


def compare(first: ResponseModel, second: ResponseModel, cohort: Cohort, progress: Progress = ignore) -> Comparison:
    """All three are on the CPU.

    A released version was fitted on all its data, so no response is new to both. Each keeps a twin that was fitted
    without a share of the responses, chosen by a hash of their ids. The twins are judged on those that both left out.
    """
    models = first, second = _without_rows(first), _without_rows(second)
    sample = sample_learners(cohort.responses, MOST_RESPONSES, per_exercise=0, most=MOST_RESPONSES)
    known = set(first.exercise_ids) & set(second.exercise_ids)
    sampled = sample.chosen[cohort.responses.learner].numpy()
    attempts = cohort.attempts().take(sampled)
    judged = np.array([name in known for name in cohort.exercise_ids])[attempts.exercise]
    splits = {(model.held_out_share, model.seed) for model in models if not model.imported}
    for share, seed in splits or {(held_out_share(len(cohort.responses)), 0)}:
        drawn = held_out(cohort.responses, cohort.learner_ids, cohort.exercise_ids, share=share, seed=seed)
        judged &= drawn.numpy()[sampled]
    if judged.sum() < LEAST_HELD_OUT:
        raise UnsuitableDataError(
            f"Only {judged.sum()} responses were held out from both versions and are to exercises that both have, and "
            f"a comparison needs {LEAST_HELD_OUT}. Use a dataset with more of those, or train both with one seed."
        )
    attempts = replace(attempts, learner=sample.responses.learner.numpy())
    learners = sample.responses.learner_count
    (one, test, before), (other, other_test, after) = (
        _run(model, cohort.exercise_ids, attempts, judged, learners, part(progress, at / 2, (at + 1) / 2))
        for at, model in enumerate(models)
    )
    change = metrics.losses(other.logits, test.correct) - metrics.losses(one.logits, test.correct)
    scored = (before.response_count[:, 0] > 0) & (after.response_count[:, 0] > 0)
    fair = None
    if before.fair_share_right is not None and after.fair_share_right is not None:
        fair = Movement.of(before.fair_share_right[scored, 0], after.fair_share_right[scored, 0])
    return Comparison(
        _basis(models, len(test)),
        _side(first, one.logits, test, one),
        _side(second, other.logits, other_test, one),
        *metrics.clustered_mean(change, test.learner),
        common_exercises=len(known),
        learners=int(scored.sum()),
        ability=Movement.of(before.ability[scored], after.ability[scored]),
        proficiency=Movement.of(before.share_right[scored, 0], after.share_right[scored, 0]),
        fair_proficiency=fair,
    )


def _without_rows(model: ResponseModel) -> ResponseModel:
    """Learners' stored rows have seen the judged responses, so a method that needs them is judged as its base model."""
    return replace(model, fair=None) if model.fair is not None and model.fair.stores_learners else model


def _run(
    model: ResponseModel,
    exercise_ids: list[str],
    attempts: Attempts,
    judged: NDArray[np.bool_],
    learners: int,
    progress: Progress,
) -> tuple[HeldOut, Responses, DiagnosisTable]:
    """The twin's predictions for the judged responses, and the version's own diagnoses from all responses."""
    scorer = ResponseScorer(model)
    own, size = scorer.reindexed(attempts, exercise_ids), len(model.exercise_ids)
    train, test = (Responses.of(own.take(side), learners, size) for side in (~judged & (own.exercise < size), judged))
    return (
        HeldOut.of(model.validation, train, test, progress),
        test,
        scorer.diagnose(scorer.evidence(own, learners), []),
    )


def _side(model: ResponseModel, logits: Tensor, test: Responses, grouping: HeldOut) -> Side:
    held_out, group, fair = replace(grouping, logits=logits), grouping.stronger_half, None
    if model.fair is not None:
        fair_logits = model.fair.logits(logits, test.learner, test.exercise)
        fair = replace(held_out, logits=fair_logits).figures(test, group, model.fair.threshold)
    return Side(held_out.figures(test, group), fair)


def _basis(models: tuple[ResponseModel, ResponseModel], count: int) -> str:
    notes = [
        f"{count:,} responses to exercises that both versions have, predicted from each learner's other responses."
    ]
    if not all(model.imported for model in models):
        notes.append("A trained version is judged by its twin, which was fitted without those responses.")
    if any(model.exercise_fit.given is not None for model in models):
        notes.append("Parameters that were imported or kept fixed are judged as they are, and may have seen them.")
    if any(model.fair is not None for model in models):
        notes.append("The fair figures use the released fair parameters, which were fitted on all responses.")
    return " ".join(notes)
