import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.problems import UnreadableFileError
from app.tables.formats import delimited
from tests.support.files import read, rows_of

HEADER = "learner_id,exercise_id,correct"
CLEAN = f"{HEADER}\nIbáñez,007,1\nNA,7,0\n"
ROWS = [("Ibáñez", "007", True), ("NA", "7", False)]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-32"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.rstrip(),
        CLEAN.replace(",", " "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(";1", ";1,0"),
        "Export of learner_id and correct, term 1\n\n" + CLEAN.replace("\nNA", "\n,,\n  \n\nNA"),
        'Learner ID , Exercise-ID, CORRECT\n Ibáñez , "007" , TRUE\nNA,7, no \n',
        ",user_id,item_id,score\n0,Ibáñez,007,1.0\n1,NA,7,0.0\n2,NA,8,NaN\n",
        f'{HEADER},note\nIbáñez,007,1,"two\nlines, and ""quotes"""\nNA,7,0,5" wide\n',
        CLEAN.replace("NA,7", f"{HEADER}\nNA,7"),
        CLEAN.replace("learner_id", '"learner\nid"'),
        CLEAN + "x,y,\nx,y,NA\nx,y,null\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(data):
    assert rows_of(read(data)) == ROWS


IDS = st.text(
    st.characters(codec="utf-8", exclude_categories=["Cc", "Cf", "Z"]) | st.sampled_from(',;"| \n'),
    min_size=1,
    max_size=6,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.tuples(*[IDS.filter(lambda text: text == text.strip())] * 2, st.booleans()), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_random_tables_in_random_dialects_read_back(rows, separator, line_end, quoting, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(
        [HEADER.split(","), *rows]
    )
    assert rows_of(read(text.getvalue().encode(encoding))) == rows


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (" \n", "empty"),
        (HEADER + "\n", "header and no rows"),
        (HEADER + "\na,b,\n", "No row has a score"),
        ("a,b,1\nc,d,0\n", "needs a header row"),
        ("user_id,student_id,item_id,score\n1,2,3,1\n", "any of `user_id`, `student_id`. Name it with `learner=`"),
        (CLEAN + "\n\n,e,1\n", "Line 6: column `learner_id` is empty"),
        (CLEAN + '"two\nlines",e,1\n \na,b,2\n', "Line 7: .* `pass_mark`"),
        (CLEAN + "a,b,1,extra\n", "Line 4 has 4 cells"),
        (f'{HEADER},note\na,b,1,"open\nc,d,0,x\n', "Line 2 has a quote"),
        (CLEAN + "1.00400E+13,b,1\n", "Line 4: .* rounded"),
        (CLEAN + "a" * 257 + ",b,1\n", "Line 4: .* 256 characters"),
        (CLEAN.encode("utf-16-le"), "encoding=utf-16-le"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged"),
        (b"PK\x03\x04....", "no xlsx workbook"),
        (CLEAN + "#N/A,b,1\n", "Line 4: .* placeholder"),
        (f"{HEADER}\n1.0,e,1\n2.0,e,1\n3.0,e,0\n", "ends in .0"),
        (CLEAN.encode() + "José,e,1\n".encode("cp1252"), "Line 4 is not UTF-8.*`encoding="),
        (CLEAN.encode("cp1252"), "Line 2 is not UTF-8"),
        (f"{HEADER}\ra,e,1\rŁukasz,e,1\r".encode("cp1250"), "Line 3 is not UTF-8"),
        (CLEAN.encode("utf-16")[:-1], "Line 3 is not UTF-16"),
        ("Who,Task,Result,Sex\nuser,q1,correct,F\n", "^There is no column `learner_id`. The file needs a header"),
        (f"{HEADER},timestamp\na,e,1,24-03-01\n", "could start with its year"),
        (f"{HEADER},timestamp\na,e,1,1.70929E+12\n", "rounded"),
        ("[]", "array is empty"),
        ("[[1, 2]]", "Item 1 is not an object"),
        ('[{"learner_id": 1,\n]', "Line 2, column 1"),
        (
            '[{"learner_id": 1, "exercise_id": 2, "correct": 1}, {"learner_id": 1, "exercise_id": 2}]',
            "Object 2 has no `correct`",
        ),
        ('{"learner_id": [1], "exercise_id": 2, "correct": 1}', "nested"),
    ],
)
def test_a_fault_is_named_with_its_line(data, message):
    with pytest.raises(UnreadableFileError, match=message):
        read(data)


def test_another_encoding_can_be_named():
    assert rows_of(read(f"{HEADER}\nЖ,e,1\n".encode("cp1251"), encoding="cp1251")) == [("Ж", "e", True)]
    assert read(f"{HEADER}\nŁukasz,e,1\n".encode("cp1250"), encoding="windows-1250").learner_ids == ["Łukasz"]
    assert rows_of(read(CLEAN.encode("utf-8-sig"), encoding="cp1252")) == ROWS
    for encoding, message in (("ascii", "Line 2 is not ASCII"), ("ansi-ish", "names no encoding")):
        with pytest.raises(UnreadableFileError, match=message):
            read(CLEAN, encoding=encoding)


def test_a_file_of_many_blocks_reads_as_one_of_a_single_block(monkeypatch):
    """In each block, few of the learners, concepts and times repeat."""
    rows = [f"u{n % 197},e{n % 3},{n % 2}, c{(n + c) % 189},{1_700_000_000 + n}\n" for c in (0, 1) for n in range(400)]
    text = f"{HEADER},skill,timestamp\n{''.join(rows)}"
    whole = read(text)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
    parts = read(text)
    assert (rows_of(parts), parts.q_pairs, parts.merged) == (rows_of(whole), whole.q_pairs, 400)
    assert parts.time.tolist() == whole.time.tolist()
    with pytest.raises(UnreadableFileError, match="Line 802: column `learner_id` has an error"):
        read(f"{text}#REF!,e,1,c,\n")
