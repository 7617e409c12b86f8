"""Accuracy and true gaps on public records, as Markdown tables: python -m benchmarks.records DATA

Its parts are `methods` (those that need no attribute) and `ablation` (FairInt with the attribute).
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from app.core.tabular.fairness.interactions import Parts
from app.core.tabular.fairness.registry import METHODS
from app.core.tabular.model import RecordModel
from app.core.tabular.pipeline import fair_train, fair_train_with_attribute, infer_groups, pretrain
from app.core.tabular.scoring import RecordScorer
from benchmarks.common import arguments, print_machine, print_table
from benchmarks.records_data import SOURCES, People, read

PARTS = ("methods", "ablation")
SETS = ("adult", "law_school", "bank_marketing")
FIRST_SPLIT = 101
FIGURES = ("AUC", "DP", "Equalized odds")
ABLATION = {
    "FairInt, no constraint": Parts(interaction_constraint=False, prediction_constraint=False),
    "FairInt, IFC alone": Parts(prediction_constraint=False),
    "FairInt, FC alone": Parts(interaction_constraint=False),
    "FairInt": Parts(),
}
# Tables 2 and 3 of Chang et al., "Towards Assumption-free Bias Mitigation": its vanilla MLP, then the ablation's rows.
PRINTED = {
    "adult": (
        "0.910, 0.186, 0.101",
        "0.889, 0.193, 0.135",
        "0.882, 0.166, 0.087",
        "0.877, 0.164, 0.064",
        "0.883, 0.159, 0.053",
    ),
    "law_school": (
        "0.892, 0.039, 0.019",
        "0.873, 0.045, 0.028",
        "0.875, 0.019, 0.006",
        "0.880, 0.014, 0.008",
        "0.883, 0.008, 0.004",
    ),
    "bank_marketing": (
        "0.922, 0.036, 0.055",
        "0.914, 0.044, 0.097",
        "0.918, 0.029, 0.025",
        "0.913, 0.021, 0.026",
        "0.914, 0.018, 0.025",
    ),
    "diabetes_130": (
        "0.611, 0.008, 0.009",
        "0.612, 0.010, 0.013",
        "0.593, 0.006, 0.006",
        "0.597, 0.006, 0.007",
        "0.606, 0.004, 0.003",
    ),
}


def judge(model: RecordModel, test: People) -> list[float]:
    served = RecordScorer(model).predict(test.records.table)
    deciding = served.probability if served.fair_probability is None else served.fair_probability
    return test.judge(deciding, served.predicted)


def compare(folder: Path, names: Sequence[str], splits: int, parts: Sequence[str]) -> None:
    for name in names:
        people, found = read(folder, name), dict[str, list[list[float]]]()
        for seed in range(FIRST_SPLIT, FIRST_SPLIT + splits):
            train, test = people.split(seed)
            base = pretrain(train.records)
            groups = infer_groups(base.model, train.records).groups
            trained = {}
            if "methods" in parts:
                for method in METHODS:
                    trained[f"`{method}`, no attribute"] = fair_train(base.model, train.records, groups, method=method)
            if "ablation" in parts:
                for row, kept in ABLATION.items():
                    trained[row] = fair_train_with_attribute(base.model, train.records, train.attribute, parts=kept)
            found.setdefault("Base", []).append([*judge(base.model, test), base.held_out.l_fair])
            for row, version in trained.items():
                found.setdefault(row, []).append([*judge(version.model, test), version.held_out.l_fair])
        printed, rows = dict(zip(("Base", *ABLATION), PRINTED[name], strict=True)), []
        for row, figures in found.items():
            mean, spread = np.mean(figures, 0), np.std(figures, 0)
            cells = [f"{mean[i]:.3f} ± {spread[i]:.3f}" for i in range(len(FIGURES))]
            rows.append([row, *cells, f"{mean[-1]:.4f}", printed.get(row, "")])
        print(f"\n### {name}, by {SOURCES[name].attribute}: mean and standard deviation over {splits} splits")
        print_table(("Method", *FIGURES, "L_fair", "The paper's three"), rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=SETS)
    parser.add_argument("--splits", type=int, default=5)
    given = parser.parse_args()
    print_machine()
    compare(given.data, given.sets, given.splits, given.parts)


if __name__ == "__main__":
    main()
