"""A min step on the training responses alone, so that the held-out ones can choose its alpha and judge it."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from app.core.alpha import AlphaTrial, Choice, choose_alpha
from app.core.cognitive.backbones.validation import HeldOut, left_out
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.fairness.losses import l_fair, sums_and_counts
from app.core.cognitive.fairness.method import FairFit, FairMethod, FairProblem
from app.core.evaluation import metrics
from app.core.evaluation.metrics import Figures
from app.core.progress import Progress, ignore, part

FITS_KEPT = 4  # the chosen alpha is nearly always among the last few, and a fit may hold a row for every learner


class FairFitter:
    """A method on one set of responses."""

    def __init__(
        self, method: type[FairMethod], problem: FairProblem, settings: dict[str, Any], progress: Progress
    ) -> None:
        responses = problem.responses
        _, logits = left_out(problem.backbone, responses, progress)
        self.fit = method.min_step(problem, logits, settings)
        sample: slice | Tensor = slice(None)
        if method.threshold_sample and len(responses) > method.threshold_sample:
            generator = torch.Generator().manual_seed(0)
            sample = torch.randint(len(responses), (method.threshold_sample,), generator=generator)
        self._pairs = logits[sample], responses.learner[sample], responses.exercise[sample]

    def with_threshold(self, fit: FairFit) -> FairMethod:
        """With the threshold at which it says "right" as often as the base model does."""
        base_rate = float((self._pairs[0] >= 0).double().mean())
        logits = fit.fair.logits(*self._pairs, fit.rows)
        return replace(fit.fair, threshold=metrics.matching_threshold(logits, base_rate))


class Rehearsal:
    """`problem` has the training responses and the base model's twin, which was fitted on those alone."""

    def __init__(self, method: type[FairMethod], problem: FairProblem, test: Responses, progress: Progress) -> None:
        self._method, self._test, self._group = method, test, problem.group[test.learner]
        self._held_out = HeldOut.of(problem.backbone, problem.responses, test, part(progress, 0, 0.05))
        self.settings = method.tune(problem, test, part(progress, 0.05, 0.2))
        self._fitter = FairFitter(method, problem, self.settings, part(progress, 0.2, 0.3))
        self._progress, self._fit = part(progress, 0.3, 1), lru_cache(FITS_KEPT)(self._new_fit)
        self.base_figures = self._held_out.figures(test, self._group)

    def choose_alpha(self, budget: float, margin: float) -> Choice:
        return choose_alpha(
            self._trial,
            AlphaTrial(0.0, self.base_figures.auc, self.base_figures.l_fair),
            held_out=len(self._test),
            budget=budget,
            margin=margin,
            progress=ignore,
            bisections=self._method.bisections,
        )

    def figures(self, alpha: float) -> Figures:
        """The fair model's, on the held-out responses."""
        fit, logits = self._fit(alpha)
        threshold = self._fitter.with_threshold(fit).threshold
        return replace(self._held_out, logits=logits).figures(self._test, self._group, threshold)

    def _trial(self, alpha: float) -> AlphaTrial:
        (_, logits), correct = self._fit(alpha), self._test.correct
        totals = sums_and_counts(self._group, correct, logits.sigmoid(), int(self._group.max()) + 1)
        return AlphaTrial(alpha, metrics.auc(logits, correct), float(l_fair(*totals)))

    def _new_fit(self, alpha: float) -> tuple[FairFit, Tensor]:
        """With its log odds for the held-out responses."""
        # The number of trials is not known beforehand, so each takes a fifth of what is left of the bar.
        progress, self._progress = part(self._progress, 0, 0.2), part(self._progress, 0.2, 1)
        progress(0)
        fit = self._fitter.fit(alpha, progress)
        return fit, fit.fair.logits(self._held_out.logits, self._test.learner, self._test.exercise, fit.rows)
