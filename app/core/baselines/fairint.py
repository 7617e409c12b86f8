"""The defaults for records and FairInt as published, through the code that serves them."""

from functools import partial
from typing import Any

from torch import Tensor

from app.core.comparison.bench import Informed, Method
from app.core.comparison.records import RecordBench
from app.core.tabular import training

ALPHAS = (0, 4, 16, 64, 256)
WEIGHTS = (0, 0.03, 0.3, 3)


def default(
    bench: RecordBench, alpha: float | None, method: str = "fairint", k: int | None = None, interaction: float = 1.0
) -> Tensor:
    """With no `alpha`, it is chosen as a job chooses it."""
    if alpha == 0:
        return bench.base
    made = training.fair_train(
        bench.model,
        bench.train,
        bench.groups[:k],
        method=method,
        alpha=alpha,
        max_relative_auc_loss=bench.budget,
        interaction_weight=interaction,
        device=bench.device,
    )
    return bench.logits(made.model)


def published(bench: RecordBench, levels: Tensor, value: float, weight: str = "alpha") -> Tensor:
    """With the other weight at its default."""
    given: dict[str, Any] = {weight: value}
    made = training.fair_train_with_attribute(
        bench.model, bench.train, levels.cpu().numpy(), device=bench.device, **given
    )
    return bench.logits(made.model)


def autoint(bench: RecordBench, _: float) -> Tensor:
    return bench.logits(training.pretrain(bench.train, backbone="autoint", seed=bench.seed, device=bench.device).model)


AUTOINT = Method("autoint", "AutoInt, with no fairness term", autoint)
SHIPPED = Method[RecordBench]("default", "The default, choosing its own alpha", lambda bench, _: default(bench, None))
DEFAULT = Method("fairint", "FairInt on pseudo-groups (the default)", default, "alpha", ALPHAS)
PENALTY = Method("penalty", "The penalty alone", partial(default, method="penalty"), "alpha", ALPHAS)
PUBLISHED = Informed("fairint-published", "FairInt as published", published, "lambda_FC", (0, 0.05, 0.15, 0.4))
SWEEPS: list[Method[RecordBench] | Informed[RecordBench]] = [
    Method("k", "fairint within the budget", lambda bench, k: default(bench, None, k=int(k)), "k", (1, 4, 16, 64)),
    Method("alpha", "fairint", default, "alpha", (1, 4, 16, 64, 256)),
    Method("weights", "fairint within the budget", lambda b, w: default(b, None, interaction=w), "lambda_IFC", WEIGHTS),
    Informed("weights", "fairint-published", published, "lambda_FC", WEIGHTS),
    Informed("weights", "fairint-published", partial(published, weight="interaction_weight"), "lambda_IFC", WEIGHTS),
]
