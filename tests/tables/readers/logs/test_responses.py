import pytest

from app.problems import UnreadableFileError
from tests.support.files import read, rows_of

HEADER = "learner_id,exercise_id,correct"


def test_a_pass_mark_belongs_to_its_column():
    first = read("learner_id,exercise_id,score\na,e,49.5\nb,e,50\n", pass_mark=50)
    assert first.correct.tolist() == [False, True]
    assert read("learner_id,exercise_id,score\na,e,1\n", first.options).correct.tolist() == [False]
    assert read(f"{HEADER}\na,e,1\n", first.options).correct.tolist() == [True]


def test_a_pass_mark_on_another_scale_does_not_fail_everyone():
    with pytest.raises(UnreadableFileError, match="85% is 0"):
        read("learner_id,exercise_id,score\na,e,85%\n", pass_mark=50)
    remembered = read("learner_id,exercise_id,score\na,e,4\n", pass_mark=3).options
    with pytest.raises(UnreadableFileError, match="remembers a pass mark of 3"):
        read("learner_id,exercise_id,score\n" + "a,e,1\nb,e,0\n" * 3, remembered)


def test_a_logs_concepts_are_split_at_the_separator_which_is_remembered():
    first = read(f"{HEADER},skill\na,e,1,ratio / rate\n", separator="/")
    assert first.q_pairs == [("e", "rate"), ("e", "ratio")]
    assert read(f"{HEADER},skill\na,f,1,x/y\n", first.options).q_pairs == [("f", "x"), ("f", "y")]
    event = '{"learner_id": "a", "exercise_id": "g", "correct": 1, "skill": ["km/h", "x"]}'
    assert read(event, first.options).q_pairs == [("g", "km/h"), ("g", "x")]


@pytest.mark.parametrize("options", [{"exclude": "x"}, {"keep": "x"}, {"header": False}])
def test_a_long_log_refuses_the_options_of_a_matrix(options):
    with pytest.raises(UnreadableFileError, match=f"`{next(iter(options))}` does not apply"):
        read("user,item,score,x\na,e,1,1\n", **options)


def test_an_answer_that_is_repeated_for_each_skill_is_stored_once_and_in_order():
    header, rows = (
        "user_id,problem_id,correct,skill_id",
        ["u,p2,1,10.0", "u,p1,0,10.0", "u,p1,0,10.0", "u,p2,1,20.0", "u,p3,1,"],
    )
    plain = read("\n".join([header, *rows]))
    assert (rows_of(plain), plain.merged) == (
        [("u", "p2", True), ("u", "p1", False), ("u", "p1", False), ("u", "p3", True)],
        1,
    )
    assert plain.q_pairs == [("p1", "10"), ("p2", "10"), ("p2", "20")]
    ordered = read(
        "\n".join([f"order_id,{header}", *(f"{n},{row}" for n, row in zip((100, 9, 9, 100, 20), rows, strict=True))])
    )
    assert rows_of(ordered) == [("u", "p1", False), ("u", "p3", True), ("u", "p2", True)]
