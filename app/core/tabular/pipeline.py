"""The three steps for records: pretrain, infer groups, train fairly. Each finds the same held-out records again.

FairInt itself is the third step. docs/records-method.md says where each of its equations is.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from app.core.alpha import DEFAULT_BUDGET, Choice
from app.core.devices import CPU
from app.core.errors import UnsuitableDataError
from app.core.evaluation.metrics import Figures
from app.core.progress import Progress, ignore, part
from app.core.tabular.backbones.layers import in_blocks
from app.core.tabular.backbones.network import Network
from app.core.tabular.backbones.registry import BACKBONES
from app.core.tabular.backbones.selection import Selection, select_network
from app.core.tabular.data.encoding import Encoder
from app.core.tabular.data.holdout import held_out_share, split
from app.core.tabular.data.sample import Sample
from app.core.tabular.data.table import Records
from app.core.tabular.fairness import gaps
from app.core.tabular.fairness.budget import JudgedOn, holding_threshold, judges
from app.core.tabular.fairness.gaps import Drivers, Gaps
from app.core.tabular.fairness.groups import LEADING, LEAST_SHARE, MOST_GROUPS, Group, membership
from app.core.tabular.fairness.interactions import ALL_PARTS, Parts
from app.core.tabular.fairness.max_step import rank_groups
from app.core.tabular.fairness.method import FairHead, RecordFairProblem
from app.core.tabular.fairness.published import INTERACTION_WEIGHT, PREDICTION_WEIGHT, attribute_heads, fit_published
from app.core.tabular.fairness.registry import DEFAULT_METHOD, METHODS
from app.core.tabular.model import FairPart, RecordModel

MOST_SAMPLED = 200_000
"""Groups are ranked and a correction is fitted on at most so many training records, enough for their few numbers."""


@dataclass(frozen=True)
class RecordPretrained:
    """A base model. Its L_fair and its drivers are over the groups that `infer_groups` would find."""

    model: RecordModel
    held_out: Figures
    selection: Selection
    drivers: Drivers


@dataclass(frozen=True)
class RecordGrouping:
    """Pseudo-groups in falling order of L_fair. The lists are parallel, and `membership` gives their matrix."""

    groups: list[Group]
    names: list[str]
    sizes: list[int]
    gaps: list[Gaps]
    l_fair: float
    """The mean over the leading groups."""


@dataclass(frozen=True)
class RecordFairTrained:
    """A fair model, with its own and its base's figures on the same held-out records and pseudo-groups."""

    model: RecordModel
    choice: Choice
    judged_on: JudgedOn
    """The records behind the trials in `choice`."""
    held_out: Figures
    """Of `fair_probability` and the decisions."""
    base_held_out: Figures
    """Of `probability`, and of the base version's decisions."""
    drivers: Drivers


def pretrain(
    records: Records, *, backbone: str = "auto", seed: int = 0, device: torch.device = CPU, progress: Progress = ignore
) -> RecordPretrained:
    """Step 1. The held-out records stop the training and pick the backbone. Nothing is fitted on them."""
    names = list(BACKBONES) if backbone == "auto" else [BACKBONES[backbone].name]
    share = held_out_share(len(records))
    fitted, held_out = map(records.take, split(records, share, seed))
    encoder = Encoder.fit(fitted.table, part(progress, 0, 0.04))
    train = Sample.of(fitted, encoder, [], device, part(progress, 0.04, 0.08))
    test = Sample.of(held_out, encoder, [], device, part(progress, 0.08, 0.1))
    network, selection = select_network(names, encoder, train, test, seed, part(progress, 0.1, 0.9))
    groups = _widest(encoder, network, fitted, part(progress, 0.9, 0.98))
    test = Sample.of(held_out, encoder, groups, device, part(progress, 0.98, 1))
    logit = in_blocks(network, test.tokens)
    drivers = gaps.drivers(groups, test, gaps.measure(test, logit), None, [])
    return RecordPretrained(
        RecordModel(encoder, network.cpu(), seed, share), gaps.figures(test, logit, logit), selection, drivers
    )


def infer_groups(
    model: RecordModel,
    records: Records,
    *,
    k: int | None = None,
    device: torch.device = CPU,
    progress: Progress = ignore,
) -> RecordGrouping:
    """Step 2: at most `k` groups, by default 64, ranked on the training records. The sizes count all records."""
    if k is not None and k < 1:
        raise ValueError("k must be at least 1.")
    train = records.take(split(records, model.held_out_share, model.seed)[0][:MOST_SAMPLED])
    ranked = rank_groups(model.encoder, _on(device, model), train, progress)
    if not ranked:
        raise UnsuitableDataError(
            f"No category or range holds between {LEAST_SHARE:.0%} and {1 - LEAST_SHARE:.0%} of the records, so there "
            "are no pseudo-groups. Add a numeric column, or merge small categories."
        )
    groups = list(ranked)[: k or MOST_GROUPS]
    found, sizes = [ranked[group] for group in groups], membership(groups, records.table).sum(0).tolist()
    l_fair = float(np.mean([entry.l_fair for entry in found[:LEADING]]))
    return RecordGrouping(groups, [group.name for group in groups], sizes, found, l_fair)


