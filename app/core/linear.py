"""Small linear algebra and indexing that torch's general routines do slowly."""

import numpy as np
import torch
from scipy.sparse import csr_array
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


def positions(mask: Tensor) -> Tensor:
    """Where `mask` (n,) is true. On the CPU, NumPy finds that in a sixth of torch's time."""
    return torch.from_numpy(np.flatnonzero(mask.numpy())) if mask.is_cpu else mask.nonzero().squeeze(1)


def grouped(key: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The stable order (n,) of keys below `count`, and where each key starts in it (count,). Both are int32."""
    if key.is_cpu:
        # Transposing a sparse row is a counting sort, which takes a quarter of the time that torch's sort does.
        index = np.arange(len(key), dtype=np.int32)
        columns = csr_array((index, key.numpy(), np.array([0, len(key)], np.int32)), shape=(1, count)).tocsc()
        return torch.from_numpy(columns.data), torch.from_numpy(columns.indptr[:-1])
    ordered, order = key.sort(stable=True)
    every = torch.arange(count, dtype=key.dtype, device=key.device)
    return order.int(), torch.searchsorted(ordered, every, out_int32=True)


def rising_order(values: Tensor) -> Tensor:
    """`argsort(stable=True)` of finite floats (n,), by integers that sort as they do. Those get a radix sort."""
    bits = (values + 0).view(torch.int32 if values.dtype == torch.float32 else torch.int64)  # adding 0 makes -0 into 0
    return torch.where(bits < 0, bits ^ torch.iinfo(bits.dtype).max, bits).argsort(stable=True)
