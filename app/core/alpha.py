"""Choosing the weight of L_fair on held-out data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from app.core.progress import Progress

DEFAULT_BUDGET = 0.025
LADDER = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
BISECTIONS = 4
LEAST_HELD_OUT = 5_000
LEAST_L_FAIR = 0.003

Rule = Literal["given", "budget", "no_further_gain", "largest", "too_few_held_out", "nothing_to_gain"]


@dataclass(frozen=True)
class AlphaTrial:
    """Held-out figures at one alpha."""

    alpha: float
    auc: float | None
    l_fair: float


@dataclass(frozen=True)
class Choice:
    """An alpha, the rule that settled it, and what was tried on the way."""

    alpha: float
    rule: Rule
    trials: list[AlphaTrial]


def choose_alpha(
    attempt: Callable[[float], AlphaTrial],
    base: AlphaTrial,
    *,
    held_out: int,
    budget: float,
    margin: float,
    progress: Progress,
    bisections: int = BISECTIONS,
) -> Choice:
    """The largest alpha that keeps 1 - `budget` of the base AUC, or less where more no longer lowers L_fair.

    The share `margin` of the budget is left unspent. Each of the `bisections` costs one more attempt.
    """
    if base.l_fair < LEAST_L_FAIR:
        return Choice(0.0, "nothing_to_gain", [base])
    if held_out < LEAST_HELD_OUT or base.auc is None:
        # Too few to verify a budget. Alpha 1 is safe for the default one, and the loss grows with alpha squared.
        return Choice(min(1.0, math.sqrt(budget / DEFAULT_BUDGET)), "too_few_held_out", [base])
    least_auc, trials = (1 - budget * (1 - margin)) * base.auc, [base]

    def affordable(alpha: float) -> bool:
        progress(len(trials) / (len(LADDER) + bisections + 1))
        trials.append(attempt(alpha))
        return (trials[-1].auc or 0.0) >= least_auc

    best = base
    for too_much in LADDER:
        if not affordable(too_much):
            break
        if trials[-1].l_fair >= best.l_fair:
            return Choice(best.alpha, "no_further_gain", trials)
        best = trials[-1]
    else:
        return Choice(best.alpha, "largest", trials)
    enough = best.alpha
    for _ in range(bisections):
        middle = math.sqrt(enough * too_much) or too_much / 2
        if affordable(middle):
            enough, best = middle, min(best, trials[-1], key=lambda trial: trial.l_fair)
        else:
            too_much = middle
    return Choice(best.alpha, "budget", trials)
