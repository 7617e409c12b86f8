"""Fitting the base network, and choosing its backbone on held-out records."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from torch import Generator, Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.evaluation import metrics
from app.core.progress import Progress, part
from app.core.tabular.backbones.base import WIDTH
from app.core.tabular.backbones.embedding import SmoothEmbedding
from app.core.tabular.backbones.layers import in_blocks
from app.core.tabular.backbones.network import Network
from app.core.tabular.data.encoding import Encoder
from app.core.tabular.data.sample import Sample
from app.core.tabular.optimisation import Descent, batches

RATE, DECAY = 0.01, 0.1
LEAST_BATCH, MOST_BATCH = 32, 512
LEAST_ROUND, MOST_ROUND = 8, 256
MOST_ROUNDS = 40
AVERAGED_ROUNDS = 3
PATIENCE = 3
LEAD = 0.002
"""The share of the held-out log loss by which a costlier backbone must be ahead."""
GAIN = 0.0005
"""The share of the held-out log loss that counts as an improvement."""


@dataclass(frozen=True)
class RecordBackboneTrial:
    """How one backbone did on the held-out records."""

    backbone: str
    auc: float | None
    log_losses: list[float]
    """The lowest so far, after each round."""
    outcome: Literal["chosen", "dropped_early", "no_better"]


@dataclass(frozen=True)
class Selection:
    """The backbone in use, and why."""

    backbone: str
    reason: str
    candidates: list[RecordBackboneTrial]


def descend(
    network: nn.Module,
    loss: Callable[[Tensor], Tensor],
    held_out_loss: Callable[[], float],
    *,
    records: int,
    generator: Generator,
    progress: Progress,
    rival: Sequence[float] = (),
) -> list[float]:
    """Lowers `loss` of batches of rows until `held_out_loss` stops falling, and leaves `network` at its lowest.

    Returns the lowest held-out loss after each round, which is one pass or `MOST_ROUND` steps. Gives up after any
    round at which that is not ahead of `rival`, another network's result.
    """
    size = min(MOST_BATCH, max(LEAST_BATCH, records // 32))
    steps = min(MOST_ROUND, max(LEAST_ROUND, records // size))
    descent = Descent(network, rate=RATE, decay=DECAY, memory=AVERAGED_ROUNDS * steps)
    stream = batches(records, size, generator, descent.weights.device)
    best, lowest, curve = descent.weights.clone(), math.inf, list[float]()
    for done in range(MOST_ROUNDS):
        for step, rows in enumerate(islice(stream, steps)):
            # The number of rounds is not known ahead, and is usually about a quarter of the most.
            progress(1 - (1 - (done + step / steps) / MOST_ROUNDS) ** 4)
            descent.step(loss(rows))
        with descent.averaged():
            if (found := held_out_loss()) < lowest:
                best, lowest = descent.weights.clone(), found
        curve.append(lowest)
        if _behind(curve, rival) or (done >= PATIENCE and lowest > (1 - GAIN) * curve[-1 - PATIENCE]):
            break
    descent.finish(best)
    return curve


def _behind(curve: Sequence[float], rival: Sequence[float]) -> bool:
    return bool(rival) and curve[-1] > (1 - LEAD) * rival[: len(curve)][-1]


def fit_network(
    backbone: str, encoder: Encoder, train: Sample, test: Sample, seed: int, rival: Sequence[float], progress: Progress
) -> tuple[Network, list[float]]:
    """A network fitted by cross-entropy, and its held-out log loss after each round."""
    generator, target = Generator().manual_seed(seed), train.label.float()
    embedding = SmoothEmbedding(encoder, WIDTH, generator)
    network = Network(embedding, backbone, len(encoder.fields), generator).to(target.device)
    network.output.bias.data.copy_(target.mean().logit())

    def loss(rows: Tensor) -> Tensor:
        logit = network(train.tokens.index_select(0, rows))
        return binary_cross_entropy_with_logits(logit, target[rows]) + embedding.prior() / len(train)

    def held_out_loss() -> float:
        return metrics.log_loss(in_blocks(network, test.tokens), test.label)

    curve = descend(
        network, loss, held_out_loss, records=len(train), generator=generator, progress=progress, rival=rival
    )
    network.embedding = embedding.settled(train.tokens)
    return network.requires_grad_(False), curve


def select_network(
    backbones: Sequence[str], encoder: Encoder, train: Sample, test: Sample, seed: int, progress: Progress
) -> tuple[Network, Selection]:
    """The best of `backbones`, which come cheapest first. A later one trains only for as long as it leads."""
    fitted: dict[str, tuple[Network, list[float]]] = {}
    chosen, rival = backbones[0], list[float]()
    for done, name in enumerate(backbones):
        watching = part(progress, done / len(backbones), (done + 1) / len(backbones))
        _, curve = fitted[name] = fit_network(name, encoder, train, test, seed, rival, watching)
        if not _behind(curve, rival[-1:]):
            chosen, rival = name, curve
    candidates = [
        RecordBackboneTrial(
            backbone=name,
            auc=metrics.auc(in_blocks(network, test.tokens), test.label),
            log_losses=curve,
            outcome="chosen" if name == chosen else "dropped_early" if len(curve) <= PATIENCE else "no_better",
        )
        for name, (network, curve) in fitted.items()
    ]
    return fitted[chosen][0], Selection(chosen, _reason(chosen, rival, candidates), candidates)


def _reason(chosen: str, curve: list[float], candidates: list[RecordBackboneTrial]) -> str:
    if len(candidates) == 1:
        return "It was asked for."
    others = "; ".join(
        f"{other.backbone} stopped after round {len(other.log_losses)} at {other.log_losses[-1]:.4f}, "
        f"when {chosen} was at {curve[: len(other.log_losses)][-1]:.4f}"
        for other in candidates
        if other.backbone != chosen
    )
    return (
        f"{chosen} reached a held-out log loss of {curve[-1]:.4f}; {others}. "
        f"A costlier backbone must stay {LEAD:.1%} ahead."
    )
