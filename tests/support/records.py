"""Simulated records as rows of text, and an independent model of them."""

import math

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from app.core.tabular.data.table import Numeric
from tests.support.service import as_csv
from tests.support.simulated_records import simulate


def students(count, seed=0):
    """Dictionaries with an id, the features, the hidden group as `Sex`, and the label `outcome`."""
    truth = simulate(count, seed=seed)
    columns = {"student": [f"student-{seed}-{n}" for n in range(count)]}
    for name, column in truth.records.table.columns.items():
        if isinstance(column, Numeric):
            columns[name] = [None if math.isnan(value) else value for value in column.values.tolist()]
        else:
            columns[name] = [column.levels[code] for code in column.codes]
    columns["Sex"] = ["never-store-a" if hidden else "never-store-b" for hidden in truth.hidden]
    columns["outcome"] = ["pass" if label else "fail" for label in truth.records.label]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def table(rows):
    return as_csv((["" if value is None else value for value in row.values()] for row in rows), ",".join(rows[0]))


def boosted_auc(past, future):
    """The AUC on `future` of scikit-learn's boosted trees, fitted to `past`."""
    train, test = (
        np.column_stack([c.values if isinstance(c, Numeric) else c.codes for c in records.table.columns.values()])
        for records in (past, future)
    )
    trees = HistGradientBoostingClassifier(random_state=0).fit(train, past.label)
    return roc_auc_score(future.label, trees.predict_proba(test)[:, 1])
