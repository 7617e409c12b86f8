"""FairInt as published: trained from scratch, with the true attribute. Only the local command line has one."""

import torch
from torch import Generator, Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.errors import UnsuitableDataError
from app.core.progress import Progress
from app.core.tabular.backbones.base import HIDDEN
from app.core.tabular.backbones.embedding import SmoothEmbedding
from app.core.tabular.backbones.layers import Dense, perceptron
from app.core.tabular.backbones.network import Network
from app.core.tabular.data.encoding import LEAST_COUNT
from app.core.tabular.data.sample import Sample
from app.core.tabular.fairness.interactions import NO_COLUMN, Detected, Detector, Interactions
from app.core.tabular.fairness.losses import cross_entropy_constraint, joint_loss
from app.core.tabular.fairness.method import FairHead, RecordFairProblem
from app.core.tabular.optimisation import descend

INTERACTION_WEIGHT = 0.3
PREDICTION_WEIGHT = 0.05
"""Eq. 10 can be met by predicting worse for one side, which pays once lambda_FC is over half that side's share."""
MOST_HEADS = 8
MOST_CHECKED = 8192


class Published(FairHead):
    """The paper's classifier: a perceptron of one layer that sees the interactions and nothing else."""

    uses_attribute = True
    detector: Detector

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


def attribute_heads(train: Tensor) -> Tensor:
    """The levels that get a head, commonest first, from the training records' levels (records,), -1 for unknown."""
    levels, counts = train[train >= 0].unique(return_counts=True)
    common: Tensor = levels[counts.argsort(descending=True, stable=True)][: int((counts >= LEAST_COUNT).sum())]
    if len(common) < 2:
        raise UnsuitableDataError(
            f"The attribute needs two values that each cover {LEAST_COUNT} training records. "
            "Check that its ids match the records', and put a continuous attribute in bands."
        )
    return common[:1] if len(common) == 2 else common[:MOST_HEADS]


def fit_published(
    problem: RecordFairProblem, attributes: tuple[Tensor, Tensor], alpha: float, progress: Progress
) -> Published:
    """Minimises `joint_loss` until it stops falling on held-out records. `attributes` are (training, held-out)."""
    train, test, parts, weights = problem.train, problem.test, problem.parts, (problem.interaction_weight, alpha)
    generator, levels = Generator().manual_seed(problem.seed), attribute_heads(attributes[0])
    embedding = SmoothEmbedding(problem.encoder, generator)
    interactions = Interactions(len(problem.encoder.fields), [NO_COLUMN] * len(levels), parts, generator, deep=True)
    published = Published(Detector(embedding, interactions), generator).to(levels.device)

    def loss(head: Published, sample: Sample, attribute: Tensor, rows: Tensor | slice) -> Tensor:
        detected, target = head.detector(sample.tokens[rows]), sample.label[rows].float()
        logit, member = head.classify(detected), attribute[rows, None] == levels
        task = binary_cross_entropy_with_logits(logit, target)
        prediction = cross_entropy_constraint(logit, target, interactions.sides(detected, member))
        interaction, reconstruction = interactions.losses(detected, member, attribute[rows] >= 0)
        return joint_loss(task, interaction, prediction * parts.prediction_constraint, reconstruction, weights=weights)

    descend(
        published,
        lambda rows: loss(published, train, attributes[0], rows) + embedding.prior() / len(train),
        lambda average: float(loss(average, test, attributes[1], slice(MOST_CHECKED))),
        records=len(train),
        generator=generator,
        progress=progress,
    )
    published.detector.embedding = embedding.frozen(train.tokens)
    return published.requires_grad_(False)
