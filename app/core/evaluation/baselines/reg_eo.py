"""Reg_EO (FairWISA section 4.1): the published pseudo-groups, with EO in place of L_fair."""

from torch import Tensor

from app.core.cognitive.fairness.free_training import cross_entropy
from app.core.evaluation.comparison.bench import Method
from app.core.evaluation.comparison.responses import ResponseBench
from app.core.fairness import group_means, sums_and_counts

SHARPNESS = 2.0


def soft_eo(logit: Tensor, label: Tensor, group: Tensor) -> Tensor:
    """FairWISA Eq. 14 between two groups. A steep sigmoid stands for the decision, which has no gradient."""
    decision = (SHARPNESS * logit).sigmoid()
    rates = group_means(*sums_and_counts(group, label, decision, 2))
    return (rates[0, 1] - rates[1, 1]).abs()


def train(bench: ResponseBench, weight: float) -> Tensor:
    task, group = cross_entropy(bench.label), bench.groups("gumbel")[bench.person]
    return bench.fit(lambda logit, at: task(logit, at) + weight * soft_eo(logit, bench.label[at], group[at]))


METHOD = Method("reg-eo", "Reg_EO", train, "weight", (0, 0.1, 0.2, 0.4, 0.8, 1.6))
