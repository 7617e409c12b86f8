import numpy as np
import pytest

from app.core.cognitive.data.simulation import simulate
from app.core.evaluation.baselines.registry import RECORDS, RESPONSES
from tests.support import simulated_records
from tests.support.training import brief_training


@pytest.fixture
def log(write):
    cohort = simulate(500, 20, 16, group_gap=1.2, seed=1)
    write(
        "log.csv", **dict(zip(("learner_id", "exercise_id", "correct"), zip(*cohort.rows(), strict=True), strict=True))
    )
    write("a.csv", learner_id=cohort.log.learner_ids, group=cohort.hidden_group)


@pytest.fixture
def records(write):
    made = simulated_records.simulate(700, disadvantage=2.5)
    columns = made.records.table.columns
    features = {"grade": columns["grade"].values, "district": columns["district"].codes}
    write("r.csv", **features, group=made.hidden, passed=made.records.label)


def test_every_method_runs_on_a_log(fairdiag, folder, log):
    found = fairdiag("compare log.csv --attributes a.csv --seeds 1 --json --html c.html --max-relative-auc-loss 0.04")
    methods = {method["name"]: method for method in found["methods"]}
    assert list(methods) == [method.name for method in RESPONSES.methods]
    base, default, published = (methods[name] for name in ("base", "fairwisa", "fairwisa-published"))
    assert default["auc"] == pytest.approx(0.96 * base["auc"])
    assert all(
        methods[name]["gap"] < 0.8 * base["gap"] for name in ("fairwisa", "fairwisa-published", "shrinkage", "f-attr")
    )
    assert default["reordered"] < 0.01 < published["reordered"]
    exact, gumbel = found["pseudo_groups"]
    # Groups 1.2 apart match a split at the median ability 77% of the time, if ability is known exactly.
    assert 0.65 < exact["accuracy"] < 0.77
    assert exact["chance"] == pytest.approx(0.5, abs=0.01)
    assert exact["association"] == pytest.approx(2 * exact["accuracy"] - 1, abs=0.01)  # for two even splits
    assert gumbel["accuracy"] >= gumbel["chance"]
    assert "Pairs reordered" in (folder / "c.html").read_text()


@brief_training()
def test_every_method_runs_on_records_and_the_attribute_is_no_feature(fairdiag, records):
    found = fairdiag("compare r.csv --label passed --attributes r.csv --attribute group --seeds 1 --json")
    methods = {method["name"]: method for method in found["methods"]}
    assert list(methods) == [method.name for method in RECORDS.methods]
    assert all(method["error"] is None and method["auc"] > 0.6 for method in methods.values())
    assert not any("group" in row["pseudo_groups"] for row in found["pseudo_groups"])
    assert methods["shrinkage"]["gap"] == methods["base"]["gap"]
    assert (
        methods["pr"]["curve"][-1]["attributes"]["group"]["demographic_parity"]
        < methods["base"]["attributes"]["group"]["demographic_parity"]
    )


def test_methods_and_sweeps_can_be_chosen(fairdiag, log):
    text = fairdiag("compare log.csv --attributes a.csv --seeds 1 --methods shrinkage --sweeps k")
    assert "By k" in text
    assert "eiil" not in text
    assert "Choose from base, default" in fairdiag("compare log.csv --attributes a.csv --methods fc", status=1)


def test_a_bundle_and_a_log_stand_in_for_predictions(fairdiag, log):
    fairdiag("train log.csv --backbone irt --alpha 4 --out fair --base-out base")
    found = fairdiag("audit fair log.csv --base base --attributes a.csv --json")
    assert found["attributes"]["group"]["change"]["eo"]["high"] < 0
    fairdiag("predict base log.csv --pairs log.csv --out seen.csv")
    assert found["base"]["auc"] < fairdiag("audit seen.csv --attributes a.csv --json")["auc"] - 0.03
    assert "is a bundle" in fairdiag("audit fair --attributes a.csv", status=1)


@brief_training()
def test_a_bundle_and_records_give_the_audit_of_their_predictions(fairdiag, records):
    fairdiag("train r.csv --label passed --exclude group --backbone mlp --method penalty --out fair")
    fairdiag("predict fair r.csv --out p.csv")
    direct, stepwise = (
        fairdiag(f"audit {files} --attributes r.csv --attribute group --json") for files in ("fair r.csv", "p.csv")
    )
    assert direct["attributes"] == stepwise["attributes"]
    assert direct["join"]["joined"] == 700


@brief_training()
def test_training_reads_an_attribute_as_an_audit_does(fairdiag, write, records):
    """Records with no ids are joined by row, whatever ids the attributes have."""
    group = simulated_records.simulate(700, disadvantage=2.5).hidden.astype(int)
    write("clean.csv", sex=np.array(["female", "male"])[group])
    typed = np.array(["female", "male", "Female", " MALE"])[group + 2 * (np.arange(700) % 2)]
    write("typed.csv", id=np.arange(700) + 1, town=np.arange(700) % 3, sex=typed)
    train = "train r.csv --label passed --exclude group --backbone mlp --attributes"
    assert "name the attributes with --attribute" in fairdiag(f"{train} typed.csv --out typed", status=1)
    fairdiag(f"{train} clean.csv --out clean")
    fairdiag(f"{train} typed.csv --attribute sex --out typed")
    assert fairdiag("predict typed r.csv") == fairdiag("predict clean r.csv")
