from statistics import fmean, pvariance

import numpy as np
import pytest
import torch
from sklearn import metrics as reference

from app.core.cognitive.fairness.losses import l_fair, sums_and_counts
from app.core.evaluation import metrics


def plain_l_fair(group, label, chance):
    """FairWISA Eq. 3 to 5, as written."""
    total = 0.0
    for y in (0, 1):
        means = []
        for g in sorted(set(group)):
            cell = [p for own, answer, p in zip(group, label, chance, strict=True) if own == g and answer == y]
            if cell:
                means.append(fmean(cell))
        total += pvariance(means) if means else 0
    return total


@pytest.mark.parametrize("k", range(2, 9))
@pytest.mark.parametrize("count", [6, 500])  # with 6, some groups lack a label
def test_l_fair_equals_the_papers_equations(k, count, device):
    random = np.random.default_rng(k)
    arrays = random.integers(k, size=count), random.random(count) < 0.6, random.random(count)
    group, label, chance = (torch.as_tensor(array, device=device) for array in arrays)
    found = l_fair(*sums_and_counts(group, label, chance, k))
    assert float(found) == pytest.approx(plain_l_fair(*(array.tolist() for array in arrays)), abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_figures_agree_with_scikit_learn(seed, device):
    random = np.random.default_rng(seed)
    logit = random.normal(size=400).round(1) + 0.05  # with ties
    chance = 1 / (1 + np.exp(-logit))
    label = random.random(400) < chance
    on_device = [torch.as_tensor(array, device=device) for array in (logit, label)]
    found = metrics.evaluate(*on_device, group=(on_device[0] > 1).long(), ability=on_device[0])
    assert found.auc == pytest.approx(reference.roc_auc_score(label, logit))
    assert found.log_loss == pytest.approx(reference.log_loss(label, chance))
    assert found.accuracy == pytest.approx(reference.accuracy_score(label, chance >= 0.5))
    assert [band.count for band in found.by_ability_decile] == [40] * 10


def test_calibration_error_weighs_each_bins_miss():
    chance, label = torch.tensor([0.25, 0.25, 0.25, 0.95]), torch.tensor([True, True, False, True])
    assert metrics.calibration_error(chance, label) == pytest.approx((3 * (2 / 3 - 0.25) + 0.05) / 4)


def test_auc_of_one_label_is_undefined():
    assert metrics.auc(torch.tensor([0.1, 0.2]), torch.tensor([True, True])) is None


@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_matching_threshold_gives_the_rate(rate):
    logit = torch.linspace(-3, 3, 100)
    assert (logit.sigmoid() >= metrics.matching_threshold(logit, rate)).sum() == round(100 * rate)
