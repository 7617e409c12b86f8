"""The baselines that train on a true attribute. `levels` is each training row's, or -1."""

import torch
from torch import Tensor

from app.core.cognitive.fairness.free_training import cross_entropy, total_loss
from app.core.evaluation.comparison.bench import Bench
from app.core.tabular.fairness.losses import cross_entropy_constraint
from app.core.tabular.fairness.published import attribute_heads


def f_attr(bench: Bench, levels: Tensor, alpha: float) -> Tensor:
    """F_Attr (FairWISA section 4.1): Eq. 11 with a true attribute's groups in place of pseudo-groups."""
    return bench.fit(total_loss(bench.label, levels, alpha))


def fc(bench: Bench, levels: Tensor, weight: float) -> Tensor:
    """FC (FairInt section 4.2): an MLP under the fairness constraint of Eq. 10."""
    task, target, side = cross_entropy(bench.label), bench.label.float(), levels[:, None] == attribute_heads(levels)

    def loss(logit: Tensor, at: Tensor) -> Tensor:
        known = levels[at] >= 0
        return task(logit, at) + weight * cross_entropy_constraint(logit[known], target[at[known]], side[at[known]])

    return bench.fit(loss)


def prejudice(chance: Tensor, levels: Tensor) -> Tensor:
    """The mutual information between a decision drawn with `chance` and the level, over rows whose level is not -1."""
    member = (levels == levels[levels >= 0].unique()[:, None]).to(chance.dtype)
    joint: Tensor = (member @ torch.stack([1 - chance, chance], 1) / member.sum().clamp_min(1)).clamp_min(1e-12)
    return (joint * (joint / (joint.sum(0) * joint.sum(1, keepdim=True))).log()).sum()


def pr(bench: Bench, levels: Tensor, weight: float) -> Tensor:
    """The prejudice remover (Kamishima et al., 2012): a penalty on what a prediction tells of the attribute."""
    task = cross_entropy(bench.label)
    return bench.fit(lambda logit, at: task(logit, at) + weight * prejudice(logit.sigmoid(), levels[at]))
