import pytest

from app.problems import UnreadableFileError
from app.tables.readers.prediction_inputs import PairOptions, read_prediction_inputs
from app.tables.readers.predictions import JudgingOptions, PredictionFile
from tests.support.files import as_file, parquet, queries, read, workbook

HEADER = "learner_id,exercise_id,score,max_score\n"


@pytest.mark.parametrize("reader", [read, queries])
@pytest.mark.parametrize(
    "data",
    [
        *(f"user,item,score,{name}\na,e,1,10\n" for name in ("maxScore", "Out of", "points_possible", "Max. points")),
        "user,item,correct,out_of\na,e,1,10\n",
        '{"user": "a", "item": "e", "score": 1, "max_score": 10}',
        parquet(user=["a"], item=["e"], score=[1.0], max_score=[2.5]),
        workbook(log=[["user", "item", "score", "max_marks"], ["a", "e", 1, 10]]),
    ],
    ids=range(8),
)
def test_one_mark_of_several_is_not_taken_for_right(reader, data):
    with pytest.raises(UnreadableFileError, match=r"\d: column .* maximum other than 1.*`pass_mark`"):
        reader(data)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (HEADER + "a,e,1,1\nb,e,0,\nc,e,,10\n", {}),
        (HEADER + "a,e,true,10\nb,e,false,10\n", {}),
        (HEADER + "a,e,6,10\nb,f,1,8\n", {"pass_mark": 6}),
        ("user,item,correct,score,max_score\na,e,1,9,10\nb,e,0,1,10\n", {}),
        ("id,q1,q2,total,max_score\na,1,0,1,2\n", {"layout": "wide"}),
        ("id,q1,q2,max_score\na,1,0,2\n", {"layout": "wide", "exclude": "max_score"}),
    ],
)
def test_what_can_be_scored_is(data, options):
    found = read(data, **options)
    assert (found.correct.tolist(), found.ignored_columns[-1]) == ([True, False], "max_score")


def test_a_matrix_is_held_to_its_maxima_too():
    with pytest.raises(UnreadableFileError, match="Line 2: column `max_score` has a maximum other than 1"):
        read("id,q1,q2,max_score\na,1,0,10\n", layout="wide")


def test_a_pass_mark_must_fit_the_maxima():
    with pytest.raises(UnreadableFileError, match=r"Line 3: .* full marks would count as wrong"):
        read(HEADER + "a,e,6,10\na,f,2,2\n", pass_mark=5)
    shares = read(HEADER + "a,e,0.7,1\n", pass_mark=0.5).options
    with pytest.raises(UnreadableFileError, match="the dataset's pass mark is under 1"):
        read(HEADER + "a,e,1,10\n", shares)
    with pytest.raises(UnreadableFileError, match="Give `pass_mark` as a share"):
        read(workbook(log=[["user", "item", "score"], *[["a", "e", 0.85]] * 5]), pass_mark=50)


def test_a_file_to_predict_for_needs_no_truth_and_refuses_the_other_kinds_options():
    assert queries("user,item,max_score\na,e,10\n").ignored == ["max_score"]
    with pytest.raises(UnreadableFileError, match="`columns` does not apply"):
        queries("user,item\na,e\n", columns="user,item")
    with pytest.raises(UnreadableFileError, match="`pass_mark` does not apply"):
        queries("x\n1\n", {"features": {"x": "numeric"}}, pass_mark=1)


def test_an_audits_truth_is_held_to_its_maxima():
    file = as_file("id,score,max_score,probability\na,1,10,0.5\n")
    with pytest.raises(UnreadableFileError, match="maximum other than 1"):
        PredictionFile.read(file, JudgingOptions(truth="score"), max_bytes=999)


def test_pairs_must_have_what_an_option_names_unless_it_was_given_for_a_log():
    pairs = "user,item,correct\na,e,1\n"
    for options, message in (({"correct": "points"}, "no column `points`"), ({"sheet": "log"}, "`sheet` does not")):
        with pytest.raises(UnreadableFileError, match=message):
            queries(pairs, **options)
        assert (
            read_prediction_inputs(as_file(pairs), PairOptions(**options), {}, 999).columns["correct"].name == "correct"
        )
    with pytest.raises(UnreadableFileError, match="The pass mark is for column `points`"):
        read_prediction_inputs(as_file(pairs), PairOptions(correct="points", pass_mark=50), {}, 999)
