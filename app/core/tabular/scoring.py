"""Predictions from a version, on the CPU."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from app.core.progress import Progress, ignore
from app.core.tabular.backbones.layers import in_blocks
from app.core.tabular.data.encoding import OTHER
from app.core.tabular.data.table import FeatureTable
from app.core.tabular.model import RecordModel


@dataclass(frozen=True)
class RecordPredictions:
    """One entry for each record, in the order given."""

    probability: NDArray[np.float64]
    """The base network's, on a fair version too: fair chances have lost what it would take to calibrate them."""
    fair_probability: NDArray[np.float64] | None
    predicted: NDArray[np.bool_]
    unseen: dict[int, list[str]]
    """By row, the columns whose category the version does not know: new, or too rare to be named. Most have none."""


class RecordScorer:
    """Holds no state between calls, so threads may share one."""

    def __init__(self, model: RecordModel) -> None:
        self.model = model

    def predict(self, table: FeatureTable, progress: Progress = ignore) -> RecordPredictions:
        """Raises UnsuitableDataError if one of `RecordModel.columns` is absent or of the other type."""
        encoder, network, fair = self.model.encoder, self.model.network, self.model.fair
        tokens = encoder.encode(table)
        unseen: dict[int, list[str]] = {}
        for row, column in np.argwhere(tokens == encoder.starts + OTHER).tolist():
            unseen.setdefault(row, []).append(encoder.names[column])
        if fair is None:
            chance = _chance(in_blocks(network, torch.from_numpy(tokens), progress))
            return RecordPredictions(chance, None, chance >= self.model.threshold, unseen)
        logits = in_blocks(partial(fair.head, network), torch.from_numpy(tokens), progress)
        chance, fair_chance = map(_chance, logits.unbind(1))
        return RecordPredictions(chance, fair_chance, fair_chance >= fair.threshold, unseen)


def _chance(logit: torch.Tensor) -> NDArray[np.float64]:
    return logit.double().sigmoid().numpy()
