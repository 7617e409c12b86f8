"""The max step for records: of all readable groups, those that the base model treats most differently."""

from dataclasses import replace

import torch

from app.core.progress import Progress, part
from app.core.tabular.backbones.layers import in_blocks
from app.core.tabular.backbones.network import Network
from app.core.tabular.data.encoding import Encoder
from app.core.tabular.data.sample import Sample
from app.core.tabular.data.table import Records
from app.core.tabular.fairness.gaps import Gaps, measure
from app.core.tabular.fairness.groups import Group, candidates, membership


def rank_groups(encoder: Encoder, network: Network, train: Records, progress: Progress) -> dict[Group, Gaps]:
    """Every candidate's gaps, in falling order of L_fair. Of groups that divide the records alike, the first stands."""
    device = network.output.weight.device
    sample = Sample.of(train, encoder, [], device, part(progress, 0, 0.1))
    logit = in_blocks(network, sample.tokens, part(progress, 0.1, 0.4))
    ranked, divisions = {}, set()
    for done, field in enumerate(encoder.fields):
        progress(0.4 + 0.6 * done / len(encoder.fields))
        groups = candidates(field, train.table.columns[field.name])
        member = membership(groups, train.table)
        found = measure(replace(sample, member=torch.as_tensor(member, device=device)), logit)
        for group, inside, gaps in zip(groups, member.T, found, strict=True):
            if (division := (inside == inside[0]).tobytes()) not in divisions:
                divisions.add(division)
                ranked[group] = gaps
    return dict(sorted(ranked.items(), key=lambda entry: -entry[1].l_fair))
