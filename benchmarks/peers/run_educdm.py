"""Trains EduCDM's irt, mirt or ncdm, and prints its held-out AUC after each epoch."""

import contextlib
import io
import json
import sys
import time
from typing import Any

import numpy as np
import torch
from EduCDM import GDIRT, MIRT, NCDM  # type: ignore[import-not-found]
from torch.utils.data import DataLoader, TensorDataset

BATCH = 256
MOST_EPOCHS = 150
PATIENCE = 5  # epochs without a gain of LEAST_GAIN
LEAST_GAIN = 5e-4


class ConvergedError(Exception):
    """Ends EduCDM's training loop, which has no stopping rule of its own."""


def main(path: str, name: str) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    split = {key: torch.as_tensor(array) for key, array in np.load(path).items()}
    learners, (exercises, concepts) = int(split["learners"]), split["q_matrix"].shape
    model = {
        "irt": lambda: GDIRT(learners, exercises),
        "mirt": lambda: MIRT(learners, exercises, 8),
        "ncdm": lambda: NCDM(concepts, exercises, learners),
    }[name]()

    def loader(side: str) -> DataLoader[Any]:
        learner, exercise, correct = split[side].long()
        q_rows = [split["q_matrix"][exercise]] if name == "ncdm" else []
        return DataLoader(TensorDataset(learner, exercise, *q_rows, correct.float()), BATCH, shuffle=side == "train")

    train, test, evaluate = loader("train"), loader("test"), model.eval
    epochs: list[tuple[float, float]] = []
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports much of torch, which is not training
    started = time.process_time()

    def record(*arguments: Any, **options: Any) -> Any:
        nonlocal started
        paused = time.process_time()
        figures = evaluate(*arguments, **options)
        epochs.append((paused - started, figures[0]))
        started += time.process_time() - paused  # evaluation is not counted
        reached = [auc for _, auc in epochs]
        if len(reached) > PATIENCE and max(reached) < max(reached[:-PATIENCE]) + LEAST_GAIN:
            raise ConvergedError
        return figures

    model.eval = record
    unread = io.StringIO()  # its log, and its progress bars
    with contextlib.suppress(ConvergedError), contextlib.redirect_stdout(unread), contextlib.redirect_stderr(unread):
        model.train(train, test, epoch=MOST_EPOCHS)
    print(json.dumps(epochs))


if __name__ == "__main__":
    main(*sys.argv[1:])