def fair_train(
    model: RecordModel,
    records: Records,
    groups: Sequence[Group],
    *,
    method: str = DEFAULT_METHOD,
    parts: Parts | None = None,
    alpha: float | None = None,
    max_relative_auc_loss: float = DEFAULT_BUDGET,
    interaction_weight: float = 1.0,
    device: torch.device = CPU,
    progress: Progress = ignore,
) -> RecordFairTrained:
    """Step 3, against `groups` in their ranked order. `parts`, if given, stands in for the method's own."""
    if not groups or any(group.column not in model.encoder.names for group in groups):
        raise UnsuitableDataError("The pseudo-groups are not this model's. Infer the groups again.")
    fitted, held_out = split(records, model.held_out_share, model.seed)
    sides, parts = (records.take(fitted[:MOST_SAMPLED]), records.take(held_out)), parts or METHODS[method].parts
    problem = _problem(model, sides, groups, parts, interaction_weight, device, part(progress, 0, 0.05))
    head, choice = METHODS[method].fit(problem, alpha, max_relative_auc_loss, part(progress, 0.05, 0.9))
    return _judge(model, problem, head, [group.name for group in groups[:LEADING]], choice, part(progress, 0.9, 1))


def fair_train_with_attribute(
    model: RecordModel,
    records: Records,
    attribute: NDArray[np.integer],
    *,
    parts: Parts = ALL_PARTS,
    alpha: float = PREDICTION_WEIGHT,
    interaction_weight: float = INTERACTION_WEIGHT,
    device: torch.device = CPU,
    progress: Progress = ignore,
) -> RecordFairTrained:
    """FairInt as published, where `alpha` is lambda_FC. `attribute` is each record's level, or -1 if unknown.

    The base model gives only its encoders, its split and its positive rate, and no budget applies. The figures are
    over pseudo-groups like any other version's, so nothing about the attribute is reported either.
    """
    if len(attribute) != len(records):
        raise ValueError("Every record needs one attribute level, with -1 where it is unknown.")
    fitted, held_out = split(records, model.held_out_share, model.seed)
    sides = records.take(fitted), records.take(held_out)
    levels = torch.as_tensor(attribute.astype(np.int64), device=device)
    heads = [f"attribute level {rank}, by size" for rank in range(1, len(attribute_heads(levels[fitted])) + 1)]
    groups = _widest(model.encoder, _on(device, model), sides[0], part(progress, 0, 0.05))
    problem = _problem(model, sides, groups, parts, interaction_weight, device, part(progress, 0.05, 0.1))
    head = fit_published(problem, (levels[fitted], levels[held_out]), alpha, part(progress, 0.1, 0.9))
    choice = Choice(alpha * parts.prediction_constraint, "given", [])
    return _judge(model, problem, head, heads, choice, part(progress, 0.9, 1))


def _on(device: torch.device, model: RecordModel) -> Network:
    """A copy, because moving a module changes it, and `model` may be serving."""
    return deepcopy(model.network).to(device)


def _widest(encoder: Encoder, network: Network, train: Records, progress: Progress) -> list[Group]:
    return list(rank_groups(encoder, network, train.take(slice(MOST_SAMPLED)), progress))[:MOST_GROUPS]


def _problem(
    model: RecordModel,
    sides: tuple[Records, Records],
    groups: Sequence[Group],
    parts: Parts,
    interaction_weight: float,
    device: torch.device,
    progress: Progress,
) -> RecordFairProblem:
    """From the training and the held-out records."""
    train = Sample.of(sides[0], model.encoder, groups, device, part(progress, 0, 0.6))
    test = Sample.of(sides[1], model.encoder, groups, device, part(progress, 0.6, 1))
    return RecordFairProblem(
        model.encoder, _on(device, model), model.seed, groups, sides[0].table, train, test, parts, interaction_weight
    )


def _judge(
    model: RecordModel, problem: RecordFairProblem, head: FairHead, heads: list[str], choice: Choice, progress: Progress
) -> RecordFairTrained:
    """Fits the threshold, and judges the result on the held-out records. `heads` name the detector's."""
    groups, train, test, both = problem.groups, problem.train, problem.test, partial(head, problem.network)
    base_logit, logit = in_blocks(both, train.tokens, part(progress, 0, 0.8)).unbind(1)
    threshold = holding_threshold(logit, base_logit)
    before, after = in_blocks(both, test.tokens, part(progress, 0.8, 1)).unbind(1)
    proxies = gaps.attended(head.detector, train.tokens, heads, model.encoder.names)
    return RecordFairTrained(
        choice=choice,
        judged_on=judges(train, test)[1],
        held_out=gaps.figures(test, after, before, threshold),
        base_held_out=gaps.figures(test, before, before),
        drivers=gaps.drivers(groups, test, gaps.measure(test, before), gaps.measure(test, after, threshold), proxies),
        model=replace(model, fair=FairPart(head.cpu(), threshold)),
    )
