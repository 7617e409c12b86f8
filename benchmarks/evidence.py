"""Every table of docs/evidence.md."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from app.cli.local.kinds.registry import LOCAL_KINDS
from app.core.alpha import DEFAULT_BUDGET
from app.core.devices import CPU
from app.core.evaluation.baselines import fairint, fairwisa
from app.core.evaluation.baselines.registry import BASE, F_ATTR, RECORDS, RESPONSES
from app.core.evaluation.comparison.responses import ResponseBench
from app.core.evaluation.comparison.run import compare
from benchmarks import audit
from benchmarks.common import arguments, print_machine, print_table

Document = dict[str, Any]

# Each set's attributes and number of splits. One split of the first holds more test responses than all the others'.
LOGS = {
    "pisa2009_12c": ("gender,home_language,escs", 1),
    "pisa2012_tur": ("gender,home_language,escs", 2),
    "timss2011_aut": ("gender,books_group", 3),
    "timss2019_tur_g8": ("gender,home_language,books_group", 3),
}
TABLES = {
    "adult": (
        {"label": "income", "positive": ">50K", "exclude": "race,fnlwgt", "keep": "age,marital-status,native-country"},
        "sex",
    ),
    "law_school": ({"label": "pass_bar", "positive": "1", "exclude": "male"}, "race"),
}
SWEPT = "timss2011_aut", "law_school"


def without_priors(bench: ResponseBench, alpha: float) -> Tensor:
    return fairwisa.published(bench, alpha, prior_weight=0)


VARIANTS = [
    replace(fairwisa.DEFAULT, name="fairwisa, k 8", train=partial(fairwisa.default, k=8)),
    replace(fairwisa.PUBLISHED, name="published, no priors", train=without_priors),
    replace(fairwisa.PUBLISHED, name="published, exact groups", train=partial(fairwisa.published, solver="exact")),
    replace(
        fairwisa.PUBLISHED, name="published, exact groups, k 8", train=partial(fairwisa.published, solver="exact", k=8)
    ),
]


def run_log(data: Path, name: str) -> Document:
    (attributes, seeds), folder = LOGS[name], data / name
    given = {"attribute": [attributes], "bands": 2}
    log = LOCAL_KINDS["responses"].read_for_comparison(
        folder / "responses.csv.gz", folder / "attributes.csv.gz", given, DEFAULT_BUDGET, CPU
    )
    informed = F_ATTR.on(log.joined.attributes[-1])
    methods = [*(one for one in RESPONSES.methods if one is not F_ATTR), informed, *VARIANTS]
    run = partial(compare, log.bench, log.joined.attributes, reference=RESPONSES.default)
    swept = run([BASE], RESPONSES.sweeps, seeds=[0])["sweeps"] if name in SWEPT else []
    return run(methods, [], seeds=range(seeds)) | {"sweeps": swept}


def run_table(data: Path, name: str) -> Document:
    (given, attribute), path = TABLES[name], data / name / "records.csv.gz"
    table = LOCAL_KINDS["records"].read_for_comparison(
        path, path, given | {"attribute": [attribute]}, DEFAULT_BUDGET, CPU
    )
    run = partial(compare, table.bench, table.joined.attributes, reference=RECORDS.default)
    swept = (
        run([BASE], [one for one in RECORDS.sweeps if one.name == "weights"], seeds=[0])["sweeps"]
        if name in SWEPT
        else []
    )
    fewer = replace(fairint.PENALTY, name="penalty, k 8", train=partial(fairint.default, method="penalty", k=8))
    return run([*RECORDS.methods, fewer], [], seeds=range(2)) | {"sweeps": swept}


def by_name(found: dict[str, Document]) -> dict[str, list[Document]]:
    """Each method's results, with one for each data set."""
    return {row[0]["name"]: list(row) for row in zip(*(one["methods"] for one in found.values()), strict=True)}


def mean(results: Sequence[Document], key: str) -> float:
    return float(np.mean([one[key] for one in results]))


def print_logs(found: dict[str, Document]) -> None:
    methods = by_name(found)
    rows = [
        [
            name,
            *(f"{one['gap']:.4f}" for one in results),
            *(f"{mean(results, key):.4f}" for key in ("gap", "auc", "reference_gap")),
            f"{mean(results, 'reference_gap') / mean(results, 'gap'):.2f}",
            f"{np.mean([one['reference_gap'] / one['gap'] for one in results]):.2f}",
            f"{mean(results, 'reordered'):.1%}",
        ]
        for name, results in methods.items()
    ]
    ratios = ["`fairwisa` at that AUC", "Ratio of means", "Mean of ratios"]
    print_table(["Method", *found, "Mean gap", "Mean AUC", *ratios, "Pairs reordered"], rows)
    keys = [f"challenging_{key}" for key in ("auc", "accuracy", "gap", "f_cd")]
    rows = []
    for name, results in methods.items():
        f_cd = np.mean([abs(entry["f_cd"]) for one in results for entry in one["attributes"].values()])
        rows.append([name, f"{f_cd:.4f}", *(f"{mean(results, key):.4f}" for key in keys)])
    print_table(["Method", "Size of F_CD", "Challenging: AUC", "Accuracy", "Gap", "Size of F_CD"], rows)
    rows = [
        [
            name,
            solver,
            ", ".join(
                f"{r['attribute']} {r['accuracy']:.0%} ({r['chance']:.0%})"
                for r in one["pseudo_groups"]
                if solver in r["pseudo_groups"]
            ),
        ]
        for name, one in found.items()
        for solver in ("exact", "gumbel")
    ]
    print_table(["Data", "Solver", "Pseudo-group matches the real one (if unrelated)"], rows)


def print_tables(found: dict[str, Document]) -> None:
    columns = {"auc": "AUC", "gap": "gap", "reference_gap": "`fairint` at that AUC"}
    rows = [
        [
            name + " *" * bool(results[0]["attribute"]),
            *(f"{one[key]:.4f}" for one in results for key in columns),
            f"{mean(results, 'reordered'):.1%}",
        ]
        for name, results in by_name(found).items()
    ]
    print_table(
        ["Method", *(f"{name}: {title}" for name in found for title in columns.values()), "Pairs reordered"], rows
    )


def print_sweeps(found: dict[str, Document]) -> None:
    rows = [
        [
            name,
            sweep["title"],
            sweep["setting"],
            "; ".join(f"{p['value']:g}: {p['auc']:.3f}, {p['gap']:.3f}" for p in sweep["curve"]),
        ]
        for name, one in found.items()
        for sweep in one["sweeps"]
    ]
    print_table(["Data", "Method", "Setting", "Value: AUC, gap"], rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["logs", "records", "audit"], help="one part")
    parser.add_argument("--json", type=Path, help="also write every figure here")
    options, found, started = parser.parse_args(), dict[str, Document](), time.process_time()
    print_machine()
    if options.only in (None, "logs"):
        print_logs(found := {name: run_log(options.data, name) for name in LOGS})
    if options.only in (None, "records"):
        print_tables(tables := {name: run_table(options.data, name) for name in TABLES})
        found |= tables
    if found:
        print_sweeps(found)
    if options.json:
        options.json.write_text(json.dumps(found))
    if options.only in (None, "audit"):
        audit.main()
    print(f"\n{time.process_time() - started:.0f} s of CPU time")


if __name__ == "__main__":
    main()
