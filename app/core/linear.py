"""Small linear algebra that torch's batched routines do slowly."""

import torch
from torch import Tensor


def solve_2x2(matrices: Tensor, right: Tensor) -> Tensor:
    """Solves symmetric systems, each given as its entries (top left, off-diagonal, bottom right).

    `matrices` is (n, 3), and `right` and the result are (..., n, 2).
    """
    top, off, bottom = matrices.unbind(1)
    first, second = right.unbind(-1)
    solved = torch.stack([bottom * first - off * second, top * second - off * first], dim=-1)
    return solved / (top * bottom - off.square())[:, None]


def sum_rows(table: Tensor, index: Tensor, weights: Tensor | None = None, starts: Tensor | None = None) -> Tensor:
    """Weighted sums of the rows of `table` (rows, d), one for each row of `index` or for each run from `starts`.

    The gathered rows are never stored, and the order of addition is fixed on every device.
    """
    if starts is None:
        starts = torch.arange(0, index.numel(), index.shape[1], dtype=index.dtype, device=index.device)
        index, weights = index.flatten(), None if weights is None else weights.flatten()
    # The public wrapper's checks cost more than the sums of one learner do.
    return torch.embedding_bag(table, index, starts, per_sample_weights=weights)[0]


def outer(left: Tensor, right: Tensor) -> Tensor:
    """Each row's outer product, flattened: (n, a) and (n, b) to (n, a x b)."""
    return (left.unsqueeze(2) * right.unsqueeze(1)).flatten(1)
