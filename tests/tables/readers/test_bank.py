import io

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.integrate import simpson
from scipy.special import expit
from scipy.stats import norm

from app.core.cognitive.adaptive.rules import Rules
from app.core.cognitive.adaptive.step import AdaptiveTest, evidence_of
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import infer_groups
from app.core.cognitive.scoring.recommendation import recommend
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError
from app.problems import UnreadableFileError
from app.services.responses.banks import read_bank
from app.services.responses.exercises import exercise_table
from app.tables.formats.writing import as_file
from app.tables.readers.bank import BankOptions
from tests.support.banks import answered, bank

USUAL = {"parameterisation": "difficulty", "scaling": 1, "prior_mean": 0, "prior_sd": 1}
A, B, C = np.array([[0.8, 1.4, 1.1, 0.6], [-1.0, 0.3, 1.2, 0.0], [0.2, 0.0, 0.25, 0.1]])
ANSWERS = [(0, True), (1, True), (2, False)]


def read(text, **options):
    model, _ = read_bank(io.BytesIO(text.encode()), BankOptions(**USUAL | options), max_bytes=1 << 20)
    return ResponseScorer(ResponseModel.from_bytes(model.to_bytes()))


def table(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip("pqrs", *columns, strict=True))])


@pytest.mark.parametrize(
    ("text", "options", "slope", "guessing", "backbone"),
    [
        (table("item,a,b,c", A, B, C), {"scaling": 1.702}, 1.702 * A, C, "irt-3pl"),
        (table("item,a1,d,g,u", A, -A * B, C, [1] * 4), {"parameterisation": "intercept"}, A, C, "irt-3pl"),
        (table("item,a,b", A, B), {"prior_mean": 0.7, "prior_sd": 1.5}, A, 0, "irt"),
        (table("item,b", B), {"irt_model": "1PL", "prior_sd": 2}, 1, 0, "irt-1pl"),
    ],
)
def test_scores_are_the_exact_posteriors(text, options, slope, guessing, backbone):
    scorer, grid = read(text, **options), np.linspace(-15, 15, 3001)
    chance = guessing + (1 - guessing) * expit(slope * (grid[:, None] - B))
    density = norm.pdf(grid, options.get("prior_mean", 0), options.get("prior_sd", 1))
    density *= chance[:, 0] * chance[:, 1] * (1 - chance[:, 2])
    mean, square, share, last = simpson(density * [grid, grid**2, chance.mean(1), chance[:, 3]]) / simpson(density)
    responses = scorer.evidence(evidence_of(ANSWERS), 1)
    found = scorer.diagnose(responses)
    assert scorer.model.backbone.name == backbone
    assert found.ability[0] == pytest.approx(mean, abs=1e-4)
    assert found.ability_standard_error[0] == pytest.approx(np.sqrt(square - mean**2), abs=1e-4)
    assert found.share_right[0, 0] == pytest.approx(share, abs=1e-4)
    assert scorer.predict(responses, *np.array([[0], [3]], np.int32)).probability[0] == pytest.approx(last, abs=0.01)


def test_a_bank_keeps_its_own_scale_everywhere():
    standard, scaled = (
        read(table("item,a,b", A, B)),
        read(table("item,a,b", A / 100, 500 + 100 * B), prior_mean=500, prior_sd=100),
    )
    one = AdaptiveTest(standard, Rules(cut_score=0.5, target_standard_error=0.8)).step(ANSWERS)
    other = AdaptiveTest(scaled, Rules(cut_score=550, target_standard_error=80)).step(ANSWERS)
    assert (other.ability, other.standard_error) == pytest.approx((500 + 100 * one.ability, 100 * one.standard_error))
    assert (other.stop_reason, other.pass_probability) == ("standard_error", pytest.approx(one.pass_probability))
    listed = exercise_table(scaled).to_pydict()
    assert listed["difficulty"] == pytest.approx(500 + 100 * B, abs=1e-3)
    assert not any(listed["thin"] + listed["suspect"] + listed["response_count"])
    assert [one.exercise for one in recommend(scaled, evidence_of(ANSWERS))] == [3, 2]


@pytest.mark.parametrize("parameterisation", ["difficulty", "intercept"])
def test_an_exported_list_of_exercises_reads_back(parameterisation):
    text = "item,a,b,c,skill\n-7,1.2,0.5,0.2,=x\n-7,1.2,0.5,0.2,Brüche [1/2]\n007,0.9,-1,,\n7,1,2,0.1,=x\n"
    listed = exercise_table(read(text))
    assert [(row["exercise_id"], row["concepts"]) for row in listed.to_pylist()] == [
        ("-7", ["=x", "Brüche [1/2]"]),
        ("007", []),
        ("7", ["=x"]),
    ]
    exported = b"".join(as_file([listed], "csv")).decode()
    assert exercise_table(read(exported, parameterisation=parameterisation)) == listed


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("item,a,b\nx,1,0\ny,-0.4,1\n", {}, "Line 3: column `a` is 0 or less"),
        ("item,a,b\nx,1,0\ny,1,NA\n", {}, "Line 3: column `b` is not a usable number"),
        ("item,a,b,c\nx,1,0,-1.4\n", {}, "Line 2: column `c` is not a chance"),
        ("item,a,b,c,d\nx,1,0,0.1,0.95\n", {}, "Line 2: column `d` is an upper asymptote"),
        ("item,a1,a2,d\nx,1,0.4,0\n", {"parameterisation": "intercept"}, "second dimension"),
        ("item,a,b\nx,1,0\nx,1,0.5\n", {}, "Line 3: an earlier row"),
        ("item,a,b\nx,1,0\nTotal,1,0\n", {}, "Line 3: column `item` names a summary"),
        ("item,disc,b\nx,1.3,0\n", {}, "`slope=NAME`"),
        ("item,a,d\nx,1,0\n", {}, "no column `difficulty`"),
        ("item,a,b,c\nx,1,0,0.2\n", {"irt_model": "2PL"}, "holds a 3PL"),
        ("item,a,b\nx,1,0\n", {"intercept": "b"}, "`parameterisation` is difficulty"),
        ('item,a,b\nx,"1,250",0\n', {}, "`decimal=comma`"),
    ],
)
def test_what_would_give_wrong_scores_is_refused(text, options, message):
    with pytest.raises(UnreadableFileError, match=message):
        read(text, **options)


def test_the_meaning_of_the_numbers_must_be_stated_and_must_fit():
    for name in USUAL:
        with pytest.raises(ValidationError, match=name):
            BankOptions(**{other: value for other, value in USUAL.items() if other != name})
    with pytest.raises(UnsuitableDataError, match="on the scale of the parameters"):
        read(table("item,a,b", A / 100, 500 + 100 * B))


def test_a_bank_cannot_stand_in_for_pretraining():
    with pytest.raises(UnsuitableDataError, match="Pretrain on a dataset first"):
        infer_groups(bank(30), Cohort.of(answered(range(30), 20)))
