"""The three steps in their order, for the worker and for `fairdiag train`."""

from collections.abc import Callable, Iterator
from typing import Literal

from app.core.progress import Progress
from app.services.registry.models import Draft
from app.services.training.requests import PipelineOptions
from app.services.training.trainer import Groups, Trainer

Step = Literal["pretrain", "group-inference", "fair-train"]


def run_steps(
    trainer: Trainer,
    options: PipelineOptions,
    start: Callable[[Step], Progress],
    *,
    live: Draft | None = None,
    base: Draft | None = None,
    groups: Groups | None = None,
) -> Iterator[tuple[Step, Draft | Groups]]:
    """Gives what each step makes, and runs the next only when asked. One whose result is given is passed over."""
    if base is None:
        yield "pretrain", (base := trainer.pretrain(options, start("pretrain"), live))
    if groups is None:
        yield "group-inference", (groups := trainer.infer_groups(base, options, start("group-inference")))
    yield "fair-train", trainer.fair_train(base, groups, options, start("fair-train"))
