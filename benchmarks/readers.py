"""Each reader and format on a table, and on ten times as much."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import common, shapes

FORMATS = {"csv": "CSV", "gz": "gzip", "parquet": "Parquet", "xlsx": "xlsx", "json": "JSON", "jsonl": "JSON Lines"}

# What it is, its reader, its shape, its format, and the rows of the larger file.
CASES: list[tuple[str, str, shapes.Shape, str, int]] = [
    ("Log", "log", shapes.log, "csv", 10_000_000),
    ("Log", "log", shapes.log, "gz", 2_000_000),
    ("Log", "log", shapes.log, "parquet", 10_000_000),
    ("Log", "log", shapes.log, "json", 500_000),
    ("Log", "log", shapes.log, "jsonl", 500_000),
    ("Log", "log", shapes.log, "xlsx", 30_000),
    ("Log, shuffled, with 50,000 exercises and long ids", "log", shapes.scattered_log, "csv", 2_000_000),
    ("Log with a time on each row", "log", shapes.timed_log, "csv", 2_000_000),
    ("Log with a time on each row", "log", shapes.timed_log, "parquet", 2_000_000),
    ("Log with times like 31/12/2024 09:30:00", "log", partial(shapes.timed_log, form="%d/%m/%Y %T"), "csv", 1_000_000),
    ("Log with an order and concepts", "log", shapes.tagged_log, "csv", 2_000_000),
    ("Wide matrix of 100 exercises", "wide", shapes.wide, "csv", 100_000),
    ("Records of 14 columns", "records", shapes.records, "csv", 1_000_000),
    ("Records of 14 columns", "records", shapes.records, "parquet", 1_000_000),
    ("Records of 14 columns", "records", shapes.records, "jsonl", 100_000),
    ("Q-matrix as pairs", "q-matrix", shapes.q_pairs, "csv", 200_000),
    ("Q-matrix as lists", "q-matrix", shapes.q_lists, "csv", 100_000),
    ("Q-matrix of 0 and 1, with 100 concepts", "q-matrix", shapes.q_grid, "csv", 50_000),
    ("Attributes", "attributes", shapes.attributes, "csv", 1_000_000),
    ("Predictions", "predictions", shapes.predictions, "csv", 2_000_000),
    ("Bank", "bank", shapes.bank, "csv", 100_000),
]


def cost(reader: str, path: Path, reads: int) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.read_file", reader, str(path), str(reads)]
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def row(title: str, reader: str, shape: shapes.Shape, format: str, rows: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"table.{format}")
        small, large = (cost(reader, shapes.write(shape(rows // parts), path), parts) for parts in (10, 1))
        size = path.stat().st_size
    return [
        title,
        FORMATS[format],
        f"{rows:,}",
        f"{size / 1e6:.0f} MB",
        f"{large['seconds']:.2f} s",
        common.against(large["seconds"] / small["seconds"], most=12),
        f"{large['peak'] / 1e6:.0f} MB",
        common.against(large["peak"] / small["peak"], most=10),
        common.against(large["growth"] / small["growth"]),
    ]


def section(options: argparse.Namespace) -> Iterator[str]:
    yield "## Reading files"
    yield (
        "Each made-up table is read in a fresh process, and so is one with a tenth of its rows. The tenth's time is "
        "the mean of ten reads, so that both are timed for about as long. Where that is under 2 s, the quicker of two "
        "rounds counts. The memory is the process's peak resident size in its first read. The targets are at most 12 "
        "times the tenth's time, and 10 times its memory. The last column leaves out what the idle process holds, so "
        "a reader whose memory is in proportion to the rows has about 10 there."
    )
    header = ["Table", "Format", "Rows", "File", "Time", "Against a tenth", "Memory", "Against a tenth", "Above idle"]
    yield common.table(header, (row(*case) for case in CASES))
