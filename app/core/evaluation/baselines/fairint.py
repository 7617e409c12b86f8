"""The defaults for records and FairInt as published, through the code that serves them."""

from functools import partial

from torch import Tensor

from app.core.evaluation.comparison.bench import Informed, Method
from app.core.evaluation.comparison.records import RecordBench
from app.core.tabular import pipeline
from app.core.tabular.fairness.published import INTERACTION_WEIGHT, PREDICTION_WEIGHT

ALPHAS = (0, 8, 16, 32, 64, 128)
WEIGHTS = (0, 0.03, 0.3, 3)


def default(
    bench: RecordBench, alpha: float | None, method: str = "fairint", k: int | None = None, interaction: float = 1.0
) -> Tensor:
    """With no `alpha`, it is chosen as a job chooses it."""
    if alpha == 0:
        return bench.base
    made = pipeline.fair_train(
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


def published(
    bench: RecordBench, levels: Tensor, prediction: float = PREDICTION_WEIGHT, interaction: float = INTERACTION_WEIGHT
) -> Tensor:
    made = pipeline.fair_train_with_attribute(
        bench.model,
        bench.train,
        levels.cpu().numpy(),
        alpha=prediction,
        interaction_weight=interaction,
        device=bench.device,
    )
    return bench.logits(made.model)


def scaled(bench: RecordBench, levels: Tensor, factor: float) -> Tensor:
    """Both of the paper's weights at `factor` times their defaults."""
    return published(bench, levels, factor * PREDICTION_WEIGHT, factor * INTERACTION_WEIGHT)


def autoint(bench: RecordBench, _: float) -> Tensor:
    return bench.logits(pipeline.pretrain(bench.train, backbone="autoint", seed=bench.seed, device=bench.device).model)


AUTOINT = Method("autoint", "AutoInt, with no fairness term", autoint)
SHIPPED = Method[RecordBench]("default", "The default, choosing its own alpha", lambda bench, _: default(bench, None))
DEFAULT = Method("fairint", "FairInt on pseudo-groups (the default)", default, "alpha", ALPHAS)
PENALTY = Method("penalty", "The penalty alone", partial(default, method="penalty"), "alpha", ALPHAS)
PUBLISHED = Informed("fairint-published", "FairInt as published", scaled, "weights x", (0, 0.1, 0.3, 1))
SWEEPS: list[Method[RecordBench] | Informed[RecordBench]] = [
    Method("k", "fairint within the budget", lambda bench, k: default(bench, None, k=int(k)), "k", (1, 4, 16, 64)),
    Method("alpha", "fairint", default, "alpha", (1, 4, 16, 64, 256)),
    Method("weights", "fairint within the budget", lambda b, w: default(b, None, interaction=w), "lambda_IFC", WEIGHTS),
    Informed("weights", PUBLISHED.name, published, "lambda_FC", WEIGHTS),
    Informed(
        "weights", PUBLISHED.name, lambda b, levels, w: published(b, levels, interaction=w), "lambda_IFC", WEIGHTS
    ),
]
