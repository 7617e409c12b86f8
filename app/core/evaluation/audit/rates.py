"""Each group's rates, and a bootstrap over its people.

Every rate is a ratio of sums over people. So a resample is one weighted sum of a few numbers per person, whatever the
number of predictions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.evaluation.audit.inputs import Floats, Judged

TRUE_POSITIVE, FALSE_POSITIVE, POSITIVE, EXCESS = range(4)
"""The rates. The excess is a person's predicted share right less their actual one, as a mean over people."""

LEAST_WITH_LABEL = 10
BLOCK = 1 << 21


def tally(judged: Judged, people: int) -> Floats:
    """Each person's wrong answers, right answers, false positives and true positives, (people, 4)."""
    cell = judged.person.astype(np.int64) * 4 + judged.predicted * 2 + judged.label
    counts = np.bincount(cell, minlength=people * 4).reshape(people, 2, 2)
    return np.hstack([counts.sum(1), counts[:, 1]]).astype(float)


def _ratios(counts: Floats) -> Floats:
    """What each person adds to the rates' numerators and denominators: (..., 4) to (..., 2, rates)."""
    wrong, right, false, true = np.moveaxis(counts, -1, 0)
    total, said = wrong + right, false + true
    above, below = (true, false, said, (said - right) / total), (right, wrong, total, np.ones_like(total))
    return np.stack([np.stack(above, -1), np.stack(below, -1)], -2)


@dataclass(frozen=True)
class Rates:
    """For each set of predictions, group and rate. A rate that too few people stand behind is NaN."""

    value: Floats  # (sets, groups, rates)
    error: Floats  # (resamples, sets, groups, rates): each resample's rate, less `value`
    least_error: Floats  # (sets, groups, rates)
    share_right: Floats  # (groups,): a mean over people

    @classmethod
    def of(cls, groups: Sequence[Floats], resamples: int, random: np.random.Generator) -> Self:
        """From each group's tallies (people, sets, 4). Every set sees the same resamples, which pairs them."""
        values, errors, floors, shares = zip(*(_group(counts, resamples, random) for counts in groups), strict=True)
        return cls(np.stack(values, 1), np.stack(errors, 2), np.stack(floors, 1), np.array(shares))


def _group(counts: Floats, resamples: int, random: np.random.Generator) -> tuple[Floats, Floats, Floats, float]:
    kinds, repeats = _distinct(counts)
    terms = _ratios(kinds)
    above, below = np.moveaxis(np.tensordot(repeats, terms, 1), 1, 0)
    behind = np.tensordot(repeats, terms[:, :, 1] > 0, 1)
    drawn = resampled_sums(terms.reshape(len(terms), -1), repeats, resamples, random).reshape(-1, *terms.shape[1:])
    with np.errstate(invalid="ignore", divide="ignore"):
        value = np.where(behind >= LEAST_WITH_LABEL, above / below, np.nan)
        # A bootstrap is too sure of a small group. This is the variance of Student's t.
        error = np.nan_to_num(drawn[:, :, 0] / drawn[:, :, 1] - value) * np.sqrt(behind / np.maximum(behind - 3, 1))
    # A rate of 0 or 1 is the same in every resample. By the rule of three, it may still be off by 3 / n.
    least_error = 1.5 / (np.where(np.arange(4) == EXCESS, below[:, [POSITIVE]], below) + 1)
    return value, error, least_error, float(np.mean(counts[:, 0, 1] / counts[:, 0, :2].sum(1)))


def _distinct(counts: Floats) -> tuple[Floats, Floats]:
    """The distinct tallies, and how many people have each."""
    rows = counts.reshape(len(counts), -1)
    ordered = rows[np.lexsort(rows.T)]
    firsts = np.flatnonzero(np.append(True, (ordered[1:] != ordered[:-1]).any(1)))
    return ordered[firsts].reshape(-1, *counts.shape[1:]), np.diff(firsts, append=len(rows)).astype(float)


def resampled_sums(rows: Floats, repeats: Floats, resamples: int, random: np.random.Generator) -> Floats:
    """Sums (resamples, d) over people drawn with replacement, where `repeats[i]` people have `rows[i]`."""
    people, kinds, sums = int(repeats.sum()), len(rows), [np.empty((0, rows.shape[1]))]
    if kinds * 10 < people:  # one binomial draw for each kind then costs less than one draw for each person
        return random.multinomial(people, repeats / people, resamples) @ rows
    kind, step = np.arange(kinds).repeat(repeats.astype(int)), max(1, BLOCK // people)
    for done in range(0, resamples, step):
        drawn = random.integers(people, size=(min(step, resamples - done), people), dtype=np.int32)
        sums.append(np.array([np.bincount(kind.take(one), minlength=kinds) for one in drawn], float) @ rows)
    return np.concatenate(sums)
