"""FC (FairInt section 4.2): an MLP under the fairness constraint of Eq. 10, on a true attribute."""

from torch import Tensor

from app.core.cognitive.fairness.free_training import cross_entropy
from app.core.evaluation.comparison.bench import Bench, Informed
from app.core.tabular.fairness.constraints import cross_entropy_constraint
from app.core.tabular.fairness.published import attribute_heads


def train(bench: Bench, levels: Tensor, weight: float) -> Tensor:
    task, target, side = cross_entropy(bench.label), bench.label.float(), levels[:, None] == attribute_heads(levels)

    def loss(logit: Tensor, at: Tensor) -> Tensor:
        known = levels[at] >= 0
        return task(logit, at) + weight * cross_entropy_constraint(logit[known], target[at[known]], side[at[known]])

    return bench.fit(loss)


METHOD = Informed("fc", "FC", train, "weight", (0.05, 0.15, 0.3, 1))
