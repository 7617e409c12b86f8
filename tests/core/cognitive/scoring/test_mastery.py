"""Weaknesses, summaries, recommendations and exercise statistics."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from app.core.cognitive.data.attempts import Attempts, Log
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import pretrain
from app.core.cognitive.scoring.mastery import summarise
from app.core.cognitive.scoring.recommendation import recommend
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError

# Exercise e is in concept e % 6. This learner fails concept 2, passes most of the rest and never tries concept 5.
ASKED = np.array([exercise for exercise in range(36) if exercise % 6 != 5], np.int32)
LEARNER = Attempts(np.zeros_like(ASKED), ASKED, (ASKED % 6 != 2) & (ASKED > 1))


def chances(scorer, attempts):
    return scorer.predict(
        scorer.evidence(attempts, 1), np.zeros(60, np.int32), np.arange(60, dtype=np.int32)
    ).probability


def test_a_weakness_is_attempted_and_below_what_ability_predicts(each_scorer):
    found, table = each_scorer.diagnose(each_scorer.evidence(LEARNER, 1)), each_scorer.exercise_table
    assert found.weak[0].tolist() == [False, False, False, True, False, False, False]
    assert found.assessed[0].tolist() == [True] * 6 + [False]
    if each_scorer.model.backbone.name == "irt":
        expected = expit(table.slope * found.ability[0] + table.intercept)[2:36:6]
        shortfall = expected.sum() / np.sqrt(np.sum(expected * (1 - expected)) + 0.25)
        assert found.shortfall[0, 3] == pytest.approx(shortfall, rel=0.02)


def test_weaknesses_are_true_ones_and_not_the_hardest_concept(concept_scorer, varied):
    weak = concept_scorer.diagnose(concept_scorer.evidence(varied.log.attempts, 1200)).weak[:, 1:]
    # Five responses measure an offset with an error of about 1, against its spread of 0.7. So four in five are true.
    assert np.mean((varied.offset < varied.offset.mean(1, keepdims=True))[weak]) > 0.8
    assert weak.sum(0).max() < 0.25 * weak.sum()


def test_chance_alone_makes_few_weaknesses(base, truth):
    scorer = ResponseScorer(ResponseModel.from_bytes(base.model.to_bytes()))
    assert scorer.diagnose(scorer.evidence(truth.log.attempts, 3000)).weak[:, 1:].mean() < 0.1


def test_a_summary_counts_a_class_by_concept(concept_scorer):
    columns = np.append(LEARNER.learner, [1, 1]), np.append(ASKED, [2, 5]), np.append(LEARNER.correct, [True, True])
    attempts = Attempts(columns[0].astype(np.int32), columns[1].astype(np.int32), columns[2])
    found = concept_scorer.diagnose(concept_scorer.evidence(attempts, 3), [2, 5])
    summary = summarise(found)
    assert summary.assessed_learners.tolist() == [2, 2, 1]
    assert summary.weak_learners.tolist() == [0, 1, 0]
    assert summary.response_count.tolist() == [32, 7, 1]
    np.testing.assert_allclose(summary.quartiles[1], np.sort(found.share_right, axis=0)[1])
    np.testing.assert_allclose(summary.mean, found.share_right.sum(0) / 3)
    with pytest.raises(UnsuitableDataError, match="no learner"):
        summarise(concept_scorer.diagnose(concept_scorer.evidence(attempts.take(np.arange(0)), 0)))


def test_recommends_the_weak_concept_first_and_nothing_answered_right(each_scorer):
    found, chance = recommend(each_scorer, LEARNER, count=60, target=0.5), chances(each_scorer, LEARNER)
    assert sorted(one.exercise for one in found) == sorted(set(range(60)) - set(ASKED[LEARNER.correct]))
    assert found[0].exercise == min(range(2, 55, 6), key=lambda exercise: abs(chance[exercise] - 0.5))
    assert found[0].weak_concept == 2
    assert [one.probability for one in found] == pytest.approx(chance[[one.exercise for one in found]], abs=1e-6)
    rest = [abs(one.probability - 0.5) for one in found if one.weak_concept is None]
    assert rest == sorted(rest)


def test_weak_concepts_take_turns(concept_scorer):
    attempts = replace(LEARNER, correct=~np.isin(ASKED % 6, [0, 2]))
    turns = [one.weak_concept for one in recommend(concept_scorer, attempts, count=4, target=0.3)]
    assert sorted(turns[:2]) == sorted(turns[2:]) == [0, 2]


def test_recommends_only_what_is_allowed(concept_scorer):
    def exercises(attempts=LEARNER, **allowed):
        return {one.exercise for one in recommend(concept_scorer, attempts, count=60, **allowed)}

    assert exercises(concepts=[5]) == set(range(5, 60, 6))
    assert exercises(exercises=[2, 3, 40]) == {2, 40}
    assert exercises(concepts=[2], exercises=[2, 3, 40]) == {2}
    assert exercises(exercises=[3]) == exercises(concepts=[]) == set()
    retried = Attempts(np.zeros(3, np.int32), np.array([7, 7, 99], np.int32), np.array([False, True, True]))
    assert exercises(retried) == set(range(60)) - {7}


@pytest.mark.parametrize("backbone", ["irt", "mirt-concept"])
def test_flags_a_wrong_key_and_thin_exercises(backbone):
    truth = simulate(400, 40, 25, concepts=4, seed=9)
    old = truth.log.attempts
    added = [np.r_[:5, :30], np.repeat([40, 41], [5, 30]), np.r_[[1, 0, 1, 0, 0], np.ones(30)]]
    columns = zip((old.learner, old.exercise, old.correct ^ (old.exercise == 7)), added, strict=True)
    attempts = Attempts(*(np.append(column, more).astype(column.dtype) for column, more in columns))
    log = Log(truth.log.learner_ids, [*truth.log.exercise_ids, "x-few", "y-all-right"], attempts)
    scorer = ResponseScorer(
        ResponseModel.from_bytes(pretrain(Cohort.of(log, truth.q_pairs), backbone=backbone).model.to_bytes())
    )
    table = scorer.exercise_table
    assert np.flatnonzero(table.suspect).tolist() == [7]
    assert np.flatnonzero(table.thin).tolist() == [40, 41]
    assert table.response_count.tolist() == np.bincount(attempts.exercise).tolist()
    assert table.share_right[40:].tolist() == pytest.approx([0.4, 1])
    assert np.median(table.infit) == pytest.approx(1, abs=0.03)
    assert np.isnan(table.correlation[41])
    np.testing.assert_allclose(table.slope * table.difficulty, -table.intercept, atol=1e-5)
    nothing = old.take(np.arange(0))
    assert 7 not in [one.exercise for one in recommend(scorer, nothing, count=42)]
    assert [one.exercise for one in recommend(scorer, nothing, exercises=[7])] == [7]
