import pytest

from app.problems import UnreadableFileError
from app.tables.readers.q_matrix import QMatrixFile, QMatrixOptions
from tests.support.files import as_file, parquet


def q_matrix(data, **options):
    return QMatrixFile.read(as_file(data), QMatrixOptions(**options), max_bytes=10**6).pairs


@pytest.mark.parametrize(
    "data",
    [
        "exercise_id,concept_id\n1,1\n2,1\n2,2\n3,\n",
        'item_id,knowledge_code\n1,[1]\n2,"[1, 2]"\n3,[]\n',
        "item;skills\n1;['1']\n2;['1', '2']\n",
        "item,skills\n1,1\n2,1;2\n",
        'item,skills\n1,{1}\n2,"{1,2}"\n',
        '[{"exercise_id": 1, "concepts": [1]}, {"exercise_id": 2, "concepts": ["1", 2]}]',
        parquet(item_id=[1, 2, 3], knowledge_code=[[1], [1, 2], None]),
        "1\t0\n1\t1\n0\t0\n",
        "item,1,2\n1,1,\n2,1,1\n",
    ],
)
def test_a_q_matrix_in_its_usual_forms(data):
    assert q_matrix(data) == [("1", "1"), ("2", "1"), ("2", "2")]


def test_a_concepts_spellings_are_one_concept_unless_they_are_codes():
    names = ["DÉCIMAUX", "décimaux", "décimaux", "de\u0301cimaux.", "A", "a", "kc1x", "kc1X"]
    pairs = q_matrix("item,skill\n" + "".join(f"e{n},{name}\n" for n, name in enumerate(names)))
    assert [concept for _, concept in pairs] == ["décimaux"] * 4 + names[4:]


def test_a_concepts_name_is_split_only_where_that_is_sure():
    assert q_matrix('exercise_id,concept_id\ne,"Ratio, rate; scale"\n') == [("e", "Ratio, rate; scale")]
    assert q_matrix("exercise_id,concept_id\ne,a; b\n", separator=";") == [("e", "a"), ("e", "b")]
    assert q_matrix("exercise_id,concept_id\ne,\"['a, b', 'c']\"\n") == [("e", "a, b"), ("e", "c")]
    assert q_matrix("item,text,add,carry\ne1,What is 2+2?,1,0\ne2,And 9+9?,1,1\n") == [
        ("e1", "add"),
        ("e2", "add"),
        ("e2", "carry"),
    ]
    with pytest.raises(UnreadableFileError, match="no column `concept_id`"):
        q_matrix("exercise_id,topic\ne1,sums\ne2,sums\n")
    with pytest.raises(UnreadableFileError, match="Line 3: column `b` is neither 0 nor 1"):
        q_matrix("item,a,b\ne1,1,0\ne2,0,2\ne3,0,1\n")
