import numpy as np
import pytest

from app.problems import UnreadableFileError
from tests.support.files import parquet, read, rows_of, workbook

WIDE = "student,q1,q2,q3\nana,1,0,\nbo,0,NA,1\n"
ROWS = [("ana", "q1", True), ("ana", "q2", False), ("bo", "q1", False), ("bo", "q3", True)]


def wide(data, **options):
    return read(data, layout="wide", **options)


@pytest.mark.parametrize(
    ("data", "ignored"),
    [
        (WIDE, []),
        ("Class 4b;;;\n\n" + WIDE.replace(",", ";").replace(";1", ";1,0"), []),
        (WIDE.replace("student", ""), []),
        (WIDE.replace("student", "pupil").replace(",1", ",TRUE").replace(",0", ",no"), []),
        (
            ",gender,q1,Student ID,q2,q3,total,remark\n0,1,1,ana,0,,1,good\n1,0,0,bo,,1,1,late\n",
            ["gender", "total", "remark"],
        ),
        ('[{"student": "ana", "q1": 1, "q2": 0}, {"student": "bo", "q1": 0, "q3": true}]', []),
        (workbook(marks=[["student", "q1", "q2", "q3"], ["ana", 1, 0], ["bo", 0, None, 1]]), []),
        ("Student,q1,Gender,q2,q3\nana,1,0,0,,\nbo,0,1,,1,\n", ["Gender"]),
        ('Student,q1,"Gender\n(1=F)",q2,q3\nana,1,0,0,\nbo,0,1,,1\n', ["Gender (1=F)"]),
        ('"q1" "q2" "q3"\n"ana" 1 0 NA\n"bo" 0 NA 1\n', []),
        ("Class:,7\n" + WIDE, []),
        (
            "No.,Date of birth,Name,q1,q2,q3,Total (of 3)\n1,2015-01-02,ana,1,0,,1\n2,2015-03-04,bo,0,,1,1\n",
            ["Date of birth", "Total (of 3)"],
        ),
        (parquet(student=["ana", "bo"], q1=[1, 0], q2=[0, None], q3=[None, 1.0]), []),
    ],
)
def test_a_wide_matrix_in_its_usual_forms(data, ignored):
    found = wide(data)
    assert (rows_of(found), found.ignored_columns) == (ROWS, ignored)


@pytest.mark.parametrize("seed", range(24))
def test_random_matrices_with_and_without_header_and_ids_read_back(seed):
    random = np.random.default_rng(seed)
    cells = random.choice(["0", "1", "NA"], (random.integers(3, 9), random.integers(3, 9)), p=[0.45, 0.45, 0.1])
    has_header, has_ids, separator = seed % 2, seed // 2 % 2, random.choice(list(",;\t "))
    exercises = [
        f"{'e' * int(random.integers(2)) * (seed > 11)}{n + 11}" if has_header else str(n + 1)
        for n in range(cells.shape[1])
    ]
    exercises = (
        [name.lstrip("e") for name in exercises] if seed % 3 else [f"e{n}" if has_header else n for n in exercises]
    )
    learners = [str(n * 7 + 100 if has_ids else n + 1) for n in range(len(cells))]
    lines = [["id"] * has_ids + exercises] * has_header + [
        [u] * has_ids + list(row) for u, row in zip(learners, cells, strict=True)
    ]
    found = wide("".join(separator.join(line) + "\n" for line in lines))
    assert rows_of(found) == [(learners[u], exercises[e], cells[u, e] == "1") for u, e in np.argwhere(cells != "NA")]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("id,q1,q2,q3,lunch\na,1,0,1,1\nb,0,1,1,0\n", {}, "`lunch` has no number.*`keep=`.*`exclude=`"),
        (WIDE + "cy,1,2,1\n", {}, "Line 4: column `q2` .*`pass_mark`.*`exclude=`"),
        (WIDE + "cy,l,1,1\n", {}, "Line 4: column `q1` is neither"),
        (WIDE + ",1,1,1\n", {}, "Line 4: column `student` is empty"),
        ("3,2,5\n1,4,4\n2,2,0\n", {"pass_mark": 3}, "`header=true` or `header=false`"),
        ("3,2,5\n1,4,4\n2,2,0\n", {"pass_mark": 3, "header": False}, "ids or scores.*`learner=1`"),
        ("1,0,1\n0,1,1\n", {"appending": True}, "no column of learner ids"),
        (",q1,q2\n0,1,0\n1,0,1\n", {"appending": True}, "no column of learner ids"),
        ("Student,q1,q2,Notes\nana,1,0,late\nbo,0,1\ncy,1,1\ndi,1,1\n", {}, "Line 3 has 3 cells"),
        ("Last name,First name,q1,q2\nLee,Al,1,0\nWu,Bo,0,1\n", {}, "which column holds the ids"),
        ("Class,q1,q2\n7a,1,0\n7a,0,1\n", {}, "or they repeat"),
        ("Student,ELL,FSM,q1,q2\nana,1,0,1,1\n", {}, "`ELL`, `FSM` have no number"),
        (WIDE + "Max points,1,1,1\n", {}, "Line 4: .* not a learner"),
        ("[{}]", {}, "no columns"),
        (WIDE, {"exclude": "q9"}, "`q9`, which the file lacks"),
        (WIDE, {"keep": "q9"}, "`keep` names column `q9`"),
        (WIDE, {"time": "sat_on"}, "no column `sat_on`"),
        (WIDE, {"exercise": "q1"}, "`exercise` does not apply"),
        (WIDE, {"correct": "q1"}, "`correct` does not apply"),
        (WIDE, {"concept": "q1"}, "`concept` does not apply"),
        ('[{"student": "a", "q1": 1}]', {"header": False}, "`header=false` does not apply"),
        ("id,q1,q2\na,1,absent\nb,0,absent\nc,1,1\n", {}, "Line 2: column `q2` is neither"),
        ("id,q1,timestamp\nz,1,soon\na,0,2024-03-01\n", {}, "Line 2: column `timestamp` is not a date"),
    ],
)
def test_an_ambiguous_matrix_names_the_option_that_settles_it(data, options, message):
    with pytest.raises(UnreadableFileError, match=message):
        wide(data, **options)


