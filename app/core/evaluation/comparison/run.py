"""A whole comparison, as plain data."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from app.core.errors import UnsuitableDataError
from app.core.evaluation.audit.auditor import LEAST_GROUP, Document
from app.core.evaluation.audit.inputs import UNKNOWN, Attribute
from app.core.evaluation.comparison.bench import B, Informed, Method
from app.core.evaluation.comparison.curves import Reach, at_auc, averaged, trace
from app.core.evaluation.comparison.judging import Judge, Point, agreement
from app.core.progress import Progress, ignore


def compare(
    make_bench: Callable[[int], B],
    attributes: Sequence[Attribute],
    methods: Sequence[Method[B] | Informed[B]],
    sweeps: Sequence[Method[B] | Informed[B]],
    *,
    seeds: Sequence[int],
    reference: str,
    progress: Progress = ignore,
) -> Document:
    """Each method is also set against the curve of the one named `reference`, at its own AUC."""
    curves, swept = (_runs_of(listed, attributes) for listed in (methods, sweeps))
    agreements, backbones, steps = defaultdict(list), [], len(curves) + len(swept) + 1
    unjudged = {attribute.name: list[Document]() for attribute in attributes}
    for round_, seed in enumerate(seeds):
        progress(round_ / len(seeds))
        bench = make_bench(seed)
        judge = Judge(bench, attributes)
        backbones.append(bench.backbone)
        for attribute in attributes:
            unjudged[attribute.name] += judge.not_judged(attribute)
        for done, runs in enumerate([*curves, *swept], start=1):
            progress((round_ + done / steps) / len(seeds))
            runs.add(bench, judge, (1 - bench.budget) * judge.base["auc"] if done <= len(curves) else 0)
        for row in agreement(bench, attributes):
            agreements[row["pseudo_groups"], row["attribute"]].append(row)
    standard = next((runs for runs in curves if runs.method.name == reference), None)
    return {
        "seeds": list(seeds),
        "max_relative_auc_loss": bench.budget,
        "backbones": backbones,
        "reference": reference,
        "people": bench.people,
        "least_group": LEAST_GROUP,
        "attributes": {attribute.name: _coverage(attribute, unjudged[attribute.name]) for attribute in attributes},
        "methods": [runs.summary(standard) for runs in curves],
        "sweeps": [runs.described() for runs in swept],
        "pseudo_groups": [
            rows[0]
            | {name: float(np.mean([row[name] for row in rows])) for name in ("accuracy", "chance", "association")}
            for rows in agreements.values()
        ],
    }


def _coverage(attribute: Attribute, unjudged: Sequence[Document]) -> Document:
    """From every split's. People are counted in the whole of the data, where a group that a split lacks is small."""
    known = attribute.codes[attribute.codes != UNKNOWN]
    sizes = dict(zip(attribute.levels, np.bincount(known, minlength=len(attribute.levels)).tolist(), strict=True))
    splits = Counter(
        (one["group"], "too_small" if sizes[one["group"]] and not one["people"] else one["reason"]) for one in unjudged
    )
    return {
        "without_value": len(attribute.codes) - len(known),
        "not_judged": [
            {"group": group, "people": sizes[group], "reason": reason, "splits": count}
            for (group, reason), count in splits.items()
        ],
    }


class _MethodRuns:
    """One method's results, with an entry for each seed."""

    def __init__(self, method: Method[Any]) -> None:
        self.method = method
        self.error: str | None = None
        self.ladders, self.curves, self.chosen = list[list[Point]](), list[list[Point]](), list[tuple[Point, Reach]]()

    def add(self, bench: B, judge: Judge, least_auc: float) -> None:
        train = partial(self.method.train, bench)
        try:
            ladder, curve = trace(lambda value: judge(train(value)), self.method.values, least_auc)
        except UnsuitableDataError as error:  # such as an attribute with too few of a level. The others can still run.
            self.error = str(error)
            return
        self.ladders.append(ladder)
        self.curves.append(curve)
        self.chosen.append(at_auc(curve, least_auc))

    def described(self) -> Document:
        """The curve has the values that every seed reached."""
        about = {name: getattr(self.method, name) for name in ("name", "title", "setting", "attribute")}
        curve = [] if self.error else [averaged(points) for points in zip(*self.ladders, strict=False)]
        return about | {"error": self.error, "curve": curve}

    def summary(self, standard: "_MethodRuns | None") -> Document:
        if self.error:
            return self.described()
        points = [point for point, _ in self.chosen]
        if standard and not standard.error:
            rivals = (at_auc(curve, point["auc"])[0] for curve, point in zip(standard.curves, points, strict=True))
            points = [point | {"reference_gap": rival["gap"]} for point, rival in zip(points, rivals, strict=True)]
        by_seed = [
            {name: point.get(name) for name in ("auc", "gap", "reference_gap")} | {"reach": reach}
            for point, (_, reach) in zip(points, self.chosen, strict=True)
        ]
        return self.described() | averaged(points) | {"by_seed": by_seed}


def _runs_of(methods: Sequence[Method[B] | Informed[B]], attributes: Sequence[Attribute]) -> list[_MethodRuns]:
    each = (map(method.on, attributes) if isinstance(method, Informed) else [method] for method in methods)
    return [_MethodRuns(one) for variants in each for one in variants]
