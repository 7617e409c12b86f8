"""Each backbone against the truth behind a simulation, or against an independent computation."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression

from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.factors.padded import PaddedBank, PaddedHistories
from app.core.cognitive.backbones.factors.posterior import Exercises
from app.core.cognitive.backbones.factors.ragged import OffsetCells, RaggedHistories
from app.core.cognitive.backbones.ncdm.backbone import Ncdm
from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.data.sampling import sample_learners
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.likelihoods.right_or_wrong import RIGHT_OR_WRONG
from app.core.cognitive.pipeline import pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.devices import CPU
from app.core.progress import ignore
from tests.support.banks import true_mastery


def test_the_1pl_slope_maximises_the_marginal_likelihood():
    truth = simulate(2000, 8, 8)
    cohort = Cohort.of(truth.log)
    fitted = pretrain(cohort, backbone="irt-1pl").model.backbone.logistic()
    patterns, counts = np.unique(cohort.responses.correct.numpy().reshape(2000, 8), axis=0, return_counts=True)
    sign = 2.0 * patterns[:, :, None] - 1
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)

    def loss(parameters):
        log_chances = special.log_expit(sign * (parameters[0] * nodes + parameters[1:, None])).sum(1)
        return -np.average(special.logsumexp(log_chances, axis=1, b=weights), weights=counts)

    best = optimize.minimize(loss, np.ones(9)).x
    np.testing.assert_allclose(fitted.slope, best[0], atol=0.015)
    np.testing.assert_allclose(fitted.intercept[:-1], best[1:], atol=0.02)
    assert len(fitted.slope.unique()) == 1


def test_the_3pl_recovers_guessing_and_predicts_better_for_it():
    truth = simulate(6000, 30, 30, guessing=0.25, easiness=-1)
    with_guessing, without = (pretrain(Cohort.of(truth.log), backbone=name) for name in ("irt-3pl", "irt"))
    table = with_guessing.model.exercise_table()
    assert table.guessing.mean() == pytest.approx(0.25, abs=0.03)
    assert np.abs(table.slope - truth.slope).mean() < 0.15
    assert with_guessing.held_out.log_loss < without.held_out.log_loss


@pytest.mark.parametrize("layout", ["ragged", "padded"])
def test_the_solver_agrees_with_penalised_logistic_regression(layout):
    """With no variance to average over, the posterior's centre is a ridge regression's, and its spread is Laplace's."""
    random, ids = np.random.default_rng(0), [f"e{index:02}" for index in range(40)]
    loadings, correct = random.normal(0.5, 0.5, (41, 3)), random.random(40) < 0.7
    answers = Attempts(np.zeros(40, np.int32), np.arange(40, dtype=np.int32), correct)
    for concepts_each in (2, 1):
        pairs = [(name, f"c{(index + step) % 5}") for index, name in enumerate(ids) for step in range(concepts_each)]
        q_matrix = QMatrix.of(pairs, ids, CPU)
        links, shares = Links.of_offsets(q_matrix, 40), np.zeros((40, 5))
        shares[q_matrix.exercise, q_matrix.concept] = 1 / concepts_each
        exercises = Exercises(
            torch.zeros(41), torch.tensor(loadings).float(), torch.zeros(41), links, 0.49, RIGHT_OR_WRONG
        )
        if layout == "ragged":
            histories = RaggedHistories(OffsetCells(Responses.of(answers, 1, 40), links), exercises)
        else:
            histories = PaddedHistories(PaddedBank(exercises, 5), Responses.of(answers, 1, 40), np.arange(1))
        factors, offset = 0 * histories.identity[:1], histories.no_offset
        for _ in range(20):
            posterior = histories.newton_step(factors, offset, 0 * histories.doubt)
            factors, offset = posterior.factors, posterior.offset
        design = np.hstack([loadings[:40], 0.7 * shares])
        reference = LogisticRegression(fit_intercept=False, tol=1e-9).fit(design, correct)
        found = histories.project(posterior)
        np.testing.assert_allclose(found.mean.flatten(), reference.decision_function(design), atol=1e-4)
    # With one concept for each exercise, eliminating the offsets is exact.
    covariance = np.linalg.inv(np.eye(8) + design.T * reference.predict_proba(design).prod(1) @ design)
    np.testing.assert_allclose(posterior.covariance[0], covariance[:3, :3], atol=1e-4)
    np.testing.assert_allclose(found.variance.flatten(), np.sum(design @ covariance * design, axis=1), atol=1e-4)


def test_mastery_agrees_with_importance_sampling(concept_scorer, varied):
    own, exercises = varied.log.attempts.take(np.arange(30)), concept_scorer.model.backbone.exercises
    draws = np.random.default_rng(0).standard_normal((60_000, 7))
    offsets = np.sqrt(exercises.offset_variance) * draws[:, 1:][:, np.arange(60) % 6]
    chance = special.expit(
        draws[:, :1] * exercises.loadings[:60, 0].numpy() + exercises.intercept[:60].numpy() + offsets
    )
    weight = np.where(own.correct, chance[:, own.exercise], 1 - chance[:, own.exercise]).prod(1)
    mastery = chance.reshape(-1, 10, 6).mean(1)
    mean = np.average(mastery, axis=0, weights=weight)
    found = concept_scorer.diagnose(concept_scorer.evidence(own, 1))
    np.testing.assert_allclose(found.share_right[0, 1:], mean, atol=0.01)
    spread = np.sqrt(np.average((mastery - mean) ** 2, axis=0, weights=weight))
    np.testing.assert_allclose(found.standard_error[0, 1:], spread, atol=0.01)


