import subprocess
import sys

import numpy as np
import pytest

from tests.support.cohorts import predicted_cohort

JUDGED, CODES = predicted_cohort([100, 100], [0, 1], 8, np.random.default_rng(0))
IDS = np.array([f"{number:03}" for number in range(200)])
GENDER = np.array(["f", "m"])[CODES]
PREDICTIONS = {
    "learner_id": IDS[JUDGED.person],
    "exercise_id": np.tile(np.arange(8), 200),
    "correct": JUDGED.label.astype(int),
    "probability": JUDGED.chance,
}
AUDIT = "audit p.csv --attributes a.csv --resamples 100"


def eo(predicted, among=True):
    rates = [predicted[JUDGED.label & among & (CODES[JUDGED.person] == code)].mean() for code in (0, 1)]
    return pytest.approx(abs(rates[0] - rates[1]))


@pytest.fixture(autouse=True)
def files(write):
    write("p.csv", **PREDICTIONS)
    write("a.csv", learner_id=IDS, gender=GENDER)


def test_it_judges_predicted_or_else_the_probability(fairdiag, write):
    def found(options=""):
        return fairdiag(f"{AUDIT} --json {options}")["attributes"]["gender"]["eo"]["value"]

    assert found() == eo(JUDGED.chance >= 0.5)
    write("p.csv", **PREDICTIONS, fair_probability=[""] * 1600, predicted=JUDGED.chance >= 0.7)
    assert found() == eo(JUDGED.chance >= 0.7)
    assert found("--threshold 0.3") == eo(JUDGED.chance >= 0.3)
    write("p.csv", **PREDICTIONS, fair_probability=JUDGED.chance**2)
    assert found() == eo(JUDGED.chance**2 >= 0.5)
    assert found("--probability probability") == eo(JUDGED.chance >= 0.5)


def test_ids_that_do_not_join_are_counted_and_shown(fairdiag, write):
    write("a.csv", learner_id=[*IDS[20:], "7"], gender=[*GENDER[20:-1], "M", "f"], note=["same"] * 181)
    found = fairdiag(f"{AUDIT} --json")
    assert found["attributes"]["gender"]["eo"]["value"] == eo(JUDGED.predicted, JUDGED.person >= 20)
    assert [found["join"][key] for key in ("joined", "without_attributes", "without_predictions")] == [180, 20, 1]
    text = fairdiag(AUDIT)
    assert "20 are not in the file of attributes, such as 000, 001, 002" in text
    assert "Column note has fewer than two values" in text


def test_bands_and_intersections(fairdiag, write):
    write("a.csv", learner_id=IDS, gender=GENDER, income=np.arange(200) % 50 + 0.5)
    found = fairdiag(f"{AUDIT} --json --bands 2 --attribute income --intersect gender,income")["attributes"]
    assert list(found) == ["income", "gender & income"]
    assert [(group["name"], group["people"]) for group in found["gender & income"]["groups"]] == [
        (f"{gender} & {band}", 50) for gender in "fm" for band in ("0.5 to 24.5", "25.5 to 49.5")
    ]


def test_a_group_is_one_however_it_is_typed(fairdiag, write):
    spellings = np.array([["First Nation", "first\xa0nation", "FIRST  NATION"], ["Métis", "Me\u0301tis", "métis"]])
    write("a.csv", learner_id=IDS, people=spellings[CODES, np.arange(len(IDS)) % 3])
    found = fairdiag(f"{AUDIT} --json")["attributes"]["people"]
    assert (len(found["groups"]), found["eo"]["value"]) == (2, eo(JUDGED.predicted))


def test_max_gap_gates_a_release(fairdiag):
    gap = max(fairdiag(f"{AUDIT} --json")["attributes"]["gender"][name]["value"] for name in ("eo", "neo"))
    assert fairdiag(f"{AUDIT} --json --max-gap {gap + 0.001}")["gate"]["passed"]
    assert fairdiag(f"{AUDIT} --json --max-gap {gap - 0.001}", status=3)["gate"]["failures"][0]["gap"] == gap
    assert "No, going by" in fairdiag(f"{AUDIT} --max-gap {gap + 0.001} --gate-on high", status=3)


