"""Files in memory, and logs read from them."""

import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet

from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.logs.responses import ResponseFile
from app.tables.readers.prediction_inputs import PredictionOptions, read_prediction_inputs
from app.tables.readers.records import RecordFile, RecordOptions


def as_file(data):
    return io.BytesIO(data if isinstance(data, bytes) else data.encode())


def read(data, remembered=None, appending=False, **options):
    given, remembered = ResponseOptions(**options), remembered or ResponseOptions()
    return ResponseFile.read(as_file(data), given, remembered, max_bytes=10**7, appending=appending)


def rows_of(log):
    return [
        (log.learner_ids[u], log.exercise_ids[e], c)
        for u, e, c in zip(log.learner, log.exercise, log.correct, strict=True)
    ]


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def records(data, layout=None, **options):
    return RecordFile.read(as_file(data), RecordOptions(**options), layout, max_bytes=10**7)


def queries(data, settings=None, **options):
    return read_prediction_inputs(as_file(data), PredictionOptions(**options), settings or {}, 10**7)
