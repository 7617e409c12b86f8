from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm

from app.core.cognitive.adaptive.candidates import replayed, simulated
from app.core.cognitive.adaptive.rules import Quota, Rules
from app.core.cognitive.adaptive.sittings import Outcome, sit
from app.core.cognitive.adaptive.step import AdaptiveTest, evidence_of
from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.linking.bank import bank_model
from app.core.cognitive.linking.scale import Normal
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError
from app.services.sessions.settings import AdaptiveSettings, answers_of, usage_of
from tests.support.banks import INTERCEPT, SLOPE, answered, bank, names

SCORER = ResponseScorer(bank(100))


def run(scorer, count, options=None, **rules):
    test = AdaptiveTest(scorer, Rules(**rules))
    sittings = sit(test, simulated(scorer, count), **options or {})
    return sittings, Outcome.of(test, sittings)


def asked(sitting):
    return [exercise for exercise, _ in sitting.answers]


@pytest.mark.parametrize("guessing", [0, 0.2])
def test_information_is_fishers_averaged_over_the_posterior(guessing):
    scorer, answers = ResponseScorer(bank(100, guessing=guessing)), [(3, True), (8, False), (20, True)]
    grid = np.linspace(-7, 7, 2001)[:, None]
    chance = guessing + (1 - guessing) * expit(SLOPE[:100] * grid + INTERCEPT[:100])
    posterior = norm.pdf(grid[:, 0]) * chance[:, 3] * (1 - chance[:, 8]) * chance[:, 20]
    expected = posterior @ (np.gradient(chance, grid[:, 0], axis=0) ** 2 / chance / (1 - chance)) / posterior.sum()
    (reading,) = scorer.model.measure.readings(scorer.evidence(evidence_of(answers), 1), np.empty(0, int))
    assert reading.information == pytest.approx(expected, rel=0.01)
    expected[[3, 8, 20]] = 0
    assert AdaptiveTest(scorer, Rules()).step(answers).exercise == expected.argmax()


def test_every_backbone_resumes_where_it_was_and_agrees_with_a_diagnosis(each_scorer):
    (sitting,), _ = run(each_scorer, 1, max_exercises=12)
    replica = AdaptiveTest(
        ResponseScorer(ResponseModel.from_bytes(each_scorer.model.to_bytes())), Rules(max_exercises=12)
    )
    steps = [replica.step(sitting.answers[:length]) for length in range(13)]
    assert [step.exercise for step in steps] == [*asked(sitting), None]
    assert len(set(asked(sitting))) == 12
    found = each_scorer.diagnose(each_scorer.evidence(evidence_of(sitting.answers), 1))
    assert steps[-1].ability == pytest.approx(found.ability[0], abs=1e-4)
    assert steps[-1].standard_error == pytest.approx(found.ability_standard_error[0], abs=1e-4)
    assert 0.45 < steps[2].standard_error < 1


def test_every_backbone_shares_a_test_among_the_named_concepts(each_scorer):
    (sitting,), _ = run(each_scorer, 1, max_exercises=10, concepts=(1, 4))
    counts = Counter(exercise % 6 for exercise in asked(sitting))
    assert set(counts) == {1, 4}
    assert min(counts.values()) >= 3


def test_selection_with_offsets_beats_a_random_order(concept_scorer):
    _, outcome = run(concept_scorer, 30, max_exercises=10)
    random, test = np.random.default_rng(0), AdaptiveTest(concept_scorer, Rules())
    errors = [
        test.step([(at, one.correct[at]) for at in random.permutation(60)[:10]]).standard_error
        for one in simulated(concept_scorer, 30)
    ]
    assert outcome.overall.standard_error < 0.9 * np.mean(errors)


def test_stops_at_the_first_step_that_is_precise_enough():
    sittings, outcome = run(SCORER, 300, max_exercises=60, target_standard_error=0.35)
    test = AdaptiveTest(SCORER, Rules())
    stopped = [one for one in sittings if one.last.stop_reason == "standard_error"]
    assert len(stopped) > 285
    assert all(one.last.standard_error <= 0.35 < test.step(one.answers[:-1]).standard_error for one in stopped)
    assert 0.85 <= outcome.overall.cover <= 0.95


