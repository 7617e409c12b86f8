"""The public tables that the benchmarks for records run on, and the figures that they report."""

import csv
import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.core.evaluation.accuracy import auc
from app.core.tabular.data.table import Categorical, Column, FeatureTable, Numeric, Records


@dataclass(frozen=True)
class Source:
    """How to read one set. Neither `attribute` nor the `withheld` columns are features."""

    label: str
    positive: str
    attribute: str
    withheld: tuple[str, ...] = ()


SOURCES = {
    "adult": Source("income", ">50K", "sex", ("race", "fnlwgt")),
    "law_school": Source("pass_bar", "1.0", "race", ("male",)),
    "bank_marketing": Source("y", "yes", "marital"),
    "diabetes_130": Source("readmitted", "<30", "gender", ("race", "encounter_id", "patient_nbr")),
}


@dataclass(frozen=True)
class People:
    """Records, with their attribute: 0 and 1 for its two commonest values, and -1 for the rest."""

    records: Records
    attribute: NDArray[np.int64]

    def split(self, seed: int) -> tuple["People", "People"]:
        """Four fifths to train on, and a fifth to test on."""
        tested = np.random.default_rng(seed).random(len(self.records)) < 0.2
        train, test = (People(self.records.take(rows), self.attribute[rows]) for rows in (~tested, tested))
        return train, test

    def judge(self, chance: NDArray[np.float64], predicted: NDArray[np.bool_]) -> list[float]:
        """AUC, and FairInt's Eq. 12 and 13."""
        label = self.records.label

        def gap(among: NDArray[np.bool_]) -> float:
            first, second = (predicted[among & (self.attribute == side)].mean() for side in (0, 1))
            return float(abs(first - second))

        area = auc(chance, label)
        return [np.nan if area is None else area, gap(np.ones_like(label)), gap(label) + gap(~label)]


def read(folder: Path, name: str) -> People:
    source = SOURCES[name]
    with gzip.open(folder / name / "records.csv.gz", "rt", newline="") as file:
        header, *rows = csv.reader(file)
    texts = dict(zip(header, zip(*rows, strict=True), strict=True))
    label, attribute = np.array(texts.pop(source.label)) == source.positive, np.array(texts.pop(source.attribute))
    levels, counts = np.unique(attribute, return_counts=True)
    sides = np.select([attribute == level for level in levels[np.argsort(-counts)[:2]]], [0, 1], -1)
    table = FeatureTable({column: _typed(values) for column, values in texts.items() if column not in source.withheld})
    return People(Records(table, label, np.arange(len(label))), sides)


def _typed(texts: Sequence[str]) -> Column:
    try:
        return Numeric(np.array(texts, np.float64))
    except ValueError:
        return Categorical.of([None if text == "?" else text for text in texts])
