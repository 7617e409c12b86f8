"""FairWISA's three steps (its section 3.4): pretrain, infer groups, train fairly."""

from dataclasses import dataclass, replace
from functools import cache, partial

import torch
from torch import Tensor

from app.core import metrics
from app.core.alpha import DEFAULT_BUDGET, Choice
from app.core.cognitive import linking
from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.cohort import Cohort
from app.core.cognitive.exercise_statistics import ExerciseFit
from app.core.cognitive.fair_layer import FairLayer
from app.core.cognitive.groups import SOLVERS, LearnerSums
from app.core.cognitive.holdout import HeldOut, held_out_share, left_out
from app.core.cognitive.judge import Judge
from app.core.cognitive.min_step import Cells, fit_fair_layer
from app.core.cognitive.model import Model
from app.core.cognitive.recency import HalfLife, Recency, check_half_life, choose_half_life
from app.core.cognitive.responses import Responses
from app.core.cognitive.scale import Scale
from app.core.cognitive.selection import Selection, select
from app.core.errors import UnsuitableDataError
from app.core.fairness import l_fair, sums_and_counts
from app.core.metrics import Figures
from app.core.progress import Progress, ignore, part

THRESHOLD_SAMPLE = 500_000
BISECTIONS = 7  # more than under other methods, because a trial is cheap


@dataclass(frozen=True)
class Pretrained:
    """A base model. The groups behind its L_fair are the weaker and the stronger half of the learners."""

    model: Model
    held_out: Figures
    selection: Selection
    recency: Recency
    link: linking.Link | None = None
    """None where there was no version to link to."""


@dataclass(frozen=True)
class Grouping:
    """A pseudo-group for each learner. Groups are numbered by rising mean ability."""

    group: Tensor  # (learners,)
    sizes: list[int]
    l_fair: float
    group_means: list[list[float | None]]
    mean_ability: list[float]
    ability_correlation: float


@dataclass(frozen=True)
class FairTrained:
    """A fair model, with its own and its base's figures on the same held-out responses and pseudo-groups."""

    model: Model
    choice: Choice
    held_out: Figures
    base_held_out: Figures


