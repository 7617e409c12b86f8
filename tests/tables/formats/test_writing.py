import io
import os
import tempfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from app.cli.output.files import output
from app.problems import TooLargeError
from app.tables.formats.writing import as_file
from tests.support.files import read, rows_of


def test_a_written_workbook_keeps_text_as_text():
    ids = ["007", "=1+1", "#N/A", "Zoë\x01"]
    table = pa.table({"=id": ids, "x": [-1.5, None, 2, 0], "tags": [["a", "b"], [], [], ["c"]]})
    sheet = openpyxl.load_workbook(io.BytesIO(b"".join(as_file([table[:1], table[1:]], "xlsx")))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ("=id", "007", "=1+1", "#N/A", "Zoë\ufffd")
    ]
    assert [cell.value for cell in sheet[2]] == ["007", -1.5, "a|b"]
    with pytest.raises(TooLargeError, match="2,000,000 cells"):
        next(as_file([pa.table({"x": pa.repeat(1, 1_000_000), "y": pa.repeat(1, 1_000_000)})], "xlsx"))


def test_a_written_workbook_makes_no_link_and_loses_no_cell_after_an_odd_one():
    texts = ["https://school.example/1", "{=A1}", "1e3", "<r>&</r>", "_x0041_", "a" * 40_000, "last"]
    table = pa.table({"id": texts, "x": [float("nan"), float("inf"), *range(5)]})
    sheet = openpyxl.load_workbook(io.BytesIO(b"".join(as_file([table], "xlsx")))).active
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"][1:]] == [
        (text[:32_767], "s", None) for text in texts
    ]
    assert ([cell.value for cell in sheet["B"][1:]], sheet.freeze_panes) == ([None, None, *range(5)], "B2")


def test_written_files_read_back_and_formulas_stay_text():
    table = pa.table(
        {"=name": ["=1+1", "-2", "@a", "a=b"], "x": [-1.5, None, 2.0, 0.0], "tags": [["+a", "b"], [], [], ["c"]]}
    )
    assert (
        pyarrow.parquet.read_table(io.BytesIO(b"".join(as_file([table, table], "parquet")))).to_pylist()
        == 2 * table.to_pylist()
    )
    assert b"".join(as_file([table.slice(0, 2), table.slice(2)], "csv")).decode().splitlines() == [
        '"\'=name","x","tags"',
        '"\'=1+1",-1.5,"\'+a|b"',
        '"\'-2",,""',
        '"\'@a",2,""',
        '"a=b",0,"c"',
    ]


def test_no_temporary_file_is_made_in_writing_or_reading(tmp_path, monkeypatch):
    """Making a file in a folder changes the folder's time, even if the file is then removed."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    os.utime(tmp_path, (0, 0))
    table = pa.table({"user": ["a"], "item": ["e"], "score": [1]})
    assert rows_of(read(b"".join(as_file([table], "xlsx")))) == [("a", "e", True)]
    assert tmp_path.stat().st_mtime == 0


def test_a_commands_output_has_no_name_until_it_is_whole(tmp_path):
    with output(tmp_path / "out.csv") as file:
        file.write(b"rows")
        file.flush()
        assert not any(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("out.csv", b"rows")]
