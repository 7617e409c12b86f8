"""Which responses are kept out of fitting, so that they can judge a version, and the predictions that judge it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.responses import Responses
from app.core.hashing import GOLDEN, mixed
from app.core.metrics import quantile_bands
from app.core.progress import Progress


@dataclass(frozen=True)
class HeldOut:
    """For each held-out response, its predicted log odds and its learner's ability, from their other responses."""

    logits: Tensor
    ability: Tensor
    stronger_half: Tensor  # 1 where the learner is in the abler half of those judged, else 0

    @classmethod
    def of(cls, backbone: Backbone, train: Responses, test: Responses, progress: Progress) -> Self:
        judged = test.starts.diff() > 0
        train, test = train.of_learners(judged), test.of_learners(judged)
        logits, abilities, first = [], [], 0
        for block in train.blocks():
            progress(first / train.learner_count)
            learners, own = backbone.infer(block), test.run(first, first := first + block.learner_count)
            logits.append(backbone.logits(learners, own.learner, own.exercise))
            abilities.append(learners.ability)
        ability = torch.cat(abilities)
        return cls(torch.cat(logits), ability[test.learner], quantile_bands(ability, 2)[test.learner])


def left_out(backbone: Backbone, responses: Responses, progress: Progress) -> tuple[Tensor, Tensor]:
    """Each learner's ability, and each response's log odds given the learner's other responses.

    A prediction that has seen its own answer looks better than any that is served, and would inflate the fair slopes.
    """
    abilities, logits, done = [], [], 0
    for block in responses.blocks():
        progress(done / responses.learner_count)
        learners = backbone.infer(block)
        abilities.append(learners.ability)
        logits.append(backbone.left_out_logits(learners, block))
        done += block.learner_count
    return torch.cat(abilities), torch.cat(logits)


def held_out_share(responses: int) -> float:
    """A fifth of a small log, a tenth of a larger one, and no more than about 200,000 responses."""
    return min(0.2, max(0.1, 30_000 / responses), 200_000 / responses)


def held_out(
    responses: Responses, learner_ids: Sequence[str], exercise_ids: Sequence[str], *, share: float, seed: int
) -> Tensor:
    """True for about `share` of the responses, (responses,).

    Each draw is a hash of the two ids and the seed. So a response stays on its side whatever else is added or erased,
    and a later step can find the split again.
    """
    learner = _keys(learner_ids, 2 * seed, responses.device).index_select(0, responses.learner)
    exercise = _keys(exercise_ids, 2 * seed + 1, responses.device).index_select(0, responses.exercise)
    # The product wraps around, and its upper bits are uniform.
    return learner.mul_(exercise) < int((share - 0.5) * 2**32)


def _keys(ids: Sequence[str], salt: int, device: torch.device) -> Tensor:
    """An odd pseudo-random 32-bit number for each id, from its CRC."""
    key = np.fromiter(map(zlib.crc32, map(str.encode, ids)), np.uint64, len(ids))
    key = mixed(key + np.uint64((salt + 1) * GOLDEN % 2**64))
    return torch.as_tensor((key >> np.uint64(32) | np.uint64(1)).astype(np.int32), device=device)
