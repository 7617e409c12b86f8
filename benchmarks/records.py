"""Benchmarks for records, as Markdown tables: python -m benchmarks.records DATA --peers PYTHON

Its parts are `methods` (those that need no attribute), `ablation` (FairInt with the attribute), `speed` (against
fairlearn; PYTHON has fairlearn, lightgbm and pandas) and `scale` (time against the number of simulated records).
"""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from app.core.tabular.interactions import METHODS, Parts
from app.core.tabular.model import Model
from app.core.tabular.scoring import Scorer
from app.core.tabular.simulation import simulate
from app.core.tabular.table import Categorical, Numeric, Records
from app.core.tabular.training import fair_train, fair_train_with_attribute, infer_groups, pretrain
from benchmarks.common import arguments, print_machine, print_table, run_peer
from benchmarks.records_data import SOURCES, People, read

PARTS = ("methods", "ablation", "speed", "scale")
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


def judge(model: Model, test: People) -> list[float]:
    served = Scorer(model).predict(test.records.table)
    return test.judge(served.probability, served.predicted)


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


def fit_peer(python: str, method: str, train: People, test: People) -> list[float]:
    """The seconds that the peer takes to fit, and its figures."""

    def matrix(records: Records) -> np.ndarray:
        return np.column_stack(
            [c.values if isinstance(c, Numeric) else c.codes for c in records.table.columns.values()]
        )

    found = run_peer(
        python,
        "fit_fairlearn.py",
        method,
        str(torch.get_num_threads()),
        features=np.vstack([matrix(train.records), matrix(test.records)]),
        categorical=np.flatnonzero([isinstance(c, Categorical) for c in train.records.table.columns.values()]),
        label=train.records.label.astype(int),
        attribute=train.attribute,
    )
    return [found["seconds"], *test.judge(np.array(found["chance"]), np.array(found["predicted"]))]


def run_pipeline(records: Records) -> list[tuple[float, Model]]:
    """The default base and fair models, each with the seconds until it was ready."""
    started = time.perf_counter()
    base = pretrain(records).model
    pretrained = time.perf_counter()
    fair = fair_train(base, records, infer_groups(base, records).groups).model
    return [(pretrained - started, base), (time.perf_counter() - started, fair)]


def speed(folder: Path, names: Sequence[str], python: str) -> None:
    for name in names:
        train, test = read(folder, name).split(FIRST_SPLIT)
        base, fair = ([seconds, *judge(model, test)] for seconds, model in run_pipeline(train.records))
        peer = fit_peer(python, "reduction", train, test)
        found = {
            "LightGBM, defaults": fit_peer(python, "lightgbm", train, test),
            "fairdiag, base": base,
            "ExponentiatedGradient over LightGBM, with the attribute": peer,
            "fairdiag, whole pipeline, no attribute": fair,
        }
        rows = [[row, f"{seconds:.1f}", *(f"{x:.3f}" for x in figures)] for row, (seconds, *figures) in found.items()]
        print(f"\n### {name}, threads: {torch.get_num_threads()}; the pipeline is {peer[0] / fair[0]:.1f}x as fast")
        print_table(("Method", "Seconds", *FIGURES), rows)


def scale(counts: Sequence[int]) -> None:
    rows = [[f"{n:,}", *(f"{seconds:.1f}" for seconds, _ in run_pipeline(simulate(n).records))] for n in counts]
    print("\n### Simulated records of six columns")
    print_table(("Records", "Seconds to the base", "Seconds in all"), rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=["adult", "law_school", "bank_marketing"])
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--records", nargs="+", type=int, default=[10_000, 100_000, 1_000_000], help="for `scale`")
    given = parser.parse_args()
    print_machine()
    if {"methods", "ablation"} & {*given.parts}:
        compare(given.data, given.sets, given.splits, given.parts)
    if "speed" in given.parts:
        speed(given.data, given.sets, given.peers)
    if "scale" in given.parts:
        scale(given.records)


if __name__ == "__main__":
    main()
