"""Runs candidates through a test, and sums up its length, error, exposure and overlap."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from app.core.cognitive.adaptive.candidates import Candidate
from app.core.cognitive.adaptive.exposure import Usage
from app.core.cognitive.adaptive.step import AdaptiveTest, Step

BANDS = 10
LEAST_IN_BAND = 20


@dataclass(frozen=True)
class FinishedSitting:
    """One candidate's finished test."""

    ability: float
    answers: list[tuple[int, bool]]
    last: Step


def sit(
    test: AdaptiveTest,
    candidates: Iterable[Candidate],
    *,
    together: int = 1,
    counted: bool = True,
    seed: int = 0,
    done: Callable[[int], None] = lambda count: None,
) -> list[FinishedSitting]:
    """Groups of `together` candidates step at the same instant, and so all read the same counts of exposure.

    Unless `counted`, steps get no counts, as on the stateless call. `done` is told how many have finished.
    """
    sittings, exposures, waiting = list[FinishedSitting](), np.zeros(len(test.pool), np.intp), enumerate(candidates)
    while group := dict(islice(waiting, together)):
        answers: dict[int, list[tuple[int, bool]]] = {number: [] for number in group}
        begun = len(sittings) + len(group)
        while group:
            usage = Usage(begun, exposures.copy()) if counted else None
            for number, candidate in list(group.items()):
                step = test.step(answers[number], seed=(seed << 32) + number, usage=usage, among=candidate.answered)
                if step.exercise is None:
                    sittings.append(FinishedSitting(group.pop(number).ability, answers[number], step))
                else:
                    answers[number].append((step.exercise, bool(candidate.correct[step.exercise])))
                    exposures[step.exercise] += 1
        done(len(sittings))
    return sittings


@dataclass(frozen=True)
class SittingAccuracy:
    """Of some candidates. An error is the test's ability less the one that it should have found."""

    candidates: int
    mean_ability: float
    mean_length: float
    error: float
    """The root mean square."""
    bias: float
    standard_error: float
    """The root mean square of those that the tests reported."""
    cover: float
    """How often the 90% interval held the ability."""

    @classmethod
    def of(cls, sittings: list[FinishedSitting]) -> Self:
        rows = [(one.ability, len(one.answers), one.last.ability, one.last.standard_error) for one in sittings]
        ability, length, found, reported = np.array(rows).T
        miss = found - ability
        cover = np.mean(np.abs(miss) <= ndtri(0.95) * reported)
        figures = ability.mean(), length.mean(), _rms(miss), miss.mean(), _rms(reported), cover
        return cls(len(rows), *map(float, figures))


@dataclass(frozen=True)
class Decisions:
    """Shares of the candidates."""

    passed: float
    wrongly_passed: float
    wrongly_failed: float


@dataclass(frozen=True)
class Outcome:
    """How a test went for a set of candidates."""

    overall: SittingAccuracy
    by_ability: list[SittingAccuracy]
    lengths: dict[int, int]
    stop_reasons: dict[str, int]
    decisions: Decisions | None
    max_exposure: float
    unused_exercises: int
    overlap: float | None
    """The share of one candidate's exercises that another one sees too, on average."""
    exposure: dict[str, float]
    """For each exercise of the pool, the share of candidates who saw it, from the most seen."""

    @classmethod
    def of(cls, test: AdaptiveTest, sittings: list[FinishedSitting]) -> Self:
        count, ids, cut = len(sittings), test.scorer.model.exercise_ids, test.rules.cut_score
        asked = np.array([exercise for one in sittings for exercise, _ in one.answers], np.intp)
        seen, pool = np.bincount(asked, minlength=len(ids)), np.flatnonzero(test.pool)
        ordered, bands = sorted(sittings, key=lambda one: one.ability), min(BANDS, max(count // LEAST_IN_BAND, 1))
        decisions = None
        if cut is not None:
            passed, able = np.array([(bool(one.last.passed), one.ability >= cut) for one in sittings]).T
            decisions = Decisions(*(float(np.mean(some)) for some in (passed, passed & ~able, ~passed & able)))
        return cls(
            overall=SittingAccuracy.of(sittings),
            by_ability=[
                SittingAccuracy.of(ordered[at * count // bands : (at + 1) * count // bands]) for at in range(bands)
            ],
            lengths=dict(sorted(Counter(len(one.answers) for one in sittings).items())),
            stop_reasons=dict(Counter(str(one.last.stop_reason) for one in sittings).most_common()),
            decisions=decisions,
            max_exposure=float(seen.max() / count),
            unused_exercises=int((seen[pool] == 0).sum()),
            overlap=float(seen @ (seen - 1) / (count - 1) / len(asked)) if count > 1 and len(asked) else None,
            exposure={ids[at]: float(seen[at] / count) for at in pool[(-seen[pool]).argsort(kind="stable")]},
        )


def _rms(values: NDArray[np.float64]) -> float:
    return float(np.sqrt(np.mean(values**2)))
