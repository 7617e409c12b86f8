"""Which responses are kept out of fitting, so that they can judge a version."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from app.core.cognitive.data.responses import Responses
from app.core.hashing import GOLDEN, mixed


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
