"""What the serving calls share. Answers are plain dictionaries: they are many, and built from trusted parts."""

from collections.abc import Iterable
from typing import Annotated, Any, NotRequired

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field
from typing_extensions import TypedDict

Fair = Annotated[float | None, Field(description="The fair model's output. Null on a base version.")]
FairUnavailable = Annotated[str, Field(description="Why a fair version has no fair figures for this learner.")]
Floats = NDArray[np.floating[Any]]


class Answer(TypedDict):
    model: str
    version: int


class Prediction(TypedDict):
    predicted: Annotated[bool, Field(description="The decision. A fair version says true as often as its base does.")]
    fair_probability: Fair
    probability: Annotated[float, Field(description="The calibrated chance.")]
    unknown: Annotated[list[str], Field(description="The fields whose value is new to the version, and got the prior.")]
    fair_unavailable: NotRequired[FairUnavailable]


class Predictions(Answer):
    predictions: list[Prediction]
    ignored_columns: NotRequired[Annotated[list[str], Field(description="Of records. They are neither used nor kept.")]]


def rounded(values: Floats) -> NDArray[np.float64]:
    """To six places, past which single precision is noise. Adding zero turns -0.0 into 0.0."""
    return values.astype(np.float64).round(6) + 0.0


def listed(values: Floats) -> Any:
    return rounded(values).tolist()


def column(values: NDArray[Any]) -> pa.Array:
    """For a table, with null for NaN."""
    return pa.array(rounded(values) if values.dtype.kind == "f" else values, from_pandas=True)


def twins(plain: Floats, fair: Floats | None) -> tuple[Any, Any]:
    """Calibrated figures and their fair twins, which are None where the version has none."""
    if fair is None:
        return listed(plain), np.full(plain.shape, None).tolist()
    absent = np.isnan(fair)
    return listed(plain), np.where(absent, np.array(None), rounded(fair)).tolist() if absent.any() else listed(fair)


def predictions(
    predicted: NDArray[np.bool_], plain: Floats, fair: Floats | None, unknown: Iterable[list[str]]
) -> list[Prediction]:
    return [
        {"predicted": decision, "fair_probability": fair_chance, "probability": chance, "unknown": new}
        for decision, chance, fair_chance, new in zip(predicted.tolist(), *twins(plain, fair), unknown, strict=True)
    ]
