"""The control: pull everyone toward the average, with no groups and no training."""

from torch import Tensor

from app.core.evaluation.comparison.bench import Bench, Method
from app.core.evaluation.comparison.responses import ResponseBench


def shrink(bench: Bench, factor: float) -> Tensor:
    """Under IRT this multiplies every ability by `factor`. Records have no exercises, so their decisions stay."""
    centre = bench.centres[bench.exercise] if isinstance(bench, ResponseBench) else bench.base.median()
    return centre + factor * (bench.base - centre)


METHOD = Method("shrinkage", "Plain shrinkage (a control)", shrink, "factor", (1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1))
