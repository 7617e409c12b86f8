"""Reads one file in a process of its own, and prints the seconds and the bytes of memory that it took."""

import io
import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from app.tables.readers.attributes import AttributeFile, AttributeOptions
from app.tables.readers.bank import BankFile, BankOptions
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.logs.responses import ResponseFile
from app.tables.readers.predictions import JudgingOptions, PredictionFile
from app.tables.readers.q_matrix import QMatrixFile, QMatrixOptions
from app.tables.readers.records import RecordFile, RecordOptions

MAX_BYTES = 2**31 - 1
SHORT_SECONDS = 2
BANK = BankOptions(parameterisation="difficulty", scaling=1, prior_mean=0, prior_sd=1)

READERS: dict[str, Callable[[IO[bytes]], object]] = {
    "log": lambda file: ResponseFile.read(file, ResponseOptions(), ResponseOptions(), max_bytes=MAX_BYTES),
    "wide": lambda file: ResponseFile.read(
        file, ResponseOptions(layout="wide"), ResponseOptions(), max_bytes=MAX_BYTES
    ),
    "records": lambda file: RecordFile.read(file, RecordOptions(id="id"), None, max_bytes=MAX_BYTES),
    "q-matrix": lambda file: QMatrixFile.read(file, QMatrixOptions(), max_bytes=MAX_BYTES),
    "attributes": lambda file: AttributeFile.read(file, AttributeOptions(), None, by_row=False, max_bytes=MAX_BYTES),
    "predictions": lambda file: PredictionFile.read(file, JudgingOptions(), max_bytes=MAX_BYTES),
    "bank": lambda file: BankFile.read(file, BANK, max_bytes=MAX_BYTES),
}


def resident(field: str) -> int:
    """Linux gives the present size as VmRSS, and the peak as VmHWM."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main(reader: str, path: str, reads: str) -> None:
    """The time is the mean of `reads` in a row, in the quicker of two rounds if a round is short."""

    def timed() -> float:
        began = time.perf_counter()
        with Path(path).open("rb") as file:
            READERS[reader](file)
        return time.perf_counter() - began

    READERS["log"](io.BytesIO(b"learner_id,exercise_id,correct\nu,e,1\n"))  # Arrow loads some parts at first use
    idle, first = resident("VmRSS"), timed()
    peak, count = resident("VmHWM"), int(reads)
    seconds = first + sum(timed() for _ in range(count - 1))
    if seconds < SHORT_SECONDS:
        seconds = min(seconds, sum(timed() for _ in range(count)))
    print(json.dumps({"seconds": seconds / count, "peak": peak, "growth": peak - idle}))


if __name__ == "__main__":
    main(*sys.argv[1:])
