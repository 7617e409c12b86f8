"""Fair training against pseudo-groups. The base network stays as it is, and a correction is fitted beside it.

The target is the base network's chance and not the label. So alpha 0 gives back the base model, and the correction
spends nothing on fitting the training labels a second time.
"""

from collections.abc import Sequence
from functools import cache, partial
from itertools import islice

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.alpha import Choice
from app.core.progress import Progress, part
from app.core.tabular.backbones.base import HIDDEN, WIDTH
from app.core.tabular.backbones.embedding import SmoothEmbedding
from app.core.tabular.backbones.layers import Dense, in_blocks
from app.core.tabular.backbones.network import Network
from app.core.tabular.data.sample import Sample
from app.core.tabular.fairness.budget import alpha_within_budget, judges
from app.core.tabular.fairness.groups import LEADING, MOST_GROUPS, guards, membership
from app.core.tabular.fairness.interactions import Detector, Interactions
from app.core.tabular.fairness.losses import PredictionConstraint, joint_loss
from app.core.tabular.fairness.method import FairHead, RecordFairProblem
from app.core.tabular.optimisation import Descent, batches, minimise

DETECTOR_STEPS, DETECTOR_BATCH, DETECTOR_RATE = 100, 1024, 0.02
DETECTOR_ALPHA = 16.0
"""The weight of the prediction constraint while the detector trains. One detector then serves every alpha."""
WEIGHT_PRECISION = 4.0
SOLVER_STEPS = 20


class Correction(FairHead):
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


def fit_correction(
    problem: RecordFairProblem, alpha: float | None, budget: float, progress: Progress
) -> tuple[Correction, Choice]:
    """The min step: the detector, if any part needs one, and then the correction's weights at one alpha."""
    encoder, network, train, table = problem.encoder, problem.network, problem.train, problem.train_table
    guard = torch.as_tensor(membership(guards(problem.groups, encoder, table), table), device=train.label.device)
    columns = [encoder.names.index(group.column) for group in problem.groups]
    detector = (
        fit_detector(problem, guard, columns[:LEADING], part(progress, 0, 0.5)) if problem.parts.interact else None
    )
    correction = Correction(sorted(set(columns[:MOST_GROUPS])), detector).to(guard.device)
    features_of = partial(in_blocks, partial(correction.features, network))
    solve = cache(CorrectionSolver(features_of(train.tokens, part(progress, 0.5, 0.6)), train, guard).solve)
    if alpha is None and problem.parts.prediction_constraint:
        sample, _ = judges(train, problem.test)
        features = features_of(sample.tokens, part(progress, 0.6, 0.65))
        choice = alpha_within_budget(
            lambda one: corrected(features, solve(one)), sample, budget, part(progress, 0.65, 1)
        )
    else:
        choice = Choice((alpha or 0.0) * problem.parts.prediction_constraint, "given", [])
    correction.weight.copy_(solve(choice.alpha))
    return correction, choice


def fit_detector(problem: RecordFairProblem, guard: Tensor, own_columns: Sequence[int], progress: Progress) -> Detector:
    """Minimises `joint_loss`, with a head for each of the first groups, whose columns are `own_columns`."""
    train, generator, device, heads = (
        problem.train,
        Generator().manual_seed(problem.seed),
        guard.device,
        len(own_columns),
    )
    base_logit = in_blocks(problem.network, train.tokens, part(progress, 0, 0.1))
    embedding = SmoothEmbedding(problem.encoder, generator)
    interactions = Interactions(len(problem.encoder.fields), own_columns, problem.parts, generator, deep=False)
    detector = Detector(embedding, interactions)
    output = Dense(1 + detector.width, 1, generator, gain=0)
    trained = nn.ModuleList([detector, output]).to(device)
    interactions.prevalence.data.copy_(train.member[:, :heads].float().mean(0).logit(1e-3))
    descent = Descent(trained, rate=DETECTOR_RATE, decay=0, memory=DETECTOR_STEPS // 10)
    weights = problem.interaction_weight, DETECTOR_ALPHA * problem.parts.prediction_constraint
    for step, rows in enumerate(islice(batches(len(train), DETECTOR_BATCH, generator, device), DETECTOR_STEPS)):
        progress(0.1 + 0.9 * step / DETECTOR_STEPS)
        vectors, member, base = embedding(train.tokens[rows]), train.member[rows], base_logit[rows]
        # Uncentred, a column could draw attention with a constant that says nothing about any group.
        detected = interactions(vectors - vectors.mean(0))
        logit = base + output(torch.cat([base[:, None], detected.interaction.flatten(1)], 1))[:, 0]
        task = binary_cross_entropy_with_logits(logit, base.sigmoid()) + embedding.prior() / len(train)
        prediction = PredictionConstraint(member, guard[rows], train.label[rows], base)(logit)
        interaction, reconstruction = interactions.losses(detected, member[:, :heads], slice(None))
        descent.step(joint_loss(task, interaction, prediction, reconstruction, weights=weights))
    trained.load_state_dict(descent.average.state_dict())
    detector.embedding = embedding.frozen(train.tokens, centred=True)
    return detector.requires_grad_(False)


class CorrectionSolver:
    """FairWISA Eq. 11 over a correction's weights, prepared once for any alpha."""

    def __init__(self, features: Tensor, train: Sample, guard: Tensor) -> None:
        """`features` are the correction's, (records, width), and `guard` is the guards' matrix, (records, guards)."""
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