def test_lengths_bound_a_test_and_an_empty_pool_ends_it():
    assert run(SCORER, 5, min_exercises=7, target_standard_error=0.9)[1].lengths == {7: 5}
    assert run(SCORER, 5, max_exercises=3)[1].stop_reasons == {"max_exercises": 5}
    (sitting,), _ = run(SCORER, 1, allowed=(1, 2, 3, 4), excluded=(2,))
    assert (sorted(asked(sitting)), sitting.last.stop_reason) == ([1, 3, 4], "bank_exhausted")


def test_a_decision_is_as_sure_as_was_asked():
    sittings, outcome = run(SCORER, 400, max_exercises=30, cut_score=0.5, confidence=0.9)
    decided = [one for one in sittings if one.last.stop_reason == "decision"]
    assert len(decided) > 320
    assert np.mean([one.last.passed == (one.ability >= 0.5) for one in decided]) >= 0.9
    assert outcome.decisions.passed == pytest.approx(norm.sf(0.5), abs=0.06)


def test_on_a_bank_of_hard_exercises_a_wrong_answer_never_raises_ability():
    scorer = ResponseScorer(bank_model(names(range(30)), SLOPE[:30], -4 * SLOPE[:30], np.full(30, 0.2), Normal()))
    test, answers, abilities = AdaptiveTest(scorer, Rules()), [], []
    while (step := test.step(answers)).exercise is not None:
        answers.append((step.exercise, False))
        abilities.append(step.ability)
    assert len(abilities) == 20
    assert (np.diff(abilities) < 0).all()


def test_history_counts_and_is_not_asked_again():
    scorer = ResponseScorer(replace(bank(100), half_life=5.0))
    exercise = np.array([*range(30), 400], np.int32)
    history = Attempts(np.zeros(31, np.int32), exercise, exercise > 9, np.arange(31))
    test, answers = AdaptiveTest(scorer, Rules(max_exercises=100)), []
    assert test.step([], history=history).ability > 0.3
    while (step := test.step(answers, history=history)).exercise is not None:
        answers.append((step.exercise, step.exercise % 2 == 0))
    assert sorted(exercise for exercise, _ in answers) == list(range(30, 100))
    found = scorer.diagnose(scorer.evidence(evidence_of(answers, history), 1))
    assert step.ability == pytest.approx(found.ability[0], abs=1e-4)
    with pytest.raises(UnsuitableDataError, match="history leaves too few"):
        AdaptiveTest(scorer, Rules(allowed=(1, 2))).step([], history=history)


def test_a_suspect_exercise_is_asked_only_by_name():
    scorer = ResponseScorer(bank_model(names(range(3)), np.array([1, 0.1, 1.2]), np.zeros(3), np.zeros(3), Normal()))
    assert sorted(asked(run(scorer, 1)[0][0])) == [0, 2]
    assert sorted(asked(run(scorer, 1, allowed=(0, 1))[0][0])) == [0, 1]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    tags=st.lists(st.sets(st.integers(0, 2), max_size=2), min_size=5, max_size=5),
    limits=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=3, max_size=3),
    lengths=st.tuples(st.integers(1, 3), st.integers(0, 3)),
    target=st.sampled_from([None, 0.95]),
)
def test_quotas_are_met_exactly_when_some_set_of_exercises_meets_them(tags, limits, lengths, target):
    tags, least, most = [{0}, {1}, {2}, *tags], lengths[0], sum(lengths)
    scorer = ResponseScorer(bank(8, pairs=[(f"e{at:03}", f"c{tag}") for at, own in enumerate(tags) for tag in own]))
    quotas = tuple(Quota(concept, low, low + more) for concept, (low, more) in enumerate(limits))

    def meets(chosen):
        counts = Counter(tag for exercise in chosen for tag in tags[exercise])
        return least <= len(chosen) <= most and all(q.minimum <= counts[q.concept] <= q.maximum for q in quotas)

    rules = {"min_exercises": least, "max_exercises": most, "quotas": quotas, "target_standard_error": target}
    if any(meets(chosen) for size in range(9) for chosen in combinations(range(8), size)):
        assert meets(asked(run(scorer, 1, **rules)[0][0]))
    else:
        with pytest.raises(UnsuitableDataError):
            run(scorer, 1, **rules)


