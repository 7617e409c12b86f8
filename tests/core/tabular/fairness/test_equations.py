import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss
from torch.distributions import Normal, kl_divergence

from app.core.tabular.backbones.autoint import HEADS, Interacting
from app.core.tabular.backbones.base import WIDTH
from app.core.tabular.fairness import losses
from app.core.tabular.fairness.budget import holding_threshold
from app.core.tabular.fairness.interactions import Interactions, Parts


@pytest.fixture
def random():
    return torch.Generator().manual_seed(0)


def test_eq_4():
    found = losses.reconstruction_loss(torch.tensor([[0.5], [0.9]]), torch.tensor([[False], [True]]))
    assert float(found) == pytest.approx((0.25 + 0.01) / 2)


def test_eq_5_to_8_against_a_loop(random):
    layer = Interactions(4, [2, 0], Parts(), random, deep=False).requires_grad_(False)
    vectors = torch.randn(3, 4, WIDTH, generator=random) * 0.3
    detected = layer(vectors)
    for record, head in np.ndindex(3, 2):
        others = [column for column in range(4) if column != layer.own_columns[head]]
        attribute = (2 * detected.reconstructed[record, head] - 1) * layer.attribute[head]
        scores = torch.stack([(layer.query @ attribute) @ (layer.key @ vectors[record, c]) for c in others])
        weights = scores.exp() / scores.exp().sum()
        mixed = sum(weight * (layer.value @ vectors[record, c]) for weight, c in zip(weights, others, strict=True))
        torch.testing.assert_close(detected.attention[record, head, others], weights)
        torch.testing.assert_close(detected.interaction[record, head], (mixed + layer.residual @ attribute).relu())


def test_a_head_is_blind_to_its_own_column(random):
    layer, vectors = Interactions(3, [1], Parts(), random, deep=False), torch.randn(5, 3, WIDTH, generator=random)
    before, after = layer(vectors), layer(vectors.index_fill(1, torch.tensor([1]), 9.0))
    assert torch.equal(before.reconstructed, after.reconstructed)
    assert torch.equal(before.interaction, after.interaction)


def test_eq_9_is_the_divergence_both_ways_at_any_scale(random):
    values, side = torch.randn(400, 1, 3, generator=random), torch.arange(400) < 150
    values[side] = 2 * values[side] + 1
    floor = losses.VARIANCE_FLOOR * values.var(0, correction=0).mean()
    p, q = (Normal(values[rows].mean(0), (values[rows].var(0, correction=0) + floor).sqrt()) for rows in (side, ~side))
    expected = float((kl_divergence(p, q) + kl_divergence(q, p)).sum())
    for scale in (1, 0.1, 30):
        found = losses.interaction_constraint(scale * values, side[:, None])
        assert float(found) == pytest.approx(expected, rel=1e-3)


def test_eq_10_against_scikit_learn(random):
    logit, label, side = torch.randn(50, generator=random), torch.arange(50) % 2, torch.arange(50) < 20
    inside, outside = (log_loss(label[rows], logit[rows].sigmoid()) for rows in (side, ~side))
    found = losses.cross_entropy_constraint(logit, label.float(), side[:, None])
    assert float(found) == pytest.approx(2 * abs(inside - outside), abs=1e-5)


def test_an_empty_side_adds_nothing_and_keeps_gradients_finite(random):
    values, side = torch.randn(9, 1, 2, generator=random).requires_grad_(), torch.ones(9, 1, dtype=torch.bool)
    logit, label = values[:, 0, 0], side[:, 0]
    total = losses.interaction_constraint(values, side)
    total = total + losses.cross_entropy_constraint(logit, label.float(), side)
    total = total + losses.PredictionConstraint(side, side, label, logit.detach())(logit)
    assert total.item() == 0
    assert torch.autograd.grad(total, values)[0].isfinite().all()


def test_the_prediction_constraint_is_a_weighted_squared_gap(random):
    chance, member = torch.rand(300, generator=random), torch.rand(300, 2, generator=random) < 0.3
    label, terms = torch.arange(300) < 100, []
    for inside in member.T:
        for among in (label, ~label):
            share, gap = inside[among].float().mean(), chance[among & inside].mean() - chance[among & ~inside].mean()
            terms.append(share * (1 - share) * gap**2)
    found = losses.PredictionConstraint(member, member[:, :0], label, chance.logit()).unfairness(chance.logit())
    assert float(found) == pytest.approx(np.mean(terms), rel=1e-3)


def test_only_a_wider_gap_in_decisions_counts_as_widening(random):
    guard, label = (torch.arange(2000) < 150)[:, None], torch.arange(2000) % 2 == 0
    noise, nobody = torch.randn(2000, generator=random), torch.zeros_like(guard)
    widening = losses.PredictionConstraint(nobody, guard, label, noise + 0.6 * guard[:, 0]).widening
    assert float(widening(noise + 0.3 * guard[:, 0])) == 0
    assert float(widening(5 * (noise + 0.6 * guard[:, 0]) + 2)) == pytest.approx(0, abs=1e-9)
    # Its gap in chances is smaller than the base's, but it decides more by the guard.
    assert float(widening(0.1 * (noise + 1.5 * guard[:, 0]))) > 1e-3


def test_autoint_attends_as_eq_2_says(random):
    layer, vectors = Interacting(random), torch.randn(1, 5, WIDTH, generator=random)
    query, key, value, residual = (part.chunk(HEADS, 1) for part in layer.projections(vectors[0]).chunk(4, 1))
    heads = [(query[h] @ key[h].T).softmax(1) @ value[h] + residual[h] for h in range(HEADS)]
    torch.testing.assert_close(layer(vectors)[0], torch.cat(heads, 1).relu())


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(-8, 8), st.booleans()), min_size=1, max_size=40))
def test_the_threshold_comes_as_near_the_base_rate_as_ties_allow(records):
    logit, base_says = torch.tensor([r[0] / 2 for r in records]), torch.tensor([r[1] for r in records])
    threshold, chance = holding_threshold(logit, base_says.float() - 0.5), logit.double().sigmoid()
    misses = [abs(int((chance >= cut).sum() - base_says.sum())) for cut in (threshold, *chance, 1)]
    assert misses[0] == min(misses)
    assert (chance != threshold).all()
