"""Fitting the base network, and choosing its backbone on held-out records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Generator, Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from app.core.evaluation import metrics
from app.core.progress import Progress, ignore, part
from app.core.tabular.backbones.embedding import SmoothEmbedding
from app.core.tabular.backbones.layers import in_blocks
from app.core.tabular.backbones.network import Network
from app.core.tabular.data.encoding import Encoder
from app.core.tabular.data.sample import Sample
from app.core.tabular.optimisation import LEAD, PATIENCE, descend, is_behind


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


def fit_network(
    backbone: str,
    encoder: Encoder,
    tokens: Tensor,
    loss: Callable[[Tensor, Tensor], Tensor],
    held_out_loss: Callable[[Network], float],
    *,
    seed: int,
    bias: float = 0.0,
    rival: Sequence[float] = (),
    progress: Progress = ignore,
) -> tuple[Network, list[float]]:
    """A fresh network fitted under `loss` of a batch's log odds and rows, and its held-out loss after each round."""
    generator = Generator().manual_seed(seed)
    embedding = SmoothEmbedding(encoder, generator)
    network = Network(embedding, backbone, len(encoder.fields), generator).to(tokens.device)
    nn.init.constant_(network.output.bias, bias)
    curve = descend(
        network,
        lambda rows: loss(network(tokens.index_select(0, rows)), rows) + embedding.prior() / len(tokens),
        held_out_loss,
        records=len(tokens),
        generator=generator,
        progress=progress,
        rival=rival,
    )
    network.embedding = embedding.frozen(tokens)
    return network.requires_grad_(False), curve


def select_network(
    backbones: Sequence[str], encoder: Encoder, train: Sample, test: Sample, seed: int, progress: Progress
) -> tuple[Network, Selection]:
    """The best of `backbones`, which come cheapest first. A later one trains only for as long as it leads."""
    fitted: dict[str, tuple[Network, list[float]]] = {}
    chosen, rival, target = backbones[0], list[float](), train.label.float()
    for done, name in enumerate(backbones):
        _, curve = fitted[name] = fit_network(
            name,
            encoder,
            train.tokens,
            lambda logit, rows: binary_cross_entropy_with_logits(logit, target[rows]),
            lambda network: metrics.log_loss(in_blocks(network, test.tokens), test.label),
            seed=seed,
            bias=float(target.mean().logit()),
            rival=rival,
            progress=part(progress, done / len(backbones), (done + 1) / len(backbones)),
        )
        if not is_behind(curve, rival[-1:]):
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
