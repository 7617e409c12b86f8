"""FairInt's reconstructor and its bias interaction detection (its section 3.1), with one head for each group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Generator, Tensor, nn

from app.core.tabular.backbones.base import WIDTH
from app.core.tabular.backbones.embedding import Embedding, SmoothEmbedding
from app.core.tabular.backbones.layers import Dense, normal, perceptron
from app.core.tabular.fairness.losses import interaction_constraint, reconstruction_loss

RECONSTRUCTOR_LAYERS = (64, 32, 16)
EVIDENCE_PRECISION = 0.002
NO_COLUMN = -1


@dataclass(frozen=True)
class Parts:
    """Which of FairInt's four parts are on."""

    reconstructor: bool = True
    """Off: every record gets the same query, and the constraints take the groups as they are given."""
    detection: bool = True
    """Off: every column gets the same attention."""
    interaction_constraint: bool = True
    prediction_constraint: bool = True

    @property
    def interact(self) -> bool:
        """Whether there is any use for `Interactions`."""
        return self.reconstructor or self.detection or self.interaction_constraint


ALL_PARTS = Parts()


class Detected(NamedTuple):
    """What `Interactions` finds in some records. Only `interaction` goes on to a prediction."""

    reconstructed: Tensor  # (records, heads)
    similarity: Tensor  # (records, heads, columns)
    attention: Tensor  # (records, heads, columns)
    interaction: Tensor  # (records, heads, WIDTH)


class Interactions(nn.Module):
    """Maps the columns' vectors (records, columns, WIDTH) to each head's interaction with them."""

    visible: Tensor

    def __init__(
        self, columns: int, own_columns: Sequence[int], parts: Parts, generator: Generator, *, deep: bool
    ) -> None:
        """A head is blind to its entry of `own_columns`, as the paper's is to the attribute, unless that is all."""
        super().__init__()
        heads, self.own_columns, self.parts = len(own_columns), list(own_columns), parts
        visible = (torch.tensor(own_columns)[:, None] != torch.arange(columns)) | (columns == 1)
        self.register_buffer("visible", visible, persistent=False)
        self.attribute = normal(generator, heads, WIDTH, scale=1.0)
        self.prevalence = nn.Parameter(torch.zeros(heads))
        self.query, self.key, self.value, self.residual = (
            normal(generator, WIDTH, WIDTH, scale=WIDTH**-0.5) for _ in range(4)
        )
        self.deep: nn.Module | None = None
        if deep:
            hidden = perceptron((columns * WIDTH, *RECONSTRUCTOR_LAYERS), generator)
            self.deep = hidden.append(Dense(RECONSTRUCTOR_LAYERS[-1], heads, generator))

    @property
    def tied(self) -> bool:
        """Whether the attention's scores are also the reconstructor's evidence."""
        return self.parts.reconstructor and self.deep is None

    def forward(self, vectors: Tensor) -> Detected:
        similarity = self.similarity(vectors)
        reconstructed = self.reconstruct(vectors, similarity)
        # A record's pseudo-attribute vector is its head's vector times this, which runs from -1 to 1.
        # Only Eq. 4 trains the reconstructor: the other losses could gain by putting everyone on one side.
        sign = (2 * reconstructed.detach() - 1)[..., None]
        # Where its evidence is the attention's scores, that goes for the scores and the vectors behind them too.
        scores, values = (similarity.detach(), vectors.detach()) if self.tied else (similarity, vectors)
        attention = self.attend(sign * scores)
        interaction = self.add_residual(self.mix(attention, values), sign * self.attribute)
        return Detected(reconstructed, similarity, attention, interaction)

    def similarity(self, vectors: Tensor) -> Tensor:
        """FairInt Eq. 6, of each head and column: (records, columns, WIDTH) to (records, heads, columns)."""
        return (vectors @ (self.attribute @ self.query.T @ self.key).T).transpose(1, 2)

    def reconstruct(self, vectors: Tensor, similarity: Tensor) -> Tensor:
        """FairInt Eq. 3: from (records, columns, WIDTH), the chance of being in each head's group, (records, heads).

        The paper's is a deep network of its own, which leaves attention free to settle on whatever predicts the
        label. Summing the attention's own scores instead makes a column's score its evidence for the group.
        """
        if not self.parts.reconstructor:
            return vectors.new_ones(similarity.shape[:2])
        evidence: Tensor = (similarity * self.visible).sum(2) if self.deep is None else self.deep(vectors.flatten(1))
        return (evidence + self.prevalence).sigmoid()

    def attend(self, scores: Tensor) -> Tensor:
        """FairInt Eq. 5. In and out are (records, heads, columns)."""
        return (scores * self.parts.detection).masked_fill(~self.visible, -torch.inf).softmax(2)

    def mix(self, attention: Tensor, vectors: Tensor) -> Tensor:
        """FairInt Eq. 7: (records, heads, columns) and (records, columns, WIDTH) to (records, heads, WIDTH)."""
        return attention @ vectors @ self.value.T

    def add_residual(self, mixed: Tensor, attribute: Tensor) -> Tensor:
        """FairInt Eq. 8. In and out are (records, heads, WIDTH)."""
        return (mixed + attribute @ self.residual.T).relu()

    def sides(self, detected: Detected, member: Tensor) -> Tensor:
        """The side of each head that each record is taken to be on, (records, heads)."""
        return detected.reconstructed >= 0.5 if self.parts.reconstructor else member

    def losses(self, detected: Detected, member: Tensor, known: Tensor | slice) -> tuple[Tensor, Tensor]:
        """L_IFC and L_SAR, each zero if its part is off. `member` (records, heads) holds in the rows `known`."""
        interaction = interaction_constraint(detected.interaction, self.sides(detected, member))
        reconstruction = reconstruction_loss(detected.reconstructed[known], member[known])
        if self.tied:
            # Two columns that say the same could otherwise carry large evidence that cancels, and look like proxies.
            evidence = detected.similarity * self.visible
            reconstruction = reconstruction + EVIDENCE_PRECISION / 2 * evidence.square().mean(0).sum()
        return interaction * self.parts.interaction_constraint, reconstruction * self.parts.reconstructor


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
