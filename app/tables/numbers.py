"""Numbers as people write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?$"


def as_numbers(texts: pa.Array) -> NDArray[np.float64]:
    """Each text's value, with a point or a comma for decimals. NaN where it is not a finite number."""
    plain = pc.replace_substring(pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, "nan"), ",", ".")
    values: NDArray[np.float64] = pc.utf8_ltrim(plain, "+").cast(pa.float64()).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)
