"""Which records are kept out of fitting, so that they can judge a version."""

import numpy as np
from numpy.typing import NDArray

from app.core.alpha import LEAST_HELD_OUT
from app.core.errors import UnsuitableDataError
from app.core.hashing import GOLDEN, mixed
from app.core.tabular.data.table import Records

LEAST_RECORDS = 100
LEAST_OF_A_LABEL = 10
MOST_HELD_OUT = 100_000


def held_out_share(records: int) -> float:
    """A fifth of a small table, a tenth of a larger one, and no more than about 100,000 records."""
    records = max(records, 1)
    return min(0.2, max(0.1, LEAST_HELD_OUT / records), MOST_HELD_OUT / records)


def draws(key: NDArray[np.int64], seed: int) -> NDArray[np.uint64]:
    """A uniform 64-bit number for each key: SplitMix64's output at that key, in a stream that the seed picks."""
    return mixed(key.astype(np.uint64) * np.uint64(GOLDEN) + np.uint64((seed + 1) * 0xD1B54A32D192ED03 % 2**64))


def is_held_out(records: Records, share: float, seed: int) -> NDArray[np.bool_]:
    return draws(records.key, seed) < np.uint64(share * 2**64)


def split(records: Records, share: float, seed: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The training rows and the held-out rows, each in a random order that depends on the keys and the seed alone.

    So a record stays on its side whatever else is added or erased, and the first rows of a side are a fair sample.
    """
    _require_enough(records)
    order = draws(records.key, seed).argsort(kind="stable")
    held_out = int(is_held_out(records, share, seed).sum())
    train, test = order[held_out:], order[:held_out]
    if not len(test) or records.label[train].all() or not records.label[train].any():
        raise UnsuitableDataError(
            "The records cannot be split into a held-out part and a training part with both labels. "
            "Add records with distinct ids, or choose another seed."
        )
    return train, test


def require_records(count: int) -> None:
    """Raises UnsuitableDataError where a table is too small to train on."""
    if count < LEAST_RECORDS:
        raise UnsuitableDataError(f"{count} records are too few to train on. Give at least {LEAST_RECORDS}.")


def _require_enough(records: Records) -> None:
    require_records(len(records))
    positives = int(records.label.sum())
    for name, count in (("positive", positives), ("negative", len(records) - positives)):
        if count < LEAST_OF_A_LABEL:
            raise UnsuitableDataError(
                f"The label is {name} in {count} of {len(records)} records. Give at least {LEAST_OF_A_LABEL} records "
                "of each class, and check which value counts as positive."
            )
