"""A multilayer perceptron on the columns' vectors, side by side."""

from torch import Generator, Tensor

from app.core.tabular.backbones.base import HIDDEN, WIDTH, RecordBackbone
from app.core.tabular.backbones.layers import perceptron

FIRST_LAYER = 96


class Mlp(RecordBackbone):
    name = "mlp"

    def __init__(self, columns: int, generator: Generator) -> None:
        super().__init__(columns, generator)
        self.layers = perceptron((columns * WIDTH, FIRST_LAYER, HIDDEN), generator)

    def forward(self, vectors: Tensor) -> Tensor:
        features: Tensor = self.layers(vectors.flatten(1))
        return features
