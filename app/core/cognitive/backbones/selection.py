"""Which backbone a job gets: the one that it names or, for `auto`, the best on held-out responses."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass

from torch import Tensor

from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.backbones.validation import HeldOut
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.errors import UnsuitableDataError
from app.core.evaluation import metrics
from app.core.progress import Progress, part

NAMES = ("auto", *BACKBONES)
# What `auto` tries, simplest first, each with its rough cost for the progress bar.
WITH_OFFSETS = {"irt": 1, "concept": 3, "mirt-concept": 6}
WITHOUT_OFFSETS = {"irt": 1, "mirt": 4}
LEAST_GAIN = 2e-4  # of log loss, which a richer backbone must bring because it serves more slowly


@dataclass(frozen=True)
class BackboneTrial:
    """Held-out figures. The excess is the log loss over the best candidate's, on the same responses."""

    backbone: str
    auc: float | None
    log_loss: float
    excess: float
    excess_standard_error: float


@dataclass(frozen=True)
class BackboneChoice:
    """The backbone that was fitted, and why."""

    backbone: str
    reason: str
    candidates: list[BackboneTrial]


def check_backbone(name: str, q_exercise_ids: Iterable[str], exercise_ids: Iterable[str]) -> None:
    """Raises UnsuitableDataError for a job that cannot run, given the exercises in the Q-matrix and in the log."""
    listed = set(q_exercise_ids)
    if listed and listed.isdisjoint(exercise_ids):
        raise UnsuitableDataError(
            "The Q-matrix shares no exercise with the log. Upload one whose `exercise_id` column has the log's ids. "
            "Ids are text, so `007` is not `7`."
        )
    _check_name(name, has_q_matrix=bool(listed))


def select(
    name: str, train: Responses, test: Responses, q_matrix: QMatrix, progress: Progress
) -> tuple[Backbone, HeldOut, BackboneChoice]:
    """Fits on `train`. `auto` takes the simplest backbone that predicts `test` about as well as the best one does."""
    _check_name(name, has_q_matrix=bool(q_matrix.concept_ids))
    costs = {name: 1}
    if name == "auto":
        costs = WITH_OFFSETS if Links.of_offsets(q_matrix, train.exercise_count).width else WITHOUT_OFFSETS
    judged = test.starts.diff() > 0  # once for all the fits
    known, unknown = train.of_learners(judged), test.of_learners(judged)

    def fit(tried: str, own: Progress) -> tuple[Backbone, HeldOut]:
        backbone = BACKBONES[tried].fit(train, q_matrix, part(own, 0, 0.8))
        return backbone, HeldOut.of(backbone, known, unknown, part(own, 0.8, 1))

    fits = dict(zip(costs, _side_by_side(fit, costs, progress), strict=True))
    selection = BackboneChoice(name, "The job named it.", [])
    if name == "auto":
        selection = _simplest_of_the_best({tried: found.logits for tried, (_, found) in fits.items()}, test)
    return *fits[selection.backbone], selection


def _side_by_side(
    fit: Callable[[str, Progress], tuple[Backbone, HeldOut]], costs: dict[str, int], progress: Progress
) -> list[tuple[Backbone, HeldOut]]:
    """Fits the last, costliest backbone while a thread fits the others. One fit's small steps leave cores idle."""
    done, lock, abandoned = dict.fromkeys(costs, 0.0), threading.Lock(), threading.Event()

    def run(name: str) -> tuple[Backbone, HeldOut]:
        def report(share: float) -> None:
            if abandoned.is_set():
                raise CancelledError
            with lock:
                done[name] = share * costs[name]
                progress(sum(done.values()) / sum(costs.values()))

        return fit(name, report)

    *others, costliest = costs
    with ThreadPoolExecutor(1) as pool:
        try:
            rest, last = pool.map(run, others), run(costliest)
            return [*rest, last]
        finally:
            abandoned.set()  # or Ctrl-C would wait for the thread's fits


def _check_name(name: str, *, has_q_matrix: bool) -> None:
    if name != "auto" and name not in BACKBONES:
        raise UnsuitableDataError(f"There is no such backbone. Choose one of {', '.join(NAMES)}.")
    if name != "auto" and BACKBONES[name].needs_q_matrix and not has_q_matrix:
        raise UnsuitableDataError(
            f"The `{name}` backbone needs a Q-matrix for the log's exercises, and there is none. Upload one with the "
            "columns `exercise_id` and `concept_id`, or choose `auto`, `irt` or `mirt`, which work without."
        )


def _simplest_of_the_best(logits: dict[str, Tensor], test: Responses) -> BackboneChoice:
    losses = {name: metrics.losses(own, test.correct) for name, own in logits.items()}
    best = min(losses, key=lambda name: float(losses[name].mean()))
    candidates = [
        BackboneTrial(
            name,
            metrics.auc(logits[name], test.correct),
            float(own.mean()),
            *metrics.clustered_mean(own - losses[best], test.learner),
        )
        for name, own in losses.items()
    ]
    chosen = next(one for one in candidates if one.excess <= LEAST_GAIN)
    reason = f"`{chosen.backbone}` has the lowest log loss on {len(test):,} held-out responses, {chosen.log_loss:.4f}."
    if chosen.backbone != best:
        reason = (
            f"`{best}` lowers the log loss on {len(test):,} held-out responses by only {chosen.excess:.5f}, "
            f"so the simpler `{chosen.backbone}` is kept."
        )
    return BackboneChoice(chosen.backbone, reason, candidates)
