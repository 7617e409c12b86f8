import numpy as np
import pytest

from app.core.evaluation.comparison.curves import at_auc, trace
from app.core.evaluation.comparison.judging import challenging


def test_the_point_of_comparison_is_found_from_the_auc_alone():
    ladder, curve = trace(lambda alpha: {"auc": 1 - alpha**2 / 100, "gap": 1 / (1 + alpha)}, (0, 2, 4, 8), 0.91)
    assert [point["value"] for point in ladder] == [0, 2, 4]
    point, reach = at_auc(curve, 0.91)
    assert (reach, point["auc"], point["gap"]) == ("at_budget", pytest.approx(0.91), pytest.approx(1 / 4, abs=0.002))
    assert at_auc(curve, 0.5) == (curve[-1], "within_budget")


def test_in_the_challenging_test_all_groups_are_right_equally_often():
    random = np.random.default_rng(0)
    codes = random.integers(-1, 3, 80_000)
    label = random.random(len(codes)) < 0.3 + 0.2 * codes
    kept = challenging(codes, label, random)
    assert [label[kept & (codes == code)].mean() for code in range(3)] == pytest.approx([0.5] * 3, abs=0.015)
    assert codes[kept].min() == 0
