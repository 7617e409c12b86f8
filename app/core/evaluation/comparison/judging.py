"""A method's figures on one bench's test rows."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from app.core.errors import UnsuitableDataError
from app.core.evaluation.audit import gaps
from app.core.evaluation.audit.auditor import Auditor, Document, accuracy_of, not_judged
from app.core.evaluation.audit.inputs import UNKNOWN, Attribute, Floats, Indexes, Judged, Mask
from app.core.evaluation.comparison.bench import Bench

PAIRS = 200_000

Point = dict[str, float]
"""Figures by name, with NaN for an undefined one. An attribute's are named `metric:attribute`."""


class Judge:
    """Every method says yes as often as the base model does, since one that never does has no gaps."""

    def __init__(self, bench: Bench, attributes: Sequence[Attribute]) -> None:
        self.bench, self.attributes, random = bench, attributes, np.random.default_rng(bench.seed)
        chance = _chance(bench.base)
        self.rate, standing = float(np.mean(chance[: len(bench.test_label)] >= 0.5)), bench.standing(chance)
        first, second = random.integers(len(standing), size=(2, PAIRS))
        ahead = standing[first] > standing[second] + 1e-6
        self.pairs = first[ahead], second[ahead]
        self.shifted = [challenging(one.codes[bench.test_person], bench.test_label, random) for one in attributes]
        self.base = self(bench.base)
        if np.isnan(self.base["gap"]):
            raise UnsuitableDataError(
                "No attribute has two groups that are large enough to judge in the fifth of the data that is held out. "
                "Give attributes for more people, or use fewer bands."
            )

    def not_judged(self, attribute: Attribute) -> list[Document]:
        """The same for every method, since it depends on the truth alone."""
        bench = self.bench
        auditor = Auditor(Judged(bench.test_person, bench.test_label, bench.test_label), bench.people, resamples=0)
        return not_judged(attribute, *auditor.rates(attribute))

    def __call__(self, logits: Tensor) -> Point:
        bench, everything = self.bench, _chance(logits)
        chance, standing = everything[: len(bench.test_label)], bench.standing(everything)
        predicted = chance > np.quantile(chance, 1 - self.rate, method="lower")
        judged = Judged(bench.test_person, bench.test_label, predicted, chance)
        point, shifted = _accuracy(judged), []
        point["reordered"] = _mean(standing[self.pairs[0]] < standing[self.pairs[1]])
        auditor = Auditor(judged, bench.people, resamples=0)
        for attribute, kept in zip(self.attributes, self.shifted, strict=True):
            point |= {f"{name}:{attribute.name}": value for name, value in _gaps(auditor, attribute).items()}
            if kept.any():
                found = _gaps(Auditor(sample := judged.take(kept), bench.people, resamples=0), attribute)
                shifted.append(
                    _accuracy(sample) | {"gap": (found["eo"] + found["neo"]) / 2, "f_cd": abs(found["f_cd"])}
                )
        point["gap"] = _mean([point[f"{name}:{one.name}"] for name in ("eo", "neo") for one in self.attributes])
        names = "auc", "accuracy", "gap", "f_cd"
        return point | {f"challenging_{name}": _mean([one[name] for one in shifted]) for name in names}


def challenging(codes: Indexes, label: Mask, random: np.random.Generator) -> Mask:
    """FairWISA's challenging test (appendix C.3): a sample of the rows in which all groups are right equally often."""
    known, groups = codes != UNKNOWN, codes.max(initial=0) + 1
    cell = np.where(known, codes, 0) * 2 + label
    counts = np.bincount(cell[known], minlength=2 * groups).reshape(groups, 2)
    surplus = counts / np.maximum(counts.sum(0), 1)
    keep = surplus.min(1, keepdims=True) / np.where(surplus > 0, surplus, 1)
    return np.asarray(known & (random.random(len(label)) < keep.ravel()[cell]))


def agreement(bench: Bench, attributes: Sequence[Attribute]) -> list[Document]:
    """FairWISA's appendix C.4.1: how often a pseudo-group is the true group, under the best naming of the groups."""
    rows, crossed = [], [*attributes, *([_mixture(bench, attributes)] if len(attributes) > 1 else [])]
    for pseudo in bench.pseudo_groups():
        for attribute in crossed:
            if (known := attribute.codes != UNKNOWN).any():
                table = np.zeros((len(pseudo.levels), len(attribute.levels)))
                np.add.at(table, (pseudo.codes[known], attribute.codes[known]), 1 / known.sum())
                unrelated = np.outer(table.sum(1), table.sum(0))
                found, luck = (float(one[linear_sum_assignment(-one)].sum()) for one in (table, unrelated))
                # Accuracy says little where groups differ in size. With two pseudo-groups, this is Cramer's V.
                association = float(np.sqrt((np.square(table - unrelated) / np.maximum(unrelated, 1e-12)).sum()))
                figures = {"accuracy": found, "chance": luck, "association": association}
                rows.append({"pseudo_groups": pseudo.name, "attribute": attribute.name} | figures)
    return rows


def _mixture(bench: Bench, attributes: Sequence[Attribute]) -> Attribute:
    """Those who are in the group that is most often right under every attribute, and those always in the least."""
    ends = np.ones((2, bench.people), bool)
    for attribute in attributes:
        codes, size = attribute.codes[bench.test_person] + 1, len(attribute.levels) + 1
        counts = np.bincount(codes, minlength=size)[1:]
        share = np.bincount(codes, bench.test_label, size)[1:] / np.maximum(counts, 1)
        ends &= attribute.codes == [[np.where(counts > 0, share, 2).argmin()], [share.argmax()]]
    return Attribute("mixture of all", ["behind", "ahead"], np.select(list(ends), [0, 1], UNKNOWN))


def _chance(logits: Tensor) -> Floats:
    return logits.detach().double().sigmoid().cpu().numpy()


def _accuracy(judged: Judged) -> Point:
    found = accuracy_of(judged)
    return _point({name: found[name] for name in ("auc", "accuracy")})


def _gaps(auditor: Auditor, attribute: Attribute) -> Point:
    rates = auditor.rates(attribute)[2]
    return _point({name: gaps.gap(rates, name).value for name in gaps.METRICS})


def _point(values: dict[str, float | None]) -> Point:
    return {name: np.nan if value is None else value for name, value in values.items()}


def _mean(values: Sequence[float] | Mask) -> float:
    """Of those that are defined."""
    array = np.asarray(values, float)
    return float(np.nanmean(array)) if np.isfinite(array).any() else np.nan
