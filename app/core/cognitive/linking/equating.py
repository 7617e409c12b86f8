"""Puts a new fit on an earlier version's scale, through the exercises that they share.

The link is Haebara's: the mean and standard deviation of the new cohort, on the earlier scale, at which the common
exercises' curves agree best. So the two versions need not have the same backbone, as long as both are logistic.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import least_squares
from torch import Tensor

from app.core.arrays import Floats
from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.backbones.logistic import Logistic, LogisticBackbone, Yardstick, logistic_view
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.likelihoods.guessing import Guessing
from app.core.cognitive.likelihoods.normal import quadrature
from app.core.cognitive.likelihoods.right_or_wrong import RIGHT_OR_WRONG
from app.core.cognitive.linking.scale import Normal, Scale
from app.core.cognitive.model import ResponseModel
from app.core.errors import UnsuitableDataError

LEAST_COMMON = 5
LEAST_RESPONSES = 100  # to the common exercises together
ENOUGH_RESPONSES = 2000  # an exercise weighs no more than this, so that a few popular ones cannot carry the link
# An exercise has drifted when its chance has moved by this much, and by far more than sampling explains.
LEAST_DRIFT = 0.05
LEAST_CHI_SQUARE = 20.0
LIMITS = np.array([6.0, 2.0])  # on the cohort's mean and the log of its standard deviation
NODES, NODE_WEIGHTS = quadrature(9)


@dataclass(frozen=True)
class DriftedExercise:
    """Difficulties are on the linked scale. The gap is the root mean square change in the cohort's chance."""

    exercise_id: str
    gap: float
    old_difficulty: float
    new_difficulty: float


@dataclass(frozen=True)
class Link:
    """Whether a version is on its forerunner's scale, and on what evidence."""

    linked: bool
    reason: str
    common_exercises: int
    new_exercises: int
    drifted: list[DriftedExercise]
    cohort_mean: float | None = None
    cohort_sd: float | None = None
    old_exercises_fixed: bool = False


def linked_scale(old: ResponseModel, backbone: Backbone, cohort: Cohort, *, fixed: bool) -> tuple[Link, Scale]:
    """For a backbone that was fitted on `cohort`. `fixed` is whether the old exercises are to stay as they are.

    The scale has the earlier prior and yardstick. A concept that is new is measured on the exercises that it has now.
    """
    link = replace(_find_link(old, backbone, cohort), old_exercises_fixed=fixed)
    if link.cohort_mean is None or link.cohort_sd is None:
        if fixed:
            raise UnsuitableDataError(f"The old exercises cannot stay fixed. {link.reason} Log more answers to them.")
        return link, Scale()
    scale = Scale(old.scale.prior, Normal(link.cohort_mean, link.cohort_sd))
    own, kept = scale.yardstick_of(_linked(backbone)), old.scale.yardstick_of(_linked(old.backbone))
    rows, old_rows = _matches(backbone.q_matrix.concept_ids, old.backbone.q_matrix.concept_ids)
    typical = _with_rows(own.typical, np.append(0, rows + 1), kept.typical, np.append(0, old_rows + 1))
    conditional = _with_rows(own.conditional, rows, kept.conditional, old_rows)
    return link, replace(scale, yardstick=Yardstick(typical, conditional))


def backbone_for_fixed(name: str, old: ResponseModel) -> str:
    """The backbone that can hold the earlier version's exercises as they are."""
    if name not in ("auto", old.backbone.name):
        raise UnsuitableDataError(
            f"Exercises stay fixed under the backbone that they have, which is `{old.backbone.name}`. Choose that or "
            "`auto`, or let the old exercises be fitted again."
        )
    return old.backbone.name


def with_old_exercises(
    backbone: Backbone, exercise_ids: list[str], scale: Scale, old: ResponseModel, of: Backbone
) -> Backbone:
    """Gives the exercises that `old` has the curves that they have in `of`, which is one of its two fits."""
    view, (rows, old_rows) = _linked(backbone), _matches(exercise_ids, old.exercise_ids)
    fixed = old.scale.cohort.within(scale.cohort).from_standard(_linked(of).logistic())
    columns = zip(vars(view.logistic()).values(), vars(fixed).values(), strict=True)
    return view.with_curves(Logistic(*(_with_rows(own, rows, other, old_rows) for own, other in columns)))


def calibrated_before(exercise_ids: list[str], old: ResponseModel, device: torch.device) -> Tensor:
    """Which exercises `old` has, and not as thin ones."""
    rows, old_rows = _matches(exercise_ids, old.exercise_ids)
    none = torch.zeros(len(exercise_ids), dtype=torch.bool, device=device)
    return _with_rows(none, rows, ~old.exercise_fit.thin, old_rows)


