"""Adam on minibatches of responses (FairWISA Algorithm 1), under any loss. The paper's baselines share it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.fairness.free_models import FreeModel
from app.core.cognitive.fairness.losses import l_total, sums_and_counts
from app.core.evaluation.metrics import log_loss
from app.core.progress import Progress, ignore, part

Loss = Callable[[Tensor, Tensor], Tensor]
"""From a batch's log odds and its positions in the training data to one number."""

BLOCK = 1 << 16  # pairs at once, and so about the largest batch
PRIOR_WEIGHTS = (1.0, 2.0, 4.0, 8.0)
PASSES = 20
LEAST_BATCHES = 8
RATE = 0.15  # the paper's 0.001 takes thousands of steps to the minimum that a falling, larger rate soon reaches


@dataclass(frozen=True)
class Fitted:
    """A model and its learners' rows, (learners, d)."""

    model: FreeModel
    rows: Tensor

    def logits(self, learner: Tensor, exercise: Tensor) -> Tensor:
        """For any number of pairs."""
        blocks = zip(learner.split(BLOCK), exercise.split(BLOCK), strict=True)
        return torch.cat([self.model.logits(self.rows, *block) for block in blocks])


def fit_free(
    kind: type[FreeModel],
    responses: Responses,
    q_matrix: QMatrix,
    loss: Loss,
    *,
    seed: int,
    prior_weight: float,
    progress: Progress = ignore,
) -> Fitted:
    """Trains a fresh model, learners and exercises together."""
    generator, count = torch.Generator().manual_seed(seed), len(responses)
    model, rows = kind.start(responses.learner_count, responses.exercise_count, q_matrix, generator)
    parameters = [tensor.requires_grad_() for tensor in (rows, *model.tensors.values())]
    optimiser = torch.optim.Adam(
        [{"params": [tensor]} for tensor in parameters], betas=(0.9, 0.99), eps=1e-3, fused=True
    )
    # Dealt out once and left in order, the batches read memory in one direction.
    dealt = torch.randint(max(LEAST_BATCHES, -(-count // BLOCK)), (count,), generator=generator)
    positions = [
        at for at in dealt.argsort(stable=True).to(responses.device).split(dealt.bincount().tolist()) if len(at)
    ]
    batches = [(at, responses.learner[at].long(), responses.exercise[at].long()) for at in positions]
    steps, paces = PASSES * len(batches), model.paces()
    for step in range(steps):
        progress(step / steps)
        at, learner, exercise = batches[step % len(batches)]
        for group, name in zip(optimiser.param_groups, ("rows", *model.tensors), strict=True):
            group["lr"] = RATE * (1 - step / steps) * paces.get(name, 1)
        optimiser.zero_grad()
        # As a sum over responses, so that Adam's epsilon means the same on any log.
        total = count * loss(model.logits(rows, learner, exercise), at)
        (total + prior_weight * model.prior(rows, count)).backward()
        optimiser.step()
        model.constrain()
    for tensor in parameters:
        tensor.requires_grad_(False).grad = None
    return Fitted(model, rows)


def tuned_prior_weight(
    kind: type[FreeModel], train: Responses, test: Responses, q_matrix: QMatrix, seed: int, progress: Progress = ignore
) -> float:
    """The weight of the priors that best predicts `test` when there is no fairness term."""
    best, lowest, loss = PRIOR_WEIGHTS[0], float("inf"), cross_entropy(train.correct)
    for done, weight in enumerate(PRIOR_WEIGHTS):
        watching = part(progress, done / len(PRIOR_WEIGHTS), (done + 1) / len(PRIOR_WEIGHTS))
        fitted = fit_free(kind, train, q_matrix, loss, seed=seed, prior_weight=weight, progress=watching)
        if (found := log_loss(fitted.logits(test.learner, test.exercise), test.correct)) >= lowest:
            break
        best, lowest = weight, found
    return best


def cross_entropy(target: Tensor) -> Loss:
    """L_CD on a batch, against labels or soft labels (responses,)."""
    target = target.float()
    return lambda logit, at: binary_cross_entropy_with_logits(logit, target.index_select(0, at))


def total_loss(label: Tensor, group: Tensor, alpha: float) -> Loss:
    """L_total on a batch, from each response's label and group. A response of group -1 has no part in L_fair."""
    l_cd, shifted, k = cross_entropy(label), group.long() + 1, int(group.max()) + 2

    def loss(logit: Tensor, at: Tensor) -> Tensor:
        own = shifted.index_select(0, at), label.index_select(0, at)
        sums, counts = (table[1:] for table in sums_and_counts(*own, logit.sigmoid(), k))
        return l_total(l_cd(logit, at), sums, counts, alpha)

    return loss
