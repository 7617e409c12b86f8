"""The default for response logs and the published method, through the code that serves them."""

from torch import Tensor

from app.core.cognitive import pipeline
from app.core.cognitive.fairness.free_training import Schedule, total_loss
from app.core.evaluation.comparison.bench import Method
from app.core.evaluation.comparison.responses import ResponseBench

ALPHAS = (0, 1, 2, 4, 8, 16, 32, 64)
SWEPT_ALPHA = 4.0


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
    bench: ResponseBench, alpha: float, k: int = 2, solver: str = "gumbel", schedule: Schedule | None = None
) -> Tensor:
    return bench.fit(total_loss(bench.label, bench.groups(solver, k)[bench.person], alpha), schedule)


SHIPPED = Method[ResponseBench]("default", "The default, choosing its own alpha", lambda bench, _: default(bench, None))
DEFAULT = Method("fairwisa", "FairWISA on the exercise side (the default)", default, "alpha", ALPHAS)
PUBLISHED = Method("fairwisa-published", "FairWISA as published", published, "alpha", (0, 1, 4, 16, 64, 256, 1024))
SWEEPS = [
    Method[ResponseBench](
        "k", "fairwisa within the budget", lambda b, k: default(b, None, int(k)), "k", (2, 3, 4, 6, 8)
    ),
    Method[ResponseBench](
        "k",
        f"fairwisa-published at alpha {SWEPT_ALPHA:g}",
        lambda b, k: published(b, SWEPT_ALPHA, int(k)),
        "k",
        (2, 3, 4, 6, 8),
    ),
    Method("alpha", "fairwisa", default, "alpha", (1, 5, 10, 20, 50, 100)),
    Method("alpha", "fairwisa-published", published, "alpha", (1, 5, 10, 20, 50, 100)),
]
