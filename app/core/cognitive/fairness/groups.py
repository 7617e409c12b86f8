"""FairWISA's max step: the grouping of learners that a fixed model treats most differently.

L_fair depends on a learner only through four sums, so both solvers cost O(learners) a step, whatever the log's length.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor

from app.core.cognitive.fairness.losses import deviations, group_means, l_fair
from app.core.evaluation.metrics import listed_means, quantile_bands
from app.core.linear import positions, rising_order
from app.core.progress import Progress

MOST_ROUNDS = 20
GUMBEL_STEPS = 400
GUMBEL_TEMPERATURE = 0.1
GUMBEL_RATE = 0.05
GUMBEL_FLOOR = 0.8  # of an equal share


@dataclass(frozen=True)
class LearnerSums:
    """Each learner's predictions, summed and counted over their wrong and their right answers."""

    sums: Tensor  # (learners, 2)
    counts: Tensor  # (learners, 2)
    ability: Tensor  # (learners,)

    def by_group(self, group: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """The sums and counts of each group, both (k, 2)."""
        membership = (group == torch.arange(k, device=group.device)[:, None]).to(self.sums.dtype)
        return membership @ self.sums, membership @ self.counts


@dataclass(frozen=True)
class Grouping:
    """A pseudo-group for each learner. Groups are numbered by rising mean ability."""

    group: Tensor  # (learners,)
    sizes: list[int]
    l_fair: float
    group_means: list[list[float | None]]
    mean_ability: list[float]
    ability_correlation: float


def solve_exact(learners: LearnerSums, k: int, seed: int, progress: Progress) -> Tensor:
    """Climbs L_fair from bands of ability, without sampling, by exchanging learners between pairs of groups.

    The groups keep their equal sizes. Left free, the maximum is one tiny extreme group.
    """
    group = quantile_bands(learners.ability, k)
    sums, counts = learners.by_group(group, k)
    for done in range(MOST_ROUNDS):
        before = l_fair(sums, counts)
        for first, second in combinations(range(k), 2):
            progress(done / MOST_ROUNDS)
            exchanged = _exchange(learners, group, first, second, sums, counts)
            totals = learners.by_group(exchanged, k)
            if l_fair(*totals) > l_fair(sums, counts):
                group, (sums, counts) = exchanged, totals
        if l_fair(sums, counts) <= before * 1.001:
            break
    return group


def _exchange(learners: LearnerSums, group: Tensor, first: int, second: int, sums: Tensor, counts: Tensor) -> Tensor:
    """Deals two groups' learners out again, each to the group where they add most to L_fair, to first order."""
    members = positions((group == first) | (group == second))
    by_sum = deviations(sums, counts) / counts.clamp_min(1)
    by_count = -by_sum * group_means(sums, counts)
    preference = learners.sums[members] @ (by_sum[first] - by_sum[second])
    preference += learners.counts[members] @ (by_count[first] - by_count[second])
    ordered = members[rising_order(-preference.float())]
    size = int((group == first).sum())
    return group.index_fill(0, members, second).index_fill_(0, ordered[:size], first)


def gumbel_softmax(log_weights: Tensor, generator: torch.Generator) -> Tensor:
    """FairWISA Eq. 10 on (k, learners), as hard samples that carry the soft samples' gradient."""
    uniform = torch.rand(log_weights.shape, generator=generator, device=log_weights.device).clamp_(1e-9, 1 - 1e-7)
    soft = ((log_weights - (-uniform.log()).log()) / GUMBEL_TEMPERATURE).softmax(0)
    hard = (soft == soft.amax(0, keepdim=True)).to(soft.dtype)
    return hard + soft - soft.detach()


def solve_gumbel(learners: LearnerSums, k: int, seed: int, progress: Progress) -> Tensor:
    """The paper's solver: Adam on a random matrix W through Gumbel-Softmax samples, with a floor on group size.

    FairWISA Eq. 6 holds because W is the softmax of free weights, (k, learners).
    """
    count, device = len(learners.ability), learners.sums.device
    generator = torch.Generator(device).manual_seed(seed)
    log_weights = torch.randn(k, count, generator=generator, device=device).mul_(0.01).requires_grad_()
    optimiser = torch.optim.Adam([log_weights], lr=GUMBEL_RATE)
    sums, counts = learners.sums.float(), learners.counts.float()
    for step in range(GUMBEL_STEPS):
        progress(step / GUMBEL_STEPS)
        membership = gumbel_softmax(log_weights, generator)
        unfairness = l_fair(membership @ sums, membership @ counts)
        shortfall = (1 - k * membership.mean(1)).clamp_min(0).square().sum()
        optimiser.zero_grad()
        # The logarithm gives the penalty the same force on any data, and `count` lifts gradients over Adam's epsilon.
        (count * (10 * shortfall - (unfairness + 1e-12).log())).backward()
        optimiser.step()
    return _with_floor(log_weights.detach().log_softmax(0), max(1, int(GUMBEL_FLOOR * count / k)))


def _with_floor(log_weights: Tensor, floor: int) -> Tensor:
    """FairWISA Eq. 7 on (k, learners). Then each group under the floor takes its likeliest from the largest."""
    group, k = log_weights.argmax(0), len(log_weights)
    while int((sizes := group.bincount(minlength=k)).min()) < floor:
        smallest, largest = int(sizes.argmin()), int(sizes.argmax())
        moving = min(floor - int(sizes[smallest]), int(sizes[largest]) - floor)
        keenness = log_weights[smallest].masked_fill(group != largest, -torch.inf)
        group[keenness.topk(moving).indices] = smallest
    return group


SOLVERS: dict[str, Callable[[LearnerSums, int, int, Progress], Tensor]] = {"exact": solve_exact, "gumbel": solve_gumbel}


def max_step(learners: LearnerSums, k: int, solver: str, seed: int, progress: Progress) -> Grouping:
    """FairWISA Eq. 8 and 9: the `k` groups with the largest L_fair that a solver finds."""
    ability, group = learners.ability, SOLVERS[solver](learners, k, seed, progress)
    mean_ability, order = (group.bincount(ability.double(), k) / group.bincount(minlength=k)).sort(stable=True)
    group = order.argsort()[group]
    totals = learners.by_group(group, k)
    return Grouping(
        group=group,
        sizes=group.bincount(minlength=k).tolist(),
        l_fair=float(l_fair(*totals)),
        group_means=listed_means(*totals),
        mean_ability=mean_ability.tolist(),
        ability_correlation=float(torch.stack([mean_ability[group], ability.double()]).corrcoef()[0, 1].nan_to_num()),
    )