def _find_link(old: ResponseModel, backbone: Backbone, cohort: Cohort) -> Link:
    rows, old_rows = _matches(cohort.exercise_ids, old.exercise_ids)
    count = cohort.responses.outcome_counts().sum(1).cpu().numpy()[rows]
    old_count = old.exercise_fit.outcomes.sum(1).cpu().numpy()[old_rows].astype(float)
    if old.exercise_fit.given is not None:
        old_count[old.exercise_fit.given.cpu().numpy()[old_rows]] = np.inf
    new_exercises, answered = len(cohort.exercise_ids) - len(rows), (count > 0) & (old_count > 0)
    rows, old_rows = rows[answered], old_rows[answered]
    # The difference of two estimates is as uncertain as one estimate from this many responses.
    size = 1 / (1 / count[answered] + 1 / old_count[answered])

    def unlinked(why: str) -> Link:
        reason = f"Not linked, so its scores cannot be compared with the earlier version's: {why}."
        return Link(False, reason, len(rows), new_exercises, [])

    old_view, view = logistic_view(old.backbone), logistic_view(backbone)
    if old_view is None or view is None:
        return unlinked("a link needs slopes and intercepts, which one of their backbones lacks")
    if len(rows) < LEAST_COMMON or size.sum() < LEAST_RESPONSES:
        return unlinked(
            f"they share {len(rows)} exercises with the weight of {size.sum():.0f} responses, and a link needs "
            f"{LEAST_COMMON} and {LEAST_RESPONSES}"
        )
    prior = old.scale.prior
    before = _table(old.scale.cohort.within(prior).from_standard(old_view.logistic()), old_rows)
    after = _table(view.logistic(), rows)
    fitted, gap, kept = _purified(before, after, size)
    if kept.sum() < max(LEAST_COMMON, len(rows) / 2) or (np.abs(fitted) > 0.99 * LIMITS).any():
        return unlinked(f"too few of the {len(rows)} exercises that they share behave as they did")
    mean, sd = prior.mean + prior.sd * float(fitted[0]), prior.sd * float(np.exp(fitted[1]))
    was, now = prior.mean - prior.sd * before[1] / before[0], mean - sd * after[1] / after[0]
    drifted = [
        DriftedExercise(cohort.exercise_ids[rows[at]], float(gap[at]), float(was[at]), float(now[at]))
        for at in sorted(np.flatnonzero(~kept), key=lambda at: -gap[at])
    ]
    reason = f"Linked through {kept.sum():,} common exercises, leaving out {len(drifted):,} that drifted."
    return Link(True, reason, len(rows), new_exercises, drifted, mean, sd)


def _linked(backbone: Backbone) -> LogisticBackbone:
    assert isinstance(backbone, LogisticBackbone), "`_find_link` links no other"
    return backbone


def _purified(before: Floats, after: Floats, size: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """The link, each exercise's gap under it, and which exercises it rests on.

    Those that drifted pull the first link toward them, and make sound ones look drifted too. So only the worst go in
    each round, and all are judged afresh by the next link.
    """
    target, weight = _chances(after, NODES), np.sqrt(np.minimum(size, ENOUGH_RESPONSES)[:, None] * NODE_WEIGHTS)

    def chances(link: Floats) -> Floats:
        return _chances(before, link[0] + np.exp(link[1]) * NODES)

    def residuals(link: Floats, among: NDArray[np.bool_]) -> Floats:
        return np.ravel(((chances(link) - target) * weight)[among])

    link, kept, bar = np.zeros(2), np.ones(len(size), bool), np.inf
    while kept.sum() >= LEAST_COMMON:
        link = least_squares(residuals, link, bounds=(-LIMITS, LIMITS), args=(kept,)).x
        squares, middle = (chances(link) - target) ** 2, ((chances(link) + target) / 2).clip(0.02, 0.98)
        gap = np.sqrt(squares @ NODE_WEIGHTS)
        significant = size * ((squares / RIGHT_OR_WRONG.variance(middle)) @ NODE_WEIGHTS) > LEAST_CHI_SQUARE
        if bar <= LEAST_DRIFT / 2:
            break
        bar = 0.7 * min(bar, gap[significant].max(initial=0))
        kept = ~significant | (gap <= max(bar, LEAST_DRIFT))
    return link, gap, kept


def _chances(table: Floats, ability: Floats) -> Floats:
    slope, intercept, guessing = table[:, :, None]
    return np.asarray(Guessing(guessing).chance(slope * ability + intercept))


def _table(curves: Logistic, rows: NDArray[np.intp]) -> Floats:
    """Slopes, intercepts and guessing, (3, rows)."""
    return torch.stack(list(vars(curves).values())).double().cpu().numpy()[:, rows]


def _matches(ids: list[str], old_ids: list[str]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places in each list of the ids that both have."""
    place = {name: at for at, name in enumerate(old_ids)}
    rows, old_rows = np.array([(at, place[n]) for at, n in enumerate(ids) if n in place], np.intp).reshape(-1, 2).T
    return rows, old_rows


def _with_rows(table: Tensor, rows: NDArray[np.intp], other: Tensor, other_rows: NDArray[np.intp]) -> Tensor:
    index, other_index = (torch.as_tensor(own.copy(), device=table.device) for own in (rows, other_rows))
    return table.index_copy(0, index, other.to(table.device)[other_index])
