"""Fair training against pseudo-groups. The base network stays as it is, and a correction is fitted beside it.

The target is the base network's chance and not the label. So alpha 0 gives back the base model, and the correction
spends nothing on fitting the training labels a second time.
"""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.progress import Progress
from app.core.tabular.backbones.base import WIDTH
from app.core.tabular.backbones.embedding import SmoothEmbedding
from app.core.tabular.backbones.layers import Dense, in_blocks
from app.core.tabular.backbones.network import Network
from app.core.tabular.data.encoding import Encoder
from app.core.tabular.data.sample import Sample
from app.core.tabular.fairness.constraints import PredictionConstraint, joint_loss
from app.core.tabular.fairness.heads import Correction, Detector
from app.core.tabular.fairness.interactions import Interactions, Parts
from app.core.tabular.optimisation import Descent, batches, minimise

DETECTOR_STEPS, DETECTOR_BATCH, DETECTOR_RATE = 100, 1024, 0.02
DETECTOR_ALPHA = 16.0
"""The weight of the prediction constraint while the detector trains. One detector then serves every alpha."""
WEIGHT_PRECISION = 4.0
SOLVER_STEPS = 20


def fit_detector(
    encoder: Encoder,
    train: Sample,
    guard: Tensor,
    base_logit: Tensor,
    own_columns: Sequence[int],
    *,
    parts: Parts,
    interaction_weight: float,
    seed: int,
    progress: Progress,
) -> Detector:
    """Trains under FairInt Eq. 11, with a head for each of the first groups, whose columns are `own_columns`."""
    generator, device, heads = Generator().manual_seed(seed), base_logit.device, len(own_columns)
    embedding = SmoothEmbedding(encoder, WIDTH, generator)
    interactions = Interactions(len(encoder.fields), own_columns, parts, generator, deep=False)
    detector = Detector(embedding, interactions)
    output = Dense(1 + detector.width, 1, generator, gain=0)
    together = nn.ModuleList([detector, output]).to(device)
    interactions.prevalence.data.copy_(train.member[:, :heads].float().mean(0).logit(1e-3))
    descent = Descent(together, rate=DETECTOR_RATE, decay=0, memory=DETECTOR_STEPS // 10)
    weights = interaction_weight, DETECTOR_ALPHA * parts.prediction_constraint
    for step, rows in enumerate(islice(batches(len(train), DETECTOR_BATCH, generator, device), DETECTOR_STEPS)):
        progress(step / DETECTOR_STEPS)
        vectors, member, base = embedding(train.tokens[rows]), train.member[rows], base_logit[rows]
        # Uncentred, a column could draw attention with a constant that says nothing about any group.
        detected = interactions(vectors - vectors.mean(0))
        logit = base + output(torch.cat([base[:, None], detected.interaction.flatten(1)], 1))[:, 0]
        task = binary_cross_entropy_with_logits(logit, base.sigmoid()) + embedding.prior() / len(train)
        prediction = PredictionConstraint(member, guard[rows], train.label[rows], base)(logit)
        interaction, reconstruction = interactions.losses(detected, member[:, :heads], slice(None))
        descent.step(joint_loss(task, interaction, prediction, reconstruction, weights=weights))
    descent.finish(descent.average)
    detector.embedding = embedding.settled(train.tokens, centred=True)
    return detector.requires_grad_(False)


class MinStep:
    """FairWISA Eq. 11 over a correction's weights, prepared once for any alpha."""

    def __init__(
        self, correction: Correction, network: Network, train: Sample, guard: Tensor, progress: Progress
    ) -> None:
        """`guard` is the matrix of the groups' guards, (records, guards)."""
        features = in_blocks(partial(correction.features, network), train.tokens, progress)
        self.logit = features[:, 0].clone()
        self.chance, self.precision = self.logit.sigmoid(), WEIGHT_PRECISION / len(train)
        self.constraint = PredictionConstraint(train.member, guard, train.label, self.logit)
        # In coordinates where the cross-entropy's curvature is the identity, a few steps of L-BFGS are enough.
        curvature = torch.eye(features.shape[1], dtype=torch.float64, device=features.device) * self.precision
        for block, chance in zip(features.split(8192), self.chance.split(8192), strict=True):
            scaled = block.double() * (chance * (1 - chance) / len(train)).sqrt()[:, None]
            curvature += scaled.T @ scaled
        self.basis: Tensor = torch.linalg.cholesky(curvature).inverse().T.float()
        self.whitened = self.basis.T @ features.T

    def solve(self, alpha: float) -> Tensor:
        """The correction's weights. Every solve starts from zero, so that an alpha always gives the same version."""

        def objective(point: Tensor) -> Tensor:
            logit = self.logit + point @ self.whitened
            prior = self.precision / 2 * (self.basis @ point).square().sum()
            unfairness = self.constraint(logit)
            return binary_cross_entropy_with_logits(logit, self.chance) + prior + alpha * unfairness

        start = self.logit.new_zeros(len(self.basis))
        return self.basis @ minimise(objective, start, steps=SOLVER_STEPS) if alpha else start
