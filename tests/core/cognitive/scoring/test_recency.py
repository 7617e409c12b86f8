from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import infer_groups, pretrain
from app.core.cognitive.scoring.recency import ages
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError


@pytest.mark.parametrize("backbone", ["irt", "mirt-concept"])
def test_weights_follow_learners_who_improve(backbone):
    truth = simulate(300, 300, 200, concepts=5, gain=1)
    found = pretrain(Cohort.of(truth.log, truth.q_pairs), backbone=backbone)
    assert found.recency.rule == "best_prediction"
    assert found.recency.half_life == min(found.recency.trials, key=lambda trial: trial.log_loss).half_life
    scorer = ResponseScorer(ResponseModel.from_bytes(found.model.to_bytes()))
    timed, untimed = truth.log.attempts, replace(truth.log.attempts, time=None)
    weighted, equal = (scorer.diagnose(scorer.evidence(log, 300)).ability - truth.ability for log in (timed, untimed))
    assert np.linalg.norm(weighted) < 0.75 * np.linalg.norm(equal)


def test_no_weights_without_evidence_of_change():
    log = simulate(500, 80, 60, gain=0).log
    times = {"no_gain": log.attempts.time, "too_few_histories": log.attempts.time * 0, "no_timestamps": None}
    for rule, time in times.items():
        found = pretrain(Cohort.of(replace(log, attempts=replace(log.attempts, time=time))), backbone="irt")
        assert (found.recency.rule, found.model.half_life) == (rule, None)


def test_a_job_can_set_the_half_life(truth):
    cohort = Cohort.of(simulate(100, 100, 100, gain=3).log)
    for asked in (None, 70.0):
        found = pretrain(cohort, backbone="irt", half_life=asked)
        assert (found.recency.rule, found.model.half_life) == ("given", asked)
    for asked in (0.0, float("nan"), float("inf")):
        with pytest.raises(UnsuitableDataError, match="at least 1"):
            pretrain(cohort, half_life=asked)
    with pytest.raises(UnsuitableDataError, match="no timestamps"):
        pretrain(Cohort.of(truth.log), half_life=70.0)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.integers(0, 8)), max_size=30))
def test_ages_agree_with_a_plain_loop(rows):
    expected = []
    for learner, correct, time in rows:
        own = [row for row in rows if row[0] == learner]
        until = max((when for _, other, when in own if other != correct), default=-1)
        expected.append(sum(time < when < until for _, _, when in own))
    learner, correct, time = np.array(rows, np.int64).reshape(-1, 3).T
    assert ages(learner.astype(np.int32), correct.astype(bool), time).tolist() == expected


@pytest.fixture(scope="module")
def forgetful(concept_scorer):
    return ResponseScorer(replace(concept_scorer.model, half_life=3.0))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 59), st.booleans()), min_size=1, max_size=40), st.integers(0, 59), st.data())
def test_a_right_answer_never_lowers_proficiency_under_weights(forgetful, history, exercise, data):
    def proficiency(rows):
        exercises, correct = np.array(rows, np.int32).T.copy()
        attempts = Attempts(np.zeros_like(exercises), exercises, correct.astype(bool), np.arange(len(rows)))
        return forgetful.diagnose(forgetful.evidence(attempts, 1)).share_right[0, 0]

    now, place = proficiency(history), data.draw(st.integers(0, len(history) - 1))
    assert proficiency([*history, (exercise, False)]) <= now + 1e-6
    assert proficiency([*history, (exercise, True)]) >= now - 1e-6
    assert proficiency([*history[:place], (history[place][0], True), *history[place + 1 :]]) >= now - 1e-6


@pytest.mark.parametrize(
    ("repeats", "trained_on", "diagnosed_from"),
    [
        ("encounters", [0, 0], [1, 0]),
        ("first", [0, 0], [0, 0]),
        ("latest", [1, 0], [1, 0]),
        ("last-attempt", [1, 1], [1, 1]),
    ],
)
def test_a_job_can_set_the_rule_for_repeated_attempts(repeats, trained_on, diagnosed_from):
    """Learner 0 fails exercise 0, fails 1 and retries it at once, and then comes back to 0 and succeeds."""
    log = simulate(40, 10, 10).log
    rest = log.attempts.take(log.attempts.learner > 0)
    added = zip((rest.learner, rest.exercise, rest.correct), ([0] * 4, [0, 1, 1, 0], [0, 0, 1, 1]), strict=True)
    log = replace(log, attempts=Attempts(*(np.append(column, more).astype(column.dtype) for column, more in added)))
    cohort = Cohort.of(log, repeats=repeats)
    assert cohort.responses.correct[:2].tolist() == trained_on
    model = ResponseModel.from_bytes(pretrain(cohort, backbone="irt").model.to_bytes())
    assert ResponseScorer(model).evidence(log.attempts, 40).correct[:2].tolist() == diagnosed_from
    with pytest.raises(ValueError, match="repeats"):
        infer_groups(model, Cohort.of(log, repeats="latest" if repeats == "first" else "first"))
