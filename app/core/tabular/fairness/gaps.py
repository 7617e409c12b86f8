"""How differently a model treats each pseudo-group and the rest, and what drives that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from app.core.cognitive.fairness.losses import l_fair, sums_and_counts
from app.core.evaluation import metrics
from app.core.evaluation.metrics import Figures
from app.core.tabular.backbones.layers import in_blocks
from app.core.tabular.data.sample import Sample
from app.core.tabular.fairness.groups import LEADING, Group
from app.core.tabular.fairness.interactions import Detector

MOST_TIES = 5
LEAST_TIE = 1.25
"""A column is tied to a head if it gets so many times an even share of the attention."""
MOST_ATTENDED = 20_000


@dataclass(frozen=True)
class Gaps:
    """One group against the rest. A rate gap is the group's less the rest's, or None if a side lacks that label."""

    l_fair: float
    true_positive_rate_gap: float | None
    false_positive_rate_gap: float | None


@dataclass(frozen=True)
class Driver:
    """A group's gaps on held-out records under the base model and, in a fair version, under the fair one."""

    name: str
    group: Group
    held_out_size: int
    before: Gaps
    after: Gaps | None


@dataclass(frozen=True)
class Tie:
    """A column's mean share of one head's attention."""

    column: str
    attention: float


@dataclass(frozen=True)
class Proxies:
    """The columns that one head attends to most, in falling order."""

    name: str
    ties: list[Tie]


@dataclass(frozen=True)
class Drivers:
    """What drives a version. The groups are in falling order of L_fair."""

    widest_before: list[Driver]
    widest_after: list[Driver]
    proxies: list[Proxies]


def measure(sample: Sample, logit: Tensor, threshold: float = 0.5) -> list[Gaps]:
    """The gaps of each of the sample's groups."""
    chance, found = logit.double().sigmoid(), []
    for member in sample.member.unbind(1):
        rest, inside = metrics.listed_means(*sums_and_counts(member, sample.label, chance >= threshold, 2))
        false, true = (None if a is None or b is None else a - b for a, b in zip(inside, rest, strict=True))
        found.append(Gaps(float(l_fair(*sums_and_counts(member, sample.label, chance, 2))), true, false))
    return found


def leading_l_fair(sample: Sample, logit: Tensor) -> float:
    """A version's L_fair: the mean over the leading groups, each against the rest."""
    leading = _leading_totals(sample, logit)
    return sum(float(l_fair(*totals)) for totals in leading) / max(1, len(leading))


def figures(sample: Sample, logit: Tensor, base_logit: Tensor, threshold: float = 0.5) -> Figures:
    """Its group means are the leading groups', and its deciles are the base's."""
    everyone = torch.zeros_like(sample.label, dtype=torch.long)
    return replace(
        metrics.evaluate(logit.double(), sample.label, group=everyone, ability=base_logit, threshold=threshold),
        l_fair=leading_l_fair(sample, logit),
        group_means=[metrics.listed_means(*totals)[1] for totals in _leading_totals(sample, logit)],
    )


def _leading_totals(sample: Sample, logit: Tensor) -> list[tuple[Tensor, Tensor]]:
    chance = logit.double().sigmoid()
    return [sums_and_counts(member, sample.label, chance, 2) for member in sample.member[:, :LEADING].unbind(1)]


def drivers(
    groups: Sequence[Group], sample: Sample, before: list[Gaps], after: list[Gaps] | None, proxies: list[Proxies]
) -> Drivers:
    """The widest of the groups whose gaps on `sample` are `before` and `after`."""
    sizes = sample.member.sum(0).tolist()
    rows = [Driver(g.name, g, sizes[i], before[i], after[i] if after else None) for i, g in enumerate(groups)]

    def widest(gaps: list[Gaps]) -> list[Driver]:
        return [rows[i] for i in sorted(range(len(gaps)), key=lambda i: -gaps[i].l_fair)[:LEADING]]

    return Drivers(widest(before), widest(after or []), proxies)


def attended(detector: Detector | None, tokens: Tensor, heads: Sequence[str], columns: Sequence[str]) -> list[Proxies]:
    """The columns that FairInt's attention (Eq. 5) ties to each of its heads, whose names are `heads`."""
    if detector is None or not detector.interactions.parts.detection:
        return []
    attention = in_blocks(lambda block: detector(block).attention, tokens[:MOST_ATTENDED]).mean(0)
    found = []
    for name, shares, visible in zip(heads, attention.tolist(), detector.interactions.visible.sum(1), strict=True):
        ties = [Tie(*pair) for pair in zip(columns, shares, strict=True) if pair[1] >= LEAST_TIE / int(visible)]
        found.append(Proxies(name, sorted(ties, key=lambda tie: -tie.attention)[:MOST_TIES]))
    return found
