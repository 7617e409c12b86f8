"""The few operations that NumPy and torch do not share, so that one equation can serve both.

Training is in torch, on any device. Diagnoses come a few at a time, and on arrays that small torch spends several times
as long dispatching as computing, so they are in NumPy.
"""

from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.floating[Any]]
Indexes = NDArray[np.int64]
Array = TypeVar("Array", Tensor, Floats)


def like(tensor: Tensor, other: Array) -> Array:
    """`tensor` as an array of the same kind as `other`, with no copy."""
    return tensor.numpy() if isinstance(other, np.ndarray) else tensor


def concatenate(parts: list[Array]) -> Array:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else torch.cat(parts)


def sigmoid(values: Array) -> Array:
    """By `tanh` in NumPy, which takes a fraction of the time of SciPy's `expit`."""
    return np.tanh(values / 2) / 2 + 0.5 if isinstance(values, np.ndarray) else values.sigmoid()


def rsqrt(values: Array) -> Array:
    return 1 / np.sqrt(values) if isinstance(values, np.ndarray) else values.rsqrt()


def softmax(values: Array) -> Array:
    """Of each row. In NumPy it overwrites `values`, and gives double precision."""
    if not isinstance(values, np.ndarray):
        return values.softmax(1)
    values -= values.max(1, keepdims=True)
    # The floor keeps clear of subnormal numbers, which are slow to multiply.
    mass: Floats = np.exp(np.maximum(values, -50, out=values), out=values).astype(float)
    mass /= mass.sum(1, keepdims=True)
    return mass


def clamp(values: Array, least: float, most: float | None = None) -> Array:
    """`clip`, whose checks in NumPy take longer than a learner's numbers do."""
    if not isinstance(values, np.ndarray):
        return values.clamp(least, most)
    return np.maximum(values if most is None else np.minimum(values, most), least)


def dots(left: Array, right: Array) -> Array:
    """Dot products over the last axis, which is too short for BLAS or a sum to pay."""
    if left.shape[-1] == 1:
        return (left * right)[..., 0]
    if isinstance(left, np.ndarray):
        products: Floats = np.einsum("...k,...k->...", left, right)
        return products
    return (left * right) @ left.new_ones(left.shape[-1])


def at(values: Array, index: Any) -> Array:
    """`take`: the entries of the flattened `values` at `index`, in its shape. Torch's own takes twice as long."""
    if isinstance(values, np.ndarray):
        taken: Floats = values.take(index)
        return taken
    return values.contiguous().view(-1).index_select(0, index.flatten()).view(index.shape)


def inverse(matrices: Array) -> Array:
    """Of each of (n, d, d)."""
    if matrices.shape[-1] == 1:
        return 1 / matrices
    if isinstance(matrices, np.ndarray):
        return np.linalg.inv(matrices)
    inverted: Tensor = torch.linalg.inv_ex(matrices).inverse
    return inverted
