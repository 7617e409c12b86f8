"""The base network: tokens in, log odds out."""

from torch import Generator, Tensor, nn

from app.core.tabular.backbones.base import HIDDEN
from app.core.tabular.backbones.embedding import Embedding, SmoothEmbedding
from app.core.tabular.backbones.layers import Dense
from app.core.tabular.backbones.registry import BACKBONES


class Network(nn.Module):
    """An embedding, a backbone and one output."""

    def __init__(
        self, embedding: Embedding | SmoothEmbedding, backbone: str, columns: int, generator: Generator
    ) -> None:
        super().__init__()
        self.embedding = embedding
        self.backbone = BACKBONES[backbone](columns, generator)
        self.output = Dense(HIDDEN, 1, generator)

    def forward(self, tokens: Tensor) -> Tensor:
        """(records, columns) to (records,)."""
        logit: Tensor = self.output(self.backbone(self.embedding(tokens)))[:, 0]
        return logit