@pytest.mark.parametrize(("count", "options"), [(1000, {}), (2000, {"together": 100}), (1000, {"counted": False})])
def test_the_exposure_cap_holds(count, options):
    _, outcome = run(SCORER, count, options, max_exercises=2, max_exposure=0.25)
    assert outcome.max_exposure <= 0.27
    assert outcome.lengths == {2: count}


@pytest.mark.parametrize("counted", [True, False])
def test_the_cap_and_quotas_hold_together_with_nothing_to_spare(counted):
    rules = {"max_exercises": 10, "allowed": tuple(range(40)), "quotas": (Quota(0, 2, 3),), "max_exposure": 0.25}
    sittings, outcome = run(SCORER, 256, {"counted": counted}, **rules)
    assert outcome.max_exposure <= 0.27
    assert {sum(exercise % 4 == 0 for exercise in asked(one)) for one in sittings} <= {2, 3}


def test_overlap_is_the_mean_share_of_exercises_that_two_candidates_have_in_common():
    sittings, outcome = run(SCORER, 30, max_exercises=8)
    shared = [len({*asked(one)} & {*asked(other)}) / 8 for one, other in combinations(sittings, 2)]
    assert outcome.overlap == pytest.approx(np.mean(shared))
    assert outcome.max_exposure == 1


def test_a_replay_asks_only_what_the_learner_answered():
    log = answered(range(90, 110), 20, each=12)
    sittings = sit(AdaptiveTest(SCORER, Rules()), replayed(SCORER, log, 15)[0])
    assert len(sittings) == 15
    assert all(min(asked(one)) >= 90 for one in sittings)
    assert [one.last.ability for one in sittings] == pytest.approx([one.ability for one in sittings], abs=1e-4)


@pytest.mark.parametrize(
    ("asked_for", "remedy"),
    [
        ({"min_exercises": 21}, "`min_exercises` is above"),
        ({"allowed_exercises": []}, "No exercise is left"),
        ({"allowed_exercises": ["e001"], "concepts": ["c0"]}, "No exercise is left"),
        ({"allowed_exercises": ["e001"], "min_exercises": 2}, "Only 1 exercises"),
        ({"allowed_exercises": ["e001", "1"]}, r"`allowed_exercises\[1\]` is not an exercise"),
        ({"concepts": ["c9"]}, r"`concepts\[0\]` is not a concept"),
        (
            {"quotas": [{"concept_id": "c0", "minimum": 11}, {"concept_id": "c1", "minimum": 10}]},
            "meets all the quotas",
        ),
        ({"quotas": [{"concept_id": "c0", "minimum": 26}], "max_exercises": 30}, "only 25 of its concept"),
        ({"quotas": [{"concept_id": "c0", "minimum": 2, "maximum": 1}]}, "above its `maximum`"),
        ({"quotas": [{"concept_id": "c0"}, {"concept_id": "c0"}]}, "twice"),
        ({"max_exposure": 0.19}, "Raise `max_exposure`"),
        ({"max_exposure": 0.25, "quotas": [{"concept_id": "c0", "minimum": 7}]}, "Raise `max_exposure`"),
    ],
)
def test_settings_that_cannot_be_met_are_refused(asked_for, remedy):
    with pytest.raises(UnsuitableDataError, match=remedy):
        AdaptiveSettings(**asked_for).on(SCORER)


def test_steps_take_ids_and_refuse_what_they_cannot_use():
    test = AdaptiveSettings(max_exposure=0.5, excluded_exercises=["retired"]).on(SCORER)
    first = test.step([], seed=1, usage=usage_of(SCORER, 10, {})).exercise
    assert test.step([], seed=1, usage=usage_of(SCORER, 10, {f"e{first:03}": 5})).exercise != first
    with pytest.raises(UnsuitableDataError, match="needs a `seed`"):
        test.step([])
    with pytest.raises(UnsuitableDataError, match="answered twice"):
        test.step(answers_of(SCORER, [("e001", True), ("e001", False)]), seed=1)