@pytest.mark.parametrize(
    ("shape", "concepts", "concepts_each", "spread"),
    [
        ((1500, 60, 30), 6, 1, 0.0),
        ((1500, 60, 30), 6, 1, 0.6),
        ((500, 150, 100), 6, 2, 0.8),
        ((2000, 600, 60), 100, 1, 0.6),
    ],
    ids=["no offsets", "offsets", "two concepts each", "mostly one response per concept"],
)
def test_the_offsets_variance_is_learnt(shape, concepts, concepts_each, spread):
    truth = simulate(*shape, concepts=concepts, concepts_each=concepts_each, concept_spread=spread)
    fitted = pretrain(Cohort.of(truth.log, truth.q_pairs), backbone="concept").model.backbone.fitted
    assert float(fitted.offset_variance) == pytest.approx(spread**2, abs=0.03, rel=0.2)


@pytest.mark.parametrize("responses_each", [5, 100])
@pytest.mark.parametrize(
    ("backbone", "spread"), [("irt", 0), ("mirt", 0), ("concept", 0.6), ("mirt-concept", 0.6), ("ncdm", 0.6)]
)
def test_intervals_cover_ability_and_mastery(backbone, spread, responses_each):
    learners = 1500 if responses_each == 5 else 400
    truth = simulate(learners, 30 + responses_each, responses_each, concepts=5, concept_spread=spread, seed=8)
    scorer = ResponseScorer(pretrain(Cohort.of(truth.log, truth.q_pairs), backbone=backbone).model)
    found, reach = scorer.diagnose(scorer.evidence(truth.log.attempts, learners)), stats.norm.ppf(0.95)
    assert 0.85 < np.mean(np.abs(found.ability - truth.ability) < reach * found.ability_standard_error) < 0.95
    error = np.abs(found.share_right[:, 1:] - true_mastery(truth))
    assert 0.85 < np.mean(error < reach * found.standard_error[:, 1:]) < 0.95


def test_a_thin_exercise_takes_its_concepts_difficulty():
    truth = simulate(400, 1500, 15, concepts=3)
    attempts, random = truth.log.attempts, np.random.default_rng(0)
    chance = special.expit(truth.ability[attempts.learner] + 1.5 * (attempts.exercise % 3 - 1))
    log = replace(truth.log, attempts=replace(attempts, correct=random.random(len(chance)) < chance))
    intercept = pretrain(Cohort.of(log, truth.q_pairs), backbone="concept").model.exercise_table().intercept
    assert np.abs(intercept - 1.5 * (np.arange(1500) % 3 - 1)).mean() < 0.25


def test_ncdm_is_the_papers_network_with_no_negative_weight():
    truth = simulate(300, 24, 24, concepts=4, concepts_each=2, concept_spread=1)
    cohort = Cohort.of(truth.log, truth.q_pairs)
    network = Ncdm.fit(cohort.responses, cohort.q_matrix, ignore).network
    assert min(float(weights.min()) for weights in (network.first, network.second, network.third)) >= 0
    links, ability = Links.of_exercises(cohort.q_matrix, 24), torch.tensor([0.5, -1.0, 2.0, 0.0, 0.0])
    found = network.logits(ability[links.concept[:24]], torch.arange(24), links)
    for exercise, concepts in enumerate(links.concept[:24]):
        q_row, difficulty = torch.zeros(5), torch.zeros(5)
        q_row[truth.exercise_concepts[exercise]], difficulty[concepts] = 0.5, network.difficulty[exercise]
        discrimination = 10 * network.log_discrimination[exercise].exp()
        inputs = q_row * ((0.4 * ability).sigmoid() - (0.4 * difficulty).sigmoid()) * discrimination
        hidden = (
            (inputs @ network.first + network.first_bias).sigmoid() @ network.second + network.second_bias
        ).sigmoid()
        assert float(found[exercise]) == pytest.approx(float(hidden @ network.third + network.third_bias), abs=1e-5)


def test_a_sample_keeps_rare_exercises_and_stands_for_the_cohort():
    attempts = simulate(20_000, 20, 10).log.attempts
    attempts.exercise[:1000:10] = 20
    sample = sample_learners(Responses.of(attempts, 20_000, 21), 20_000, per_exercise=100, most=10**6)
    assert len(sample.responses) == pytest.approx(21_000, rel=0.06)
    assert int(sample.responses.outcome_counts()[20].sum()) == 100
    assert float(sample.stands_for.sum()) == pytest.approx(20_000, rel=0.06)
    assert sample.responses.correct.tolist() == attempts.correct[sample.chosen.numpy().repeat(10)].tolist()
