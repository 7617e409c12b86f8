"""What a fair version adds to its base network."""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn

from app.core.tabular.backbones.base import HIDDEN, WIDTH
from app.core.tabular.backbones.embedding import Embedding, SmoothEmbedding
from app.core.tabular.backbones.layers import Dense, perceptron
from app.core.tabular.backbones.network import Network
from app.core.tabular.fairness.interactions import Detected, Interactions


class Detector(nn.Module):
    """`Interactions` on an embedding of its own, so that it works the same beside any backbone."""

    def __init__(self, embedding: Embedding | SmoothEmbedding, interactions: Interactions) -> None:
        super().__init__()
        self.embedding, self.interactions = embedding, interactions

    @property
    def width(self) -> int:
        return len(self.interactions.own_columns) * WIDTH

    def forward(self, tokens: Tensor) -> Detected:
        detected: Detected = self.interactions(self.embedding(tokens))
        return detected


class Correction(nn.Module):
    """The fair log odds without attributes: the base network's, plus a linear function of `features`."""

    def __init__(self, columns: Sequence[int], detector: Detector | None) -> None:
        """`columns` are the positions of the columns that define the pseudo-groups."""
        super().__init__()
        self.columns, self.detector = list(columns), detector
        width = 2 + HIDDEN + len(columns) * WIDTH + (detector.width if detector else 0)
        self.weight = nn.Parameter(torch.zeros(width), requires_grad=False)

    def features(self, network: Network, tokens: Tensor) -> Tensor:
        """(records, width): the base log odds, 1, the backbone's features, the columns' vectors, the interactions."""
        vectors = network.embedding(tokens)
        hidden = network.backbone(vectors)
        logit = network.output(hidden)
        found = [logit, torch.ones_like(logit), hidden, vectors[:, self.columns].flatten(1)]
        if self.detector:
            found.append(self.detector(tokens).interaction.flatten(1))
        return torch.cat(found, 1)

    def forward(self, network: Network, tokens: Tensor) -> Tensor:
        """(records, 2): the base log odds and the fair ones."""
        features = self.features(network, tokens)
        return torch.stack([features[:, 0], corrected(features, self.weight)], 1)


def corrected(features: Tensor, weight: Tensor) -> Tensor:
    """The fair log odds (records,), from a correction's features."""
    return features[:, 0] + features @ weight


class Published(nn.Module):
    """The paper's classifier: a perceptron of one layer that sees the interactions and nothing else."""

    def __init__(self, detector: Detector, generator: Generator) -> None:
        super().__init__()
        self.detector = detector
        self.classifier = perceptron((detector.width, HIDDEN), generator).append(Dense(HIDDEN, 1, generator))

    def classify(self, detected: Detected) -> Tensor:
        logit: Tensor = self.classifier(detected.interaction.flatten(1))[:, 0]
        return logit

    def forward(self, network: Network, tokens: Tensor) -> Tensor:
        """(records, 2): the base log odds and the fair ones."""
        return torch.stack([network(tokens), self.classify(self.detector(tokens))], 1)