def test_the_options_do_settle_it_and_a_wide_dataset_still_takes_events():
    text = "id,q1,q2,q3,lunch\na,1,0,1,1\nb,0,1,1,0\n"
    assert "lunch" in wide(text, keep="lunch").exercise_ids
    assert wide("3,2,5\n1,4,4\n2,2,0\n", pass_mark=3, header=False, learner="1").correct.sum() == 3
    remembered = wide(text, exclude="lunch").options
    assert read(text, remembered).exercise_ids == ["q1", "q2", "q3"]
    assert rows_of(read('{"learner_id": "a", "exercise_id": "q1", "correct": 0}', remembered)) == [("a", "q1", False)]
    with pytest.raises(UnreadableFileError, match="layout=wide"):
        read(WIDE)


@pytest.mark.parametrize("ids", ["student", "who"])
def test_a_matrix_gives_each_answer_its_rows_time(ids):
    text = f"sat_on,{ids},q2,q1\n1970-01-02 00:00Z,bo,1,\n1970-01-03,ana,0,1\n"
    first = wide(text, time="sat_on")
    for found in (first, read(text, first.options), wide(text.replace("sat_on", "Timestamp"))):
        assert rows_of(found) == [("ana", "q2", False), ("ana", "q1", True), ("bo", "q2", True)]
        assert ((found.time / 86_400e6).tolist(), found.stated.tolist()) == ([2, 2, 1], [False, False, True])
    assert read(WIDE, first.options).time is None
    assert read(text, first.options, time="", learner=ids).ignored_columns == ["sat_on"]
    assert wide(text.replace("sat_on", "timestamp"), exclude="timestamp", learner=ids).time is None


def test_a_matrix_with_many_scores_and_a_learner_twice(monkeypatch):
    monkeypatch.setattr("app.tables.readers.logs.repeats.BLOCK_ROWS", 7)
    found = wide("id,q1,q2\n" + "".join(f"u{n % 150:03},{n},{n}.5\n" for n in range(200)), pass_mark=100)
    assert (found.score[:4].tolist(), found.correct.sum(), found.repeated_attempts()) == (
        [0, 0.5, 150, 150.5],
        200,
        100,
    )


@pytest.mark.parametrize("text", ["learner_id,q1,q2\na,1,\n,,\nb,0,1\n\n", "1,\n,\n0,1\n1,1\n\n"])
def test_a_matrixs_empty_rows_are_not_counted_as_unanswered(text):
    assert read(text, layout="wide").unanswered == 1
