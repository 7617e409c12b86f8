"""The default for response logs and the published method, through the code that serves them."""

from torch import Tensor

from app.core.cognitive import pipeline
from app.core.cognitive.fairness.fair_layer import FairLayer
from app.core.cognitive.fairness.free_training import total_loss
from app.core.cognitive.fairness.published import PublishedFairWisa
from app.core.evaluation.comparison.bench import Informed, Method
from app.core.evaluation.comparison.responses import ResponseBench

ALPHAS = (0, 1, 2, 4, 8, 16, 32, 64)
SWEPT_ALPHAS, SWEPT_KS = (1, 5, 10, 20, 50, 100), (2, 3, 4, 6, 8)
K_ALPHA = 4.0
"""The published method's alpha while k is swept."""


def default(bench: ResponseBench, alpha: float | None, k: int = 2) -> Tensor:
    """With no `alpha`, it is chosen as a job chooses it."""
    if alpha == 0:
        return bench.base
    made = pipeline.fair_train(
        bench.model, bench.cohort, bench.groups("exact", k), alpha=alpha, max_relative_auc_loss=bench.budget
    )
    assert made.model.fair is not None
    return made.model.fair.logits(bench.base, bench.learner, bench.exercise)


def published(
    bench: ResponseBench, alpha: float, k: int = 2, solver: str = "gumbel", prior_weight: float | None = None
) -> Tensor:
    return bench.fit(total_loss(bench.label, bench.groups(solver, k)[bench.person], alpha), prior_weight)


SHIPPED = Method[ResponseBench]("default", "The default, choosing its own alpha", lambda bench, _: default(bench, None))
DEFAULT = Method(FairLayer.name, "FairWISA on the exercise side (the default)", default, "alpha", ALPHAS)
PUBLISHED = Method(PublishedFairWisa.name, "FairWISA as published", published, "alpha", (0, 1, 4, 16, 64, 256, 1024))
SWEEPS: list[Method[ResponseBench] | Informed[ResponseBench]] = [
    Method("k", f"{DEFAULT.name} within the budget", lambda b, k: default(b, None, int(k)), "k", SWEPT_KS),
    Method("k", f"{PUBLISHED.name} at alpha {K_ALPHA:g}", lambda b, k: published(b, K_ALPHA, int(k)), "k", SWEPT_KS),
    Method("alpha", DEFAULT.name, default, "alpha", SWEPT_ALPHAS),
    Method("alpha", PUBLISHED.name, published, "alpha", SWEPT_ALPHAS),
]
