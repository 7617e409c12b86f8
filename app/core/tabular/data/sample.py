"""Encoded records on a device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from app.core.progress import Progress
from app.core.tabular.data.encoding import Encoder
from app.core.tabular.data.table import Records
from app.core.tabular.fairness.groups import Group, membership


@dataclass(frozen=True)
class Sample:
    """One side of the split."""

    tokens: Tensor  # (records, columns)
    label: Tensor  # (records,)
    member: Tensor  # (records, groups)

    @classmethod
    def of(
        cls, records: Records, encoder: Encoder, groups: Sequence[Group], device: torch.device, progress: Progress
    ) -> Self:
        arrays = encoder.encode(records.table, progress), records.label, membership(groups, records.table)
        return cls(*(torch.as_tensor(array, device=device) for array in arrays))

    def __len__(self) -> int:
        return len(self.label)

    def joined(self, other: Self) -> Self:
        pairs = (self.tokens, other.tokens), (self.label, other.label), (self.member, other.member)
        return type(self)(*(torch.cat(pair) for pair in pairs))
