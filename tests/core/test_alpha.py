import pytest

from app.core.alpha import AlphaTrial, choose_alpha
from app.core.progress import ignore


def choose(auc=lambda a: 0.8 - 0.004 * a, l_fair=lambda a: 0.02 / (1 + a), held_out=10_000, budget=0.025, margin=0):
    def attempt(alpha):
        return AlphaTrial(alpha, auc(alpha), l_fair(alpha))

    return choose_alpha(attempt, attempt(0), held_out=held_out, budget=budget, margin=margin, progress=ignore)


@pytest.mark.parametrize(("budget", "margin", "most"), [(0.025, 0, 5), (0.025, 0.1, 4.5), (0.0013, 0, 0.26)])
def test_takes_the_largest_alpha_within_the_budget(budget, margin, most):
    choice = choose(budget=budget, margin=margin)
    assert choice.rule == "budget"
    assert 0.95 * most < choice.alpha <= most


def test_a_budget_of_nothing_changes_nothing():
    assert choose(budget=0).alpha == 0


def test_stops_where_l_fair_stops_falling():
    choice = choose(auc=lambda a: 0.8, l_fair=lambda a: 0.01 + (a - 4) ** 2 / 1000)
    assert (choice.alpha, choice.rule) == (4, "no_further_gain")


def test_stops_at_the_top_of_the_ladder():
    choice = choose(auc=lambda a: 0.8)
    assert (choice.alpha, choice.rule) == (32, "largest")


def test_guards():
    few, level = choose(held_out=4_999), choose(l_fair=lambda a: 0.002)
    assert (few.alpha, few.rule) == (1, "too_few_held_out")
    assert (level.alpha, level.rule) == (0, "nothing_to_gain")
    assert choose(held_out=100, budget=0.025 / 4).alpha == 0.5