def pretrain(
    cohort: Cohort,
    *,
    backbone: str = "auto",
    seed: int = 0,
    half_life: HalfLife = "auto",
    link_to: Model | None = None,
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
        backbone = linking.backbone_for_fixed(backbone, link_to)
        cohort = cohort.including(link_to.exercise_ids, link_to.backbone.q_matrix)
    share = held_out_share(len(cohort.responses))
    train, test = cohort.split(share, seed)
    validation, held_out, selection = select(backbone, train, test, cohort.q_matrix, part(progress, 0, 0.7))
    del train  # a large log's copy need not outlast its use
    released = validation.fit(cohort.responses, cohort.q_matrix, part(progress, 0.7, 0.9), start=validation)
    link, scale, given = None, Scale(), None
    if link_to is not None:
        link = linking.find_link(link_to, released, cohort)
        scale = linking.linked_scale(link_to, released, link)
        if fix_old_exercises:
            if not link.linked:
                raise UnsuitableDataError(
                    f"The old exercises cannot stay fixed. {link.reason} Log more answers to them."
                )
            ids, link = cohort.exercise_ids, replace(link, old_exercises_fixed=True)
            released = linking.with_old_exercises(released, ids, scale, link_to, of=link_to.backbone)
            validation = linking.with_old_exercises(validation, ids, scale, link_to, of=link_to.validation)
            held_out = HeldOut.of(validation, *cohort.split(share, seed), part(progress, 0.9, 0.9))
            given = linking.calibrated_before(ids, link_to, cohort.responses.device)
    figures = metrics.evaluate(held_out.logits, test.correct, group=held_out.stronger_half, ability=held_out.ability)
    fit = replace(ExerciseFit.of(released, cohort.responses, part(progress, 0.9, 0.95)), given=given)
    recency = choose_half_life(released, cohort, half_life, part(progress, 0.95, 1))
    model = Model(cohort.exercise_ids, released, validation, seed, share, fit, cohort.repeats, recency.half_life)
    return Pretrained(replace(model, scale=scale), figures, selection, recency, link)


def infer_groups(
    model: Model, cohort: Cohort, *, k: int = 2, solver: str = "exact", seed: int = 0, progress: Progress = ignore
) -> Grouping:
    """Step 2, on the cohort that `model` was pretrained on."""
    responses = as_pretrained(model, cohort).responses
    if responses.learner_count < k:
        raise UnsuitableDataError(f"{responses.learner_count} learners cannot fill {k} groups. Choose a smaller k.")
    ability, logits = left_out(model.backbone, responses, part(progress, 0, 0.3))
    sums, counts = sums_and_counts(responses.learner, responses.correct, logits.sigmoid(), responses.learner_count)
    learners = LearnerSums(sums, counts, ability)
    group = SOLVERS[solver](learners, k, seed, part(progress, 0.3, 1))
    mean_ability, order = (group.bincount(ability.double(), k) / group.bincount(minlength=k)).sort(stable=True)
    group = order.argsort()[group]
    totals = learners.by_group(group, k)
    return Grouping(
        group=group,
        sizes=group.bincount(minlength=k).tolist(),
        l_fair=float(l_fair(*totals)),
        group_means=metrics.listed_means(*totals),
        mean_ability=mean_ability.tolist(),
        ability_correlation=float(torch.stack([mean_ability[group], ability.double()]).corrcoef()[0, 1].nan_to_num()),
    )


def fair_train(
    model: Model,
    cohort: Cohort,
    group: Tensor,
    *,
    alpha: float | None = None,
    max_relative_auc_loss: float = DEFAULT_BUDGET,
    progress: Progress = ignore,
) -> FairTrained:
    """Step 3. Settles alpha and takes its figures on the held-out responses, and then fits on everything."""
    cohort = as_pretrained(model, cohort)
    train, test = cohort.split(model.held_out_share, model.seed)
    rehearsal = _MinStep(model.validation, train, group, part(progress, 0, 0.15))
    judge = Judge(model, train, test, group, part(progress, 0.15, 0.2))

    def rehearse(weight: float) -> Tensor:
        return rehearsal.fit(weight).logits(judge.held_out.logits, test.exercise)

    if alpha is None:
        choice = judge.choose_alpha(rehearse, max_relative_auc_loss, part(progress, 0.2, 0.7), BISECTIONS)
    else:
        choice = Choice(alpha, "given", [])
    figures = judge.figures(rehearse(choice.alpha), rehearsal.threshold(rehearsal.fit(choice.alpha)))
    final = _MinStep(model.backbone, cohort.responses, group, part(progress, 0.75, 0.95))
    layer = final.fit(choice.alpha)
    return FairTrained(replace(model, fair=layer, threshold=final.threshold(layer)), choice, figures, judge.base)


def as_pretrained(model: Model, cohort: Cohort) -> Cohort:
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


class _MinStep:
    """The min step on one set of responses, prepared once for any alpha."""

    def __init__(self, backbone: Backbone, responses: Responses, group: Tensor, progress: Progress) -> None:
        _, logits = left_out(backbone, responses, progress)
        centres = backbone.curves(logits.new_zeros(1))[:, 0]
        cells = Cells(responses, logits, centres, group, int(group.max()) + 1)
        self.fit = cache(partial(fit_fair_layer, cells))
        sample: slice | Tensor = slice(None)
        if len(responses) > THRESHOLD_SAMPLE:
            sample = torch.randint(len(responses), (THRESHOLD_SAMPLE,), generator=torch.Generator().manual_seed(0))
        self.logits, self.exercise = logits[sample], responses.exercise[sample]

    def threshold(self, layer: FairLayer) -> float:
        """The threshold at which the fair model says "right" as often as the base model does."""
        base_rate = float((self.logits >= 0).double().mean())
        return metrics.matching_threshold(layer.logits(self.logits, self.exercise), base_rate)
