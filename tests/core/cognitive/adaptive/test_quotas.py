"""Many quotas on concepts that overlap."""

import numpy as np
import pytest

from app.core.cognitive.adaptive import plans
from app.core.cognitive.adaptive.rules import Quota, Rules, membership
from app.core.cognitive.adaptive.step import AdaptiveTest
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError
from tests.support.banks import bank, names

CONCEPTS = 200
RANDOM = np.random.default_rng(0)
# The first 50 exercises cover every concept once, so even the tightest settings below can be met.
TAGS = [*RANDOM.permutation(CONCEPTS).reshape(50, 4), *(RANDOM.choice(CONCEPTS, 3, replace=False) for _ in range(250))]
SCORER = ResponseScorer(
    bank(300, pairs=[(e, f"c{c:03}") for e, own in zip(names(range(300)), TAGS, strict=True) for c in own])
)
MEMBER = membership(SCORER, tuple(range(CONCEPTS)))


def adaptive(least, most, **rules):
    return AdaptiveTest(SCORER, Rules(quotas=tuple(Quota(at, least, most) for at in range(CONCEPTS)), **rules))


def finished(test, answers):
    while (step := test.step(answers)).exercise is not None:
        answers = [*answers, (step.exercise, len(answers) % 2 == 0)]
    return answers


@pytest.mark.parametrize(
    ("least", "most", "lengths"), [(1, 3, (1, 1000)), (1, None, (1, 100)), (1, 1, (1, 50)), (0, 1, (50, 100))]
)
def test_every_quota_is_met_with_no_solver_and_any_replica_goes_on_alike(least, most, lengths, monkeypatch):
    monkeypatch.delattr(plans, "milp")
    rules = {"min_exercises": lengths[0], "max_exercises": lengths[1]}
    answers = finished(adaptive(least, most, **rules), [])
    counts = MEMBER[[exercise for exercise, _ in answers]].sum(0)
    assert least <= counts.min() <= counts.max() <= (most or 1000)
    assert lengths[0] <= len(dict(answers)) == len(answers) <= lengths[1]
    assert adaptive(least, most, **rules).step(answers[:40]).exercise == answers[40][0]


def test_answers_that_the_caller_chose_are_completed_if_they_can_be():
    test = adaptive(1, 1, max_exercises=50)
    assert sorted(dict(finished(test, [(at, True) for at in range(45)]))) == list(range(50))
    assert test.step([(299, True)]).stop_reason == "bank_exhausted"


def test_the_solver_settles_what_the_search_cannot_or_else_the_settings_are_refused(monkeypatch):
    monkeypatch.setattr(plans, "FIRST_MOVES", 0)
    monkeypatch.setattr(plans, "SOLVER_SECONDS", 60)
    assert adaptive(1, 1, max_exercises=50).step([]).exercise < 50
    with pytest.raises(UnsuitableDataError, match="meets all the quotas"):
        adaptive(1, None, max_exercises=49)
    monkeypatch.setattr(plans, "SOLVER_SECONDS", 0)
    with pytest.raises(UnsuitableDataError, match="too tight to tell"):
        adaptive(1, 1, max_exercises=50)


@pytest.mark.parametrize("most_solved", [0, plans.MOST_SOLVED])
def test_the_cap_on_exposure_needs_a_pool_for_the_longest_test(most_solved, monkeypatch):
    monkeypatch.setattr(plans, "MOST_SOLVED", most_solved)
    assert adaptive(0, 3, max_exercises=30, max_exposure=0.1).step([], seed=0).exercise is not None
    for least, length in ((0, 31), (1, 200)):
        with pytest.raises(UnsuitableDataError, match="Raise `max_exposure`"):
            adaptive(least, 3, max_exercises=length, max_exposure=0.1)
