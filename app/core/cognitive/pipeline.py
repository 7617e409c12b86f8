"""FairWISA's three steps (its section 3.4): pretrain, infer groups, train fairly."""

from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from app.core.alpha import DEFAULT_BUDGET, Choice
from app.core.cognitive.backbones.selection import BackboneChoice, select
from app.core.cognitive.backbones.validation import HeldOut, left_out
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.holdout import held_out_share
from app.core.cognitive.fairness.groups import Grouping, LearnerSums, max_step
from app.core.cognitive.fairness.losses import sums_and_counts
from app.core.cognitive.fairness.method import FairProblem, LearnerRows
from app.core.cognitive.fairness.registry import DEFAULT_METHOD, METHODS
from app.core.cognitive.fairness.rehearsal import FairFitter, Rehearsal
from app.core.cognitive.linking import equating
from app.core.cognitive.linking.scale import Scale
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.scoring.exercise_statistics import ExerciseFit
from app.core.cognitive.scoring.recency import HalfLife, Recency, check_half_life, choose_half_life
from app.core.errors import UnsuitableDataError
from app.core.evaluation.metrics import Figures
from app.core.progress import Progress, ignore, part


@dataclass(frozen=True)
class Pretrained:
    """A base model. The groups behind its L_fair are the weaker and the stronger half of the learners."""

    model: ResponseModel
    held_out: Figures
    selection: BackboneChoice
    recency: Recency
    link: equating.Link | None = None
    """None where there was no version to link to."""


@dataclass(frozen=True)
class FairTrained:
    """A fair model, with its own and its base's figures on the same held-out responses and pseudo-groups."""

    model: ResponseModel
    rows: LearnerRows | None
    """In the order of the cohort's learners, under a method that stores them."""
    settings: dict[str, Any]
    choice: Choice
    held_out: Figures
    base_held_out: Figures


def pretrain(
    cohort: Cohort,
    *,
    backbone: str = "auto",
    seed: int = 0,
    half_life: HalfLife = "auto",
    link_to: ResponseModel | None = None,
    fix_old_exercises: bool = False,
    progress: Progress = ignore,
) -> Pretrained:
    """Step 1. Fits without the held-out responses, takes its figures on them, and then fits on everything.

    Held-out responses come from all through a learner's history, so the three steps weigh responses equally.
    The result is put on the scale of `link_to`, where they have enough in common. With `fix_old_exercises` it has all
    that version's exercises as they are, answered in this cohort or not, and only the others are calibrated.
    """
    check_half_life(half_life, has_timestamps=cohort.time is not None)
    if fix_old_exercises:
        if link_to is None:
            raise UnsuitableDataError("There is no earlier version whose exercises could stay fixed. Train one first.")
        backbone = equating.backbone_for_fixed(backbone, link_to)
        cohort = cohort.including(link_to.exercise_ids, link_to.backbone.q_matrix)
    share = held_out_share(len(cohort.responses))
    train, test = cohort.split(share, seed)
    validation, held_out, selection = select(backbone, train, test, cohort.q_matrix, part(progress, 0, 0.7))
    del train  # a large log's copy need not outlast its use
    released = validation.fit(cohort.responses, cohort.q_matrix, part(progress, 0.7, 0.9), start=validation)
    link, scale, given = None, Scale(), None
    if link_to is not None:
        link, scale = equating.linked_scale(link_to, released, cohort, fixed=fix_old_exercises)
        if fix_old_exercises:
            released = equating.with_old_exercises(released, cohort.exercise_ids, scale, link_to, link_to.backbone)
            validation = equating.with_old_exercises(
                validation, cohort.exercise_ids, scale, link_to, link_to.validation
            )
            held_out = HeldOut.of(validation, *cohort.split(share, seed), part(progress, 0.9, 0.9))
            given = equating.calibrated_before(cohort.exercise_ids, link_to, cohort.responses.device)
    figures = held_out.figures(test, held_out.stronger_half)
    fit = replace(ExerciseFit.of(released, cohort.responses, part(progress, 0.9, 0.95)), given=given)
    recency = choose_half_life(released, cohort, half_life, part(progress, 0.95, 1))
    model = ResponseModel(
        cohort.exercise_ids, released, validation, seed, share, fit, cohort.repeats, recency.half_life
    )
    return Pretrained(replace(model, scale=scale), figures, selection, recency, link)


def infer_groups(
    model: ResponseModel,
    cohort: Cohort,
    *,
    k: int = 2,
    solver: str = "exact",
    seed: int = 0,
    progress: Progress = ignore,
) -> Grouping:
    """Step 2, on the cohort that `model` was pretrained on."""
    responses = _as_pretrained(model, cohort).responses
    if responses.learner_count < k:
        raise UnsuitableDataError(f"{responses.learner_count} learners cannot fill {k} groups. Choose a smaller k.")
    ability, logits = left_out(model.backbone, responses, part(progress, 0, 0.3))
    sums, counts = sums_and_counts(responses.learner, responses.correct, logits.sigmoid(), responses.learner_count)
    return max_step(LearnerSums(sums, counts, ability), k, solver, seed, part(progress, 0.3, 1))


def fair_train(
    model: ResponseModel,
    cohort: Cohort,
    group: Tensor,
    *,
    method: str = DEFAULT_METHOD,
    alpha: float | None = None,
    max_relative_auc_loss: float = DEFAULT_BUDGET,
    progress: Progress = ignore,
) -> FairTrained:
    """Step 3. Chooses alpha and takes its figures on the held-out responses, and then fits on everything."""
    kind, cohort = METHODS[method], _as_pretrained(model, cohort)
    train, test = cohort.split(model.held_out_share, model.seed)
    rehearsal = Rehearsal(kind, FairProblem(model.validation, train, group, model.seed), test, part(progress, 0, 0.75))
    if alpha is None:
        # The released model knows more about each learner than the rehearsal, so one alpha costs it a little more.
        choice = rehearsal.choose_alpha(max_relative_auc_loss, margin=model.held_out_share / 2)
    else:
        choice = Choice(alpha, "given", [])
    figures = rehearsal.figures(choice.alpha)
    everything = FairProblem(model.backbone, cohort.responses, group, model.seed)
    fitter = FairFitter(kind, everything, rehearsal.settings, part(progress, 0.75, 0.85))
    fit = fitter.fit(choice.alpha, part(progress, 0.85, 0.98))
    fair = fitter.with_threshold(fit)
    settings = {"method": method, "threshold": fair.threshold, **rehearsal.settings}
    rows = None if fit.rows is None else fit.rows.cpu().numpy()
    return FairTrained(replace(model, fair=fair), rows, settings, choice, figures, rehearsal.base_figures)


def _as_pretrained(model: ResponseModel, cohort: Cohort) -> Cohort:
    """The cohort with the model's exercise indexes, which differ where it kept exercises that the log lacks."""
    if model.imported:
        raise UnsuitableDataError(
            "An imported bank was fitted on no responses here. Pretrain on a dataset first, with the old exercises "
            "fixed if they are to stay as they are."
        )
    if cohort.repeats != model.repeats:
        raise ValueError("Build the cohort with `repeats=model.repeats`, so that every step sees the same responses.")
    if cohort.exercise_ids == model.exercise_ids:
        return cohort
    return cohort.including(model.exercise_ids, model.backbone.q_matrix)
