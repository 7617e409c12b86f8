"""A method's curve of accuracy against gap, and the point on it where methods are compared.

That point is found from the AUC alone. No gap on a true attribute has any say in it.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from app.core.evaluation.comparison.judging import Point

REFINEMENTS = 2

Reach = Literal["at_budget", "within_budget", "over_budget"]


def trace(
    measure: Callable[[float], Point], values: Sequence[float], least_auc: float
) -> tuple[list[Point], list[Point]]:
    """The points at `values`, up to the first under `least_auc`, and the same with more points near that AUC."""
    ladder = []
    for value in values:
        ladder.append(measure(value) | {"value": value})
        if ladder[-1]["auc"] < least_auc:
            break
    points = list(ladder)
    for _ in range(REFINEMENTS):
        near, reach = at_auc(points, least_auc)
        if reach == "at_budget":
            points.append(measure(near["value"]) | {"value": near["value"]})
            points.sort(key=lambda point: (point["value"] - values[0]) * (values[-1] - values[0]))
    return ladder, points


def at_auc(points: Sequence[Point], auc: float) -> tuple[Point, Reach]:
    """Where the curve first falls to `auc`, by linear interpolation, or else its nearer end."""
    if points[0]["auc"] < auc:
        return points[0], "over_budget"
    for above, below in pairwise(points):
        if below["auc"] < auc:
            share = (above["auc"] - auc) / (above["auc"] - below["auc"])
            return {name: value + share * (below[name] - value) for name, value in above.items()}, "at_budget"
    return points[-1], "within_budget"


def averaged(points: Sequence[Point]) -> dict[str, Any]:
    """The mean over seeds as plain data, with the standard errors of the AUC and the gap."""
    found: dict[str, Any] = {"attributes": {}}
    for key in points[0]:
        values = np.array([point[key] for point in points if np.isfinite(point[key])])
        name, _, attribute = key.partition(":")
        place = found["attributes"].setdefault(attribute, {}) if attribute else found
        place[name] = float(values.mean()) if len(values) else None
        if key in ("auc", "gap"):
            found[f"{key}_standard_error"] = float(values.std(ddof=1) / len(values) ** 0.5) if len(values) > 1 else None
    return found
