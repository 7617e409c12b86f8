"""FairInt as published: trained from scratch, with the true attribute. Only the local command line has one."""

import torch
from torch import Generator, Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.errors import UnsuitableDataError
from app.core.progress import Progress
from app.core.tabular.backbones.base import WIDTH
from app.core.tabular.backbones.embedding import SmoothEmbedding
from app.core.tabular.backbones.selection import descend
from app.core.tabular.data.encoding import LEAST_COUNT, Encoder
from app.core.tabular.data.sample import Sample
from app.core.tabular.fairness.constraints import cross_entropy_constraint, joint_loss
from app.core.tabular.fairness.heads import Detector, Published
from app.core.tabular.fairness.interactions import NO_COLUMN, Interactions, Parts

INTERACTION_WEIGHT = 0.3
PREDICTION_WEIGHT = 0.05
"""Eq. 10 can be met by predicting worse for one side, which pays once lambda_FC is over half that side's share."""
MOST_HEADS = 8
MOST_CHECKED = 8192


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
    encoder: Encoder,
    samples: tuple[Sample, Sample],
    attributes: tuple[Tensor, Tensor],
    *,
    parts: Parts,
    weights: tuple[float, float],
    seed: int,
    progress: Progress,
) -> Published:
    """Minimises FairInt Eq. 11 until it stops falling on held-out records. The pairs are (training, held-out)."""
    (train, test), generator, levels = samples, Generator().manual_seed(seed), attribute_heads(attributes[0])
    embedding = SmoothEmbedding(encoder, WIDTH, generator)
    interactions = Interactions(len(encoder.fields), [NO_COLUMN] * len(levels), parts, generator, deep=True)
    published = Published(Detector(embedding, interactions), generator).to(levels.device)

    def loss(sample: Sample, attribute: Tensor, rows: Tensor | slice) -> Tensor:
        detected, target = published.detector(sample.tokens[rows]), sample.label[rows].float()
        logit, member = published.classify(detected), attribute[rows, None] == levels
        task = binary_cross_entropy_with_logits(logit, target)
        prediction = cross_entropy_constraint(logit, target, interactions.sides(detected, member))
        interaction, reconstruction = interactions.losses(detected, member, attribute[rows] >= 0)
        return joint_loss(task, interaction, prediction * parts.prediction_constraint, reconstruction, weights=weights)

    descend(
        published,
        lambda rows: loss(train, attributes[0], rows) + embedding.prior() / len(train),
        torch.no_grad()(lambda: float(loss(test, attributes[1], slice(MOST_CHECKED)))),
        records=len(train),
        generator=generator,
        progress=progress,
    )
    published.detector.embedding = embedding.settled(train.tokens)
    return published.requires_grad_(False)
