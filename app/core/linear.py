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
