"""Tokens to vectors."""

import math

import torch
from torch import Generator, Tensor, nn

from app.core.tabular.backbones.base import WIDTH
from app.core.tabular.backbones.layers import normal
from app.core.tabular.data.encoding import FIRST, LEAST_COUNT, Encoder

WAVES = 12
OWN_PRECISION = 60.0
START_SCALE = 0.1


class Embedding(nn.Module):
    """FairInt's e_i = M_i x_i: one vector for each token. This is the form that a version holds."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.table = nn.Parameter(table)

    def forward(self, tokens: Tensor) -> Tensor:
        """(records, columns) to (records, columns, WIDTH)."""
        return look_up(self.table, tokens)


class SmoothEmbedding(nn.Module):
    """The form that is trained: a bin's vector is a smooth curve over its column's bins, plus a part of its own.

    The curve lets neighbouring bins learn from each other. The own part catches single values that behave unlike
    their neighbours, such as the exact sums in a tax return, which is where trees usually beat networks.
    """

    waves: Tensor
    place: Tensor

    def __init__(self, encoder: Encoder, generator: Generator) -> None:
        super().__init__()
        self.sizes = [field.size for field in encoder.fields]
        numeric = [field for field in encoder.fields if field.kind == "numeric"]
        longest = max((field.size for field in numeric), default=1)
        # One spare curve of zeros serves every token that is not a bin.
        waves = torch.zeros(len(numeric) + 1, longest, WAVES)
        place = torch.full((encoder.size,), len(numeric) * longest)
        for curve, field in enumerate(numeric):
            bins, start = field.size - FIRST, int(encoder.starts[encoder.names.index(field.name)]) + FIRST
            waves[curve, :bins] = cosines(bins)
            place[start : start + bins] = curve * longest + torch.arange(bins)
        self.register_buffer("waves", waves, persistent=False)
        self.register_buffer("place", place, persistent=False)
        self.amplitudes = normal(generator, len(waves), WAVES, WIDTH, scale=START_SCALE)
        self.own = nn.Parameter(torch.zeros(encoder.size, WIDTH))

    def table(self) -> Tensor:
        """Every token's vector, (tokens, WIDTH)."""
        return look_up(self.waves.bmm(self.amplitudes).flatten(0, 1), self.place) + self.own

    def forward(self, tokens: Tensor) -> Tensor:
        return look_up(self.table(), tokens)

    def prior(self) -> Tensor:
        """The negative log of a normal prior on the own parts. It lets a token stray only as far as its records ask."""
        return OWN_PRECISION / 2 * self.own.square().sum()

    @torch.no_grad()
    def frozen(self, tokens: Tensor, *, centred: bool = False) -> Embedding:
        """The plain table, in which a token too rare in the training `tokens` gets its column's mean vector.

        If `centred`, that mean is moved to zero.
        """
        counts, columns = tokens.flatten().bincount(minlength=sum(self.sizes))[:, None], []
        for vectors, count in zip(self.table().split(self.sizes), counts.split(self.sizes), strict=True):
            mean = (vectors * count).sum(0) / len(tokens)
            columns.append(vectors.where(count >= LEAST_COUNT, mean) - centred * mean)
        return Embedding(torch.cat(columns))


def cosines(bins: int) -> Tensor:
    """Waves over a column's bins, (bins, WAVES). The faster ones are fainter, and so are learnt later."""
    order = torch.arange(1, WAVES + 1)
    return torch.cos(math.pi * (torch.arange(bins)[:, None] + 0.5) / bins * order) * (order < bins) * 2 / order


def look_up(table: Tensor, index: Tensor) -> Tensor:
    """The rows of `table` (rows, width) at `index`, which has any shape."""
    if table.is_cuda:
        return nn.functional.embedding(index, table)  # Its gradient, unlike gather's, is summed in a fixed order.
    # On the CPU, gather's gradient is the faster.
    return table.gather(0, index.reshape(-1, 1).long().expand(-1, table.shape[1])).view(*index.shape, table.shape[1])
