"""A whole audit, as plain data."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from app.core.evaluation.accuracy import auc, calibration, calibration_error
from app.core.evaluation.audit import gaps
from app.core.evaluation.audit.exercises import Matched
from app.core.evaluation.audit.gaps import METRICS
from app.core.evaluation.audit.inputs import UNKNOWN, Attribute, Judged, members
from app.core.evaluation.audit.rates import FALSE_POSITIVE, TRUE_POSITIVE, Rates, tally
from app.core.progress import Progress, ignore

LEAST_GROUP = 30
RESAMPLES = 1000
GROUP_RATES = {"true_positive_rate": TRUE_POSITIVE, "false_positive_rate": FALSE_POSITIVE}
LACKING = {TRUE_POSITIVE: "too_few_positives", FALSE_POSITIVE: "too_few_negatives"}

Document = dict[str, Any]


class Auditor:
    """`base`, if given, holds other predictions for the same rows. With no resamples there are no intervals."""

    def __init__(
        self,
        judged: Judged,
        people: int,
        base: Judged | None = None,
        *,
        least_group: int = LEAST_GROUP,
        resamples: int = RESAMPLES,
        seed: int = 0,
    ) -> None:
        self.judged, self.base, self.least_group, self.resamples, self.seed = judged, base, least_group, resamples, seed
        self.counts = np.stack([tally(one, people) for one in (judged, base) if one], axis=1)
        self.present = self.counts[:, 0].any(1)

    def rates(self, attribute: Attribute) -> tuple[list[int], list[int], Rates | None]:
        """The number of people at each level, the levels that are large enough to judge, and those levels' rates."""
        groups = members(np.where(self.present, attribute.codes, UNKNOWN), len(attribute.levels))
        large = [level for level, people in enumerate(groups) if len(people) >= self.least_group]
        # A generator for each attribute, so that its figures do not depend on which others are audited.
        tallies, random = [self.counts[groups[level]] for level in large], np.random.default_rng(self.seed)
        return list(map(len, groups)), large, Rates.of(tallies, self.resamples, random) if large else None

    def audit(
        self, attributes: Sequence[Attribute], exercise_ids: Sequence[str] = (), progress: Progress = ignore
    ) -> Document:
        """Exercises are tested where they have ids."""
        found: Document = accuracy_of(self.judged) | {"people": int(self.present.sum()), "attributes": {}}
        found |= {"resamples": self.resamples, "least_group": self.least_group}
        if self.base:
            found |= {"base": accuracy_of(self.base), "auc_change": asdict(gaps.auc_change(self.judged, self.base))}
        matched = Matched(self.judged) if exercise_ids else None
        for done, attribute in enumerate(attributes):
            progress(done / len(attributes))
            sizes, large, rates = self.rates(attribute)
            entry = self._gaps(rates) | {"people": sum(sizes), "groups": self._groups(attribute, sizes, large, rates)}
            entry["without_value"] = found["people"] - sum(sizes)
            entry["not_judged"] = not_judged(attribute, sizes, large, rates)
            if matched and len(large) > 1:
                by_size = sorted(large, key=lambda level: -sizes[level])
                entry["exercises"] = _exercises(matched, attribute, by_size, exercise_ids)
            found["attributes"][attribute.name] = entry
        return found

    def _gaps(self, rates: Rates | None) -> Document:
        found: Document = {name: asdict(gaps.gap(rates, name)) for name in METRICS}
        if self.base:
            found["base"] = {name: asdict(gaps.gap(rates, name, 1)) for name in METRICS}
            found["change"] = {name: asdict(gaps.change(rates, name)) for name in METRICS}
        return found

    def _groups(self, attribute: Attribute, sizes: list[int], large: list[int], rates: Rates | None) -> list[Document]:
        """A small group gets no figure, which could also give away one person's answers."""
        rows = members(attribute.codes[self.judged.person], len(sizes))
        groups = [
            {"name": n, "people": size, "too_small": True} for n, size in zip(attribute.levels, sizes, strict=True)
        ]
        for place, level in enumerate(large):
            assert rates is not None
            groups[level] |= accuracy_of(self.judged.take(rows[level])) | {"too_small": False}
            for name, rate in GROUP_RATES.items():
                groups[level][name] = None if np.isnan(value := rates.value[0, place, rate]) else float(value)
        return [group for group in groups if group["people"]]


def accuracy_of(judged: Judged) -> Document:
    """The figures that need a probability are None without one."""
    label, chance = judged.label, judged.chance
    bands = [] if chance is None else calibration(chance, label)
    return {
        "predictions": len(label),
        "accuracy": float(np.mean(judged.predicted == label)),
        "share_right": float(label.mean()),
        "positive_rate": float(judged.predicted.mean()),
        "auc": None if chance is None else auc(chance, label),
        "mean_probability": None if chance is None else float(chance.mean()),
        "calibration_error": calibration_error(bands) if bands else None,
        "calibration": list(map(asdict, bands)),
    }


def not_judged(attribute: Attribute, sizes: list[int], large: list[int], rates: Rates | None) -> list[Document]:
    """The groups that some gap leaves out, the largest first, from what `Auditor.rates` gives.

    A group with too few positives is in no EO, one with too few negatives in no NEO, and the others in no gap.
    """
    reasons = [
        (level, "too_small" if size else "no_predictions") for level, size in enumerate(sizes) if level not in large
    ]
    if rates:
        for rate, reason in LACKING.items():
            reasons += [(large[place], reason) for place in np.flatnonzero(np.isnan(rates.value[0, :, rate]))]
    reasons.sort(key=lambda pair: -sizes[pair[0]])
    return [{"group": attribute.levels[level], "people": sizes[level], "reason": reason} for level, reason in reasons]


def _exercises(matched: Matched, attribute: Attribute, groups: list[int], exercise_ids: Sequence[str]) -> Document:
    tests, flags = matched.flags(attribute.codes, len(attribute.levels), groups)
    flagged = []
    for flag in map(asdict, flags):
        names = {name: attribute.levels[flag[name]] for name in ("group", "reference")}
        flagged.append({"exercise_id": exercise_ids[flag.pop("exercise")], **flag, **names})
    return {"tests": tests, "flagged": flagged}


def gate(found: Document, limit: float, end: str) -> Document:
    """Whether the `end` of every EO and NEO (`value`, `low` or `high`) is within `limit`, and who is in neither.

    An undefined gap is not within it.
    """
    attributes = found["attributes"].items()
    failures = [
        {"attribute": name, "metric": metric, "gap": entry[metric][end]}
        for name, entry in attributes
        for metric in ("eo", "neo")
        if entry[metric][end] is None or entry[metric][end] > limit
    ]
    return {
        "max_gap": limit,
        "on": end,
        "passed": not failures,
        "failures": failures,
        "not_judged": [{"attribute": name, **group} for name, entry in attributes for group in entry["not_judged"]],
        "without_value": {name: entry["without_value"] for name, entry in attributes if entry["without_value"]},
    }
