"""AutoInt: self-attention between the columns of a record."""

from torch import Generator, Tensor, nn

from app.core.tabular.backbones.base import HIDDEN, WIDTH, RecordBackbone
from app.core.tabular.backbones.layers import Dense, perceptron

LAYERS = 2
HEADS = 2


class Interacting(nn.Module):
    """One of AutoInt's interacting layers."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.projections = Dense(WIDTH, 4 * WIDTH, generator)

    def forward(self, vectors: Tensor) -> Tensor:
        """FairInt Eq. 2 weighs the values, and a residual is added. In and out are (records, columns, WIDTH)."""
        query, key, value, residual = self.projections(vectors).unflatten(2, (4, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, scale=1.0)
        mixed: Tensor = (attended + residual).transpose(1, 2).flatten(2).relu()
        return mixed


class AutoInt(RecordBackbone):
    name = "autoint"

    def __init__(self, columns: int, generator: Generator) -> None:
        super().__init__(columns, generator)
        self.layers = nn.Sequential(*(Interacting(generator) for _ in range(LAYERS)))
        self.top = perceptron((columns * WIDTH, HIDDEN), generator)

    def forward(self, vectors: Tensor) -> Tensor:
        features: Tensor = self.top(self.layers(vectors).flatten(1))
        return features
