"""The baselines that use no attribute. Each is a loss, or a few lines, on the shared training code."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.cognitive.fairness.free_training import Loss, cross_entropy
from app.core.cognitive.fairness.losses import group_means, sums_and_counts
from app.core.evaluation.comparison.bench import Bench
from app.core.evaluation.comparison.records import RecordBench
from app.core.evaluation.comparison.responses import ResponseBench

DECISION_SHARPNESS = 2.0
ADVERSARY_RATE = 0.02
TEACHER_PRIOR = 0.1
FEATURE_WEIGHT_BETA = 0.5


def shrinkage(bench: Bench, factor: float) -> Tensor:
    """The control: everyone is pulled toward the average, with no groups and no training.

    Under IRT this multiplies every ability by `factor`. Records have no exercises, so their decisions stay.
    """
    return bench.centre + factor * (bench.base - bench.centre)


def soft_eo(logit: Tensor, label: Tensor, group: Tensor) -> Tensor:
    """FairWISA Eq. 14 between two groups. A steep sigmoid stands for the decision, which has no gradient."""
    decision = (DECISION_SHARPNESS * logit).sigmoid()
    rates = group_means(*sums_and_counts(group, label, decision, 2))
    return (rates[0, 1] - rates[1, 1]).abs()


def reg_eo(bench: ResponseBench, weight: float) -> Tensor:
    """Reg_EO (FairWISA section 4.1): the published pseudo-groups, with EO in place of L_fair."""
    task, group = cross_entropy(bench.label), bench.groups("gumbel")[bench.person]
    return bench.fit(lambda logit, at: task(logit, at) + weight * soft_eo(logit, bench.label[at], group[at]))


def reweighted(features: Tensor, label: Tensor, strength: float) -> Loss:
    """The adversary is linear in the features, for each label, and takes one step for each of the model's.

    A row's weight is 1 + strength x f / mean(f), scaled to a mean of 1. The paper's strength is 1.
    """
    standard, target = _standardised(features), label.float()
    inputs = torch.cat([standard / standard.shape[1] ** 0.5, torch.ones_like(standard[:, :1])], 1)
    adversary = inputs.new_zeros(inputs.shape[1], 2, requires_grad=True)
    optimiser = torch.optim.Adam([adversary], lr=ADVERSARY_RATE, maximize=True)

    def loss(logit: Tensor, at: Tensor) -> Tensor:
        own, scores = target.index_select(0, at), inputs.index_select(0, at) @ adversary
        losses = binary_cross_entropy_with_logits(logit, own, reduction="none")
        attention = scores[:, 0].lerp(scores[:, 1], own).sigmoid()
        attention = attention / attention.mean()
        if logit.requires_grad:
            optimiser.zero_grad()
            (attention * losses.detach()).mean().backward()
            optimiser.step()
        return ((1 + strength * attention.detach()) * losses).mean() / (1 + strength)

    return loss


def arl(bench: Bench, strength: float) -> Tensor:
    """Adversarially reweighted learning (Lahoti et al., 2020): more weight goes where the loss is high."""
    return bench.fit(reweighted(bench.features(), bench.label, strength))


@lru_cache(maxsize=1)
def _taught(bench: ResponseBench) -> Tensor:
    teacher = bench.fitted(cross_entropy(bench.label), TEACHER_PRIOR)
    return teacher.logits(bench.person, bench.cohort.responses.exercise)


def kd(bench: ResponseBench, temperature: float) -> Tensor:
    """Knowledge distillation (Chai et al., 2022) as in FairWISA: an overfitted teacher's chances are the labels."""
    return bench.fit(cross_entropy((_taught(bench) / temperature).sigmoid()))


def scale_gradients(logit: Tensor, target: Tensor) -> Tensor:
    """The derivative of each row's cross-entropy in a factor on its log odds, at 1."""
    return (logit.sigmoid() - target) * logit


def eiil(bench: ResponseBench, weight: float) -> Tensor:
    """Environment inference for invariant learning (Creager et al., 2021), followed by IRMv1."""
    backbone, responses, target = bench.model.backbone, bench.cohort.responses, bench.label.float()
    reference = backbone.logits(backbone.infer(responses), responses.learner, responses.exercise)
    # Splitting the rows by the sign of their gradient is the exact maximum of EIIL's objective.
    side, task = (scale_gradients(reference, target) > 0).float(), cross_entropy(target)

    def loss(logit: Tensor, at: Tensor) -> Tensor:
        environments = torch.stack([side[at], 1 - side[at]])
        means = environments @ scale_gradients(logit, target[at]) / environments.sum(1).clamp_min(1)
        return task(logit, at) + weight * means.square().mean()

    return bench.fit(loss)


def feature_weights(penalties: Tensor) -> Tensor:
    """The point of the simplex that minimises weights . penalties + FEATURE_WEIGHT_BETA x |weights|^2."""
    wanted = -penalties / (2 * FEATURE_WEIGHT_BETA)
    ranks = torch.arange(1, len(wanted) + 1, device=wanted.device)
    return (wanted - ((wanted.sort(descending=True).values.cumsum(0) - 1) / ranks).max()).clamp_min(0)


def fair_rf(bench: RecordBench, weight: float) -> Tensor:
    """FairRF (Zhao et al., 2022), which is FairInt Eq. 1: a penalty on correlation with related features.

    The paper has an expert name those features. Here they are the leading pseudo-groups, (records, groups).
    """
    task, related = cross_entropy(bench.label), _standardised(bench.sample.member.float())

    def loss(logit: Tensor, at: Tensor) -> Tensor:
        chance = logit.sigmoid()
        penalties = ((chance - chance.mean()) @ related[at]).abs() / len(at)
        return task(logit, at) + weight * penalties @ feature_weights(penalties.detach())

    return bench.fit(loss)


def _standardised(columns: Tensor) -> Tensor:
    return (columns - columns.mean(0)) / columns.std(0).clamp_min(1e-6)