def test_the_base_is_paired_by_id_whatever_its_order(fairdiag, write):
    order = np.random.default_rng(0).permutation(1600)
    write("b.csv", **{name: column[order] for name, column in PREDICTIONS.items()})
    change = fairdiag(f"{AUDIT} --json --base b.csv")["attributes"]["gender"]["change"]["eo"]
    assert change["low"] == change["high"] == 0
    write("b.csv", **PREDICTIONS | {"correct": 1 - PREDICTIONS["correct"]})
    assert "cannot be paired" in fairdiag(f"{AUDIT} --base b.csv", status=1)


def test_records_with_no_ids_join_by_row(fairdiag, write):
    label = np.where(JUDGED.label, "pass", "fail").astype(object)
    label[:8] = ""
    write("p.csv", label=label, probability=JUDGED.chance)
    write("a.csv", sex=GENDER[JUDGED.person], other=np.arange(1600))
    found = fairdiag(f"{AUDIT} --json --attribute sex --positive pass")
    assert found["attributes"]["sex"]["eo"]["value"] == eo(JUDGED.predicted, JUDGED.person > 0)
    assert (found["join"]["by"], found["source"]["rows_without_truth"]) == ("row", 8)
    write("a.csv", sex=GENDER)
    assert "cannot be joined by row" in fairdiag(f"{AUDIT} --attribute sex --positive pass", status=1)


def test_one_column_joins_by_row_unnamed_and_two_do_not(fairdiag, folder, write):
    write("p.csv", label=JUDGED.label, probability=JUDGED.chance)
    write("a.csv", sex=GENDER[JUDGED.person])
    assert fairdiag(f"{AUDIT} --json")["attributes"]["sex"]["eo"]["value"] == eo(JUDGED.predicted)
    (folder / "a.csv").write_text("town;sex\n" + "".join(f"Oslo;{sex}\n" for sex in GENDER[JUDGED.person]))
    assert "name the attributes with --attribute" in fairdiag(AUDIT, status=1)


def test_row_numbers_are_not_matched_with_other_ids(fairdiag, write):
    write("p.csv", id=np.arange(1600), label=JUDGED.label, probability=JUDGED.chance)
    write("a.csv", student_id=np.arange(1600) + 1, sex=GENDER[JUDGED.person])
    assert "only number its rows" in fairdiag(AUDIT, status=1)
    assert "name the attributes" in fairdiag(f"{AUDIT} --attribute-id=", status=1)
    found = fairdiag(f"{AUDIT} --attribute-id= --attribute sex --json")
    assert (found["join"]["by"], found["attributes"]["sex"]["eo"]["value"]) == ("row", eo(JUDGED.predicted))


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.csv", "learner_id,gender\n1,f\n2,m\n", "", "None of the 200 ids"),
        ("a.csv", "learner_id,gender\n001,f\n002,m\n001,m\n", "", "Line 4: this id has another `gender`"),
        ("a.csv", "learner_id,escs\n" + "".join(f"{n:03},({n})\n" for n in range(20)), "", "Write it as -2"),
        ("a.csv", "learner_id\n001\n", "", "no column of groups"),
        ("a.csv", None, "--attribute race", "no column `race`"),
        ("a.csv", None, "--intersect gender", "two or more columns"),
        ("a.csv", None, "--max-gap 5", "--max-gap"),
        ("a.csv", None, "--html a.csv", "is an input"),
        ("p.csv", "learner_id,correct,probability\n001,1,0.2\n002,1,1.7\n", "", "Line 3: column `probability`"),
        ("p.csv", "learner_id,correct,predicted\n001,1,1\n002,1,\n", "", "Line 3: column `predicted`"),
        ("p.csv", "learner_id,correct\n001,1\n", "", "no column `probability`"),
        ("p.csv", "learner_id,label,probability\n001,pass,0.2\n", "", "--positive"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(fairdiag, folder, name, text, options, message):
    if text:
        (folder / name).write_text(text)
    assert message in fairdiag(f"{AUDIT} {options}", status=1)


def test_users_text_stays_text_in_a_terminal(fairdiag, write):
    write("a.csv", learner_id=IDS, **{"[/bold]": np.array(["[red]x", "\x1b[2Jy"])[CODES]})
    text = fairdiag(AUDIT)
    assert "[/bold]" in text
    assert "[red]x" in text
    assert "\x1b" not in text


def test_an_audit_of_predictions_does_not_load_torch():
    program = (
        f"from app.cli.main import main; import sys; main({AUDIT.split()}, standalone_mode=False); "
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-P", "-c", program], capture_output=True).returncode == 0
