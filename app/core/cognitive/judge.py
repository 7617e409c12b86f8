"""What a min step is judged by, under either method: the held-out responses and their learners' pseudo-groups."""

from collections.abc import Callable

from torch import Tensor

from app.core import metrics
from app.core.alpha import BISECTIONS, Choice, Trial, choose_alpha
from app.core.cognitive.holdout import HeldOut
from app.core.cognitive.model import Model
from app.core.cognitive.responses import Responses
from app.core.fairness import l_fair, sums_and_counts
from app.core.metrics import Figures
from app.core.progress import Progress


class Judge:
    """All log odds that it takes or holds are those of `test`, (responses,)."""

    def __init__(self, model: Model, train: Responses, test: Responses, group: Tensor, progress: Progress) -> None:
        self.held_out = HeldOut.of(model.validation, train, test, progress)
        self.correct, self.group = test.correct, group[test.learner]
        # The released model knows more about each learner than the rehearsal, so one alpha costs it a little more.
        self.margin = model.held_out_share / 2
        self.base = self.figures(self.held_out.logits)

    def figures(self, logits: Tensor, threshold: float = 0.5) -> Figures:
        ability = self.held_out.ability
        return metrics.evaluate(logits, self.correct, group=self.group, ability=ability, threshold=threshold)

    def choose_alpha(
        self, rehearse: Callable[[float], Tensor], budget: float, progress: Progress, bisections: int = BISECTIONS
    ) -> Choice:
        """`rehearse` gives the fair log odds at an alpha, from a fit to the training responses."""

        def attempt(alpha: float) -> Trial:
            logits = rehearse(alpha)
            totals = sums_and_counts(self.group, self.correct, logits.sigmoid(), int(self.group.max()) + 1)
            return Trial(alpha, metrics.auc(logits, self.correct), float(l_fair(*totals)))

        return choose_alpha(
            attempt,
            Trial(0.0, self.base.auc, self.base.l_fair),
            held_out=len(self.correct),
            budget=budget,
            margin=self.margin,
            progress=progress,
            bisections=bisections,
        )
