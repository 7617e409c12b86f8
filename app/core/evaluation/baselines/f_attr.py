"""F_Attr (FairWISA section 4.1): Eq. 11 with a true attribute's groups in place of pseudo-groups."""

from torch import Tensor

from app.core.cognitive.fairness.free_training import total_loss
from app.core.evaluation.comparison.bench import Bench, Informed


def train(bench: Bench, levels: Tensor, alpha: float) -> Tensor:
    return bench.fit(total_loss(bench.label, levels, alpha))


METHOD = Informed("f-attr", "F_Attr", train, "alpha", (1, 4, 16))
