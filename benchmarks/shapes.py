"""Made-up tables of any number of rows, and the files that hold them."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

Shape = Callable[[int], pa.Table]


def named(prefix: str, numbers: NDArray[np.integer]) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def log(rows: int, exercises: int = 200, prefix: str = "") -> pa.Table:
    """Forty answers for each learner, who follow a 1PL."""
    random, learner = np.random.default_rng(0), np.arange(rows) // 40
    exercise = random.integers(exercises, size=rows)
    lead = random.normal(size=learner[-1] + 1)[learner] - random.normal(size=exercises)[exercise]
    return pa.table(
        {
            "learner_id": named(f"{prefix}u", learner),
            "exercise_id": named(f"{prefix}e", exercise),
            "correct": (lead > random.logistic(size=rows)).astype(np.int8),
        }
    )


def scattered_log(rows: int) -> pa.Table:
    """50,000 exercises, ids of about 50 characters, and rows in no order."""
    table = log(rows, 50_000, "https://school.example/resources/2024/autumn/")
    return table.take(np.random.default_rng(1).permutation(rows))


def timed_log(rows: int, form: str | None = None) -> pa.Table:
    """Every row has a moment of its own: ISO 8601, or else as `form` spells it."""
    moments = pa.array(1_700_000_000 + np.arange(rows) * 7, pa.timestamp("s"))
    return log(rows).append_column("timestamp", pc.strftime(moments, form) if form else moments)


def tagged_log(rows: int) -> pa.Table:
    """As ASSISTments has it, with an order and a concept on each row."""
    table = log(rows, 20_000).append_column("order_id", pa.array(np.arange(rows)))
    return table.append_column("skill_id", pc.utf8_slice_codeunits(table["exercise_id"], -2))


def wide(rows: int) -> pa.Table:
    marks = np.random.default_rng(0).integers(2, size=(100, rows), dtype=np.int8)
    return pa.table({"learner_id": named("u", np.arange(rows)), **{f"q{at}": one for at, one in enumerate(marks)}})


def records(rows: int) -> pa.Table:
    """Ids, four measurements that seldom repeat, four counts, and four categories of 5 to 5,000 values."""
    random = np.random.default_rng(0)
    measured = random.normal(size=(4, rows)).round(6)
    return pa.table(
        {
            "id": named("r", np.arange(rows)),
            **{f"measure_{at}": values for at, values in enumerate(measured)},
            **{f"count_{at}": random.poisson(20, rows) for at in range(4)},
            **{f"kind_{at}": named("kind ", random.integers(5 * 10**at, size=rows)) for at in range(4)},
            "label": (measured[0] + measured[1] * measured[2] > random.logistic(size=rows)).astype(np.int8),
        }
    )


def q_pairs(rows: int) -> pa.Table:
    concept = np.random.default_rng(0).integers(1000, size=rows)
    return pa.table({"exercise_id": named("e", np.arange(rows) // 2), "concept_id": named("c", concept)})


def q_lists(rows: int) -> pa.Table:
    lists = np.random.default_rng(0).integers(1000, size=(rows, 2)).tolist()
    return pa.table({"exercise_id": named("e", np.arange(rows)), "concept_id": list(map(str, lists))})


def q_grid(rows: int) -> pa.Table:
    marks = (np.random.default_rng(0).random((100, rows)) < 0.03).astype(np.int8)
    return pa.table({"exercise_id": named("e", np.arange(rows)), **{f"c{at}": one for at, one in enumerate(marks)}})


def attributes(rows: int, prefix: str = "u") -> pa.Table:
    random = np.random.default_rng(0)
    return pa.table(
        {
            "id": named(prefix, np.arange(rows)),
            "gender": named("gender ", random.integers(2, size=rows)),
            "region": named("region ", random.integers(12, size=rows)),
            "income": random.lognormal(10, size=rows).round(2),
        }
    )


def predictions(rows: int) -> pa.Table:
    chance = np.random.default_rng(0).random(rows).round(6)
    return log(rows).append_column("probability", pa.array(chance)).append_column("predicted", pa.array(chance > 0.5))


def bank(rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    figures = {"slope": random.lognormal(0, 0.3, rows), "difficulty": random.normal(size=rows)}
    return pa.table(
        {"exercise_id": named("e", np.arange(rows)), **figures, "concept_id": named("c", np.arange(rows) % 100)}
    )


def write(table: pa.Table, path: Path) -> Path:
    """In the format that the name ends with: csv, gz, parquet, xlsx, json or jsonl."""
    match path.suffix:
        case ".parquet":
            pyarrow.parquet.write_table(table, path)
        case ".json":
            path.write_text(json.dumps(table.to_pylist()))
        case ".jsonl":
            path.write_text("\n".join(map(json.dumps, table.to_pylist())))
        case ".xlsx":
            book = openpyxl.Workbook(write_only=True)
            sheet = book.create_sheet()
            for row in (table.column_names, *zip(*table.to_pydict().values(), strict=True)):
                sheet.append(row)
            book.save(path)
        case _:
            with pa.output_stream(path) as stream:  # which compresses by the name
                pyarrow.csv.write_csv(table, stream)
    return path
