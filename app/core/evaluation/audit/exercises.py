"""Exercises that work differently by group: the Mantel-Haenszel test, with the ETS classes.

It reads the answers alone, so it is about the exercises and not about the model.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr

from app.core.evaluation.audit.gaps import Z
from app.core.evaluation.audit.inputs import Floats, Indexes, Judged, members

STRATA = 20
LEAST_ANSWERS = 20
DELTA = -2.35  # from a log odds ratio to the ETS delta scale
FALSE_DISCOVERIES = 0.05
ONE_SIDED = 1.644854


@dataclass(frozen=True)
class Flag:
    """`delta` is negative where the exercise is harder for `group` than for equally able learners of `reference`."""

    exercise: int
    group: int
    reference: int
    odds_ratio: float
    delta: float
    low: float
    high: float
    size: Literal["moderate", "large"]


class Matched:
    """Each learner's first answer to each exercise, and their stratum of ability."""

    def __init__(self, judged: Judged) -> None:
        assert judged.exercise is not None
        self.exercises = int(judged.exercise.max()) + 1
        _, first = np.unique(judged.person.astype(np.int64) * self.exercises + judged.exercise, return_index=True)
        self.person, exercise, label = judged.person[first], judged.exercise[first], judged.label[first]
        # Learners answer different exercises, so a total score gives way to the mean lead over each one's share right.
        lead = label - (np.bincount(exercise, label) / np.maximum(np.bincount(exercise), 1))[exercise]
        answers = np.bincount(self.person)
        score = (np.bincount(self.person, lead) / np.maximum(answers, 1)).round(9)
        stratum = np.quantile(score[answers > 0], np.linspace(0, 1, STRATA + 1)[1:-1]).searchsorted(score)
        self.cell = (exercise.astype(np.int64) * STRATA + stratum[self.person]) * 2 + label

    def flags(self, codes: Indexes, levels: int, groups: list[int]) -> tuple[int, list[Flag]]:
        """How many tests were run, each of `groups` against the first, and what they flag, the largest first."""
        rows, tests = members(codes[self.person], levels), []
        reference = self._table(rows[groups[0]])
        for group in groups[1:]:
            log_ratio, error, p = mantel_haenszel(reference, self._table(rows[group]))
            at = np.flatnonzero(np.isfinite(p))
            tests.append(np.column_stack([at, np.full(len(at), group), log_ratio[at], error[at], p[at]]))
        found = np.concatenate(tests)
        found = found[found[:, 4].argsort()]
        # Benjamini and Hochberg's rule, or a large bank would always have flags.
        passing = np.flatnonzero(found[:, 4] <= FALSE_DISCOVERIES * np.arange(1, len(found) + 1) / max(len(found), 1))
        flags = []
        for exercise, group, ratio, doubt, _ in found[: passing.max(initial=-1) + 1].tolist():
            delta, doubt = DELTA * ratio, -DELTA * doubt
            if abs(delta) >= 1:
                large = abs(delta) >= 1.5 and abs(delta) - ONE_SIDED * doubt > 1
                figures = float(np.exp(ratio)), delta, delta - Z * doubt, delta + Z * doubt
                flags.append(Flag(int(exercise), int(group), groups[0], *figures, "large" if large else "moderate"))
        return len(found), sorted(flags, key=lambda flag: -abs(flag.delta))

    def _table(self, rows: Indexes) -> Floats:
        return np.bincount(self.cell[rows], minlength=self.exercises * STRATA * 2).reshape(-1, STRATA, 2).astype(float)


def mantel_haenszel(reference: Floats, focal: Floats) -> tuple[Floats, Floats, Floats]:
    """The common log odds ratio, its standard error (Robins, Breslow and Greenland) and the p value, or NaN.

    Both tables count wrong and right answers, (exercises, strata, 2).
    """
    (b, a), (d, c) = np.moveaxis(reference, 2, 0), np.moveaxis(focal, 2, 0)
    total = np.maximum(a + b + c + d, 1)
    expected = (a + b) * (a + c) / total
    variance = (expected * (c + d) * (b + d) / total / np.maximum(total - 1, 1)).sum(1)
    # A group that is always wrong has an infinite ratio. Half an answer each way, over the strata, keeps it finite.
    half = 0.5 / a.shape[1] * (((a * d).sum(1) == 0) | ((b * c).sum(1) == 0))[:, None]
    r, s = (a + half) * (d + half) / total, (b + half) * (c + half) / total
    p, q, sum_r, sum_s = (a + d) / total, (b + c) / total, r.sum(1), s.sum(1)
    square = (p * r).sum(1) / sum_r**2 + (p * s + q * r).sum(1) / (sum_r * sum_s) + (q * s).sum(1) / sum_s**2
    enough = (np.minimum((a + b).sum(1), (c + d).sum(1)) >= LEAST_ANSWERS) & (variance > 0)
    score = np.maximum(np.abs((a - expected).sum(1)) - 0.5, 0) / np.sqrt(np.where(enough, variance, np.nan))
    return np.log(sum_r / sum_s), np.sqrt(square / 2), 2 * ndtr(-score)
