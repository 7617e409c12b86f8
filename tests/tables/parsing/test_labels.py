import pytest

from app.problems import UnreadableFileError
from app.tables.parsing.labels import classes_of
from app.tables.readers.predictions import JudgingOptions, PredictionFile
from tests.support.files import as_file, queries, records


def table(*labels):
    return "x,label\n" + "".join(f'{row % 2},"{label}"\n' for row, label in enumerate(labels))


@pytest.mark.parametrize(
    ("positive", "spellings"),
    [("pass", ["pass", "Pass", " PASS "]), ("Très bien", ["TRÈS  BIEN", "tre\u0300s_bien"]), ("1.0", ["1", "1.000"])],
)
def test_the_spellings_of_a_class_are_one_class(positive, spellings):
    first = records(table(*spellings, "fail", "Fail"), positive=positive)
    assert (first.label.tolist(), len(first.layout.classes)) == ([True] * len(spellings) + [False] * 2, 2)
    assert records(table(positive.upper(), "FAIL"), first.layout, positive=positive).label.tolist() == [True, False]


@pytest.mark.parametrize("labels", [("1", "TRUE", "0"), (">50K", ">50K.", "<=50K")])
def test_what_may_be_the_positive_class_in_other_words_is_asked_about(labels):
    with pytest.raises(UnreadableFileError, match="positive class in two ways"):
        records(table(*labels), positive=labels[0])


def test_a_dataset_or_a_version_that_remembers_spellings_as_classes():
    stored = {"positive": "pass", "classes": ["PASS", "Pass", "fail", "pass"]}
    layout = records(table("pass", "fail"), positive="pass").layout.model_copy(update=stored)
    later = table("Pass", "PASS", "pass", "FAIL")
    assert records(later, layout).label.tolist() == [True, True, True, False]
    truth = queries(later, layout.model_dump()).columns["label"]
    assert classes_of(truth).to_pylist() == ["pass", "pass", "pass", "fail"]


def test_an_audit_takes_every_spelling_of_the_positive_class():
    file = as_file("id,label,predicted\na,Pass,PASS\nb,pass,fail\nc,Fail,pass\n")
    judged = PredictionFile.read(file, JudgingOptions(positive="pass"), max_bytes=999).judged
    assert (judged.label.tolist(), judged.predicted.tolist()) == ([True, True, False], [True, False, True])


def test_an_audit_refuses_a_positive_class_that_is_written_in_two_ways():
    file = as_file("id,label,probability\na,1,0.9\nb,true,0.8\nc,0,0.1\n")
    with pytest.raises(UnreadableFileError, match="in two ways"):
        PredictionFile.read(file, JudgingOptions(positive="1"), max_bytes=999)
