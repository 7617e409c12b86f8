import numpy as np
import pytest
from pydantic import TypeAdapter
from sklearn.metrics import roc_auc_score

from app.services.serving.answers import Predictions
from tests.support.records import boosted_auc, students, table
from tests.support.service import problem, unique
from tests.support.simulated_records import simulate

FIRST = "label=outcome&positive=pass&id=student"
NEW = students(4000, seed=1)


@pytest.fixture(scope="module")
def passing(service):
    """A dataset in two uploads and a model, by one name, with the pipeline's result."""
    name, rows = unique(), students(4000)
    service.call("POST", f"/datasets/{name}/records?{FIRST}", content=table(rows[:3000]))
    service.call("POST", f"/datasets/{name}/records", [dict(reversed(row.items())) for row in rows[3000:]])
    return name, service.run_job("pipeline", dataset=name, model=name)


def predict(service, model, records):
    return service.call("POST", "/predict", {"model": model, "records": records})


def test_an_upload_reports_types_and_drops_what_is_protected(service):
    name, rows = unique(), students(200)
    receipt = service.call(
        "POST", f"/datasets/{name}/records?label=outcome&positive=pass&exclude=locker", content=table(rows)
    )
    assert receipt["features"] == {
        "grade": "numeric",
        "attendance": "numeric",
        "course": "categorical",
        "district": "categorical",
        "commute": "numeric",
    }
    assert receipt["ignored_because"] == {"Sex": "protected", "locker": "excluded", "student": "id-like"}
    assert sorted(receipt["ignored_columns"]) == ["Sex", "locker", "student"]
    assert (receipt["rows"], receipt["positives"]) == (200, sum(row["outcome"] == "pass" for row in rows))
    problem(service.client.post(f"/datasets/{name}/records", json=[rows[0] | {"grade": "good"}]), 422, "`grade`")
    problem(service.client.post(f"/datasets/{name}/responses", content="x"), 409, "holds records")
    assert service.call("GET", f"/datasets/{name}")["rows"] == 200
    service.call("DELETE", f"/datasets/{name}")


def test_the_fair_version_narrows_a_gap_that_it_never_saw(service, passing):
    truth, hidden = (
        np.array([row[name] == value for row in NEW]) for name, value in (("outcome", "pass"), ("Sex", "never-store-a"))
    )

    def judge(version, field):
        answer = predict(service, f"{passing[0]}@{version}", NEW)
        assert answer == TypeAdapter(Predictions).validate_python(answer, strict=True)
        assert answer["ignored_columns"] == ["student", "Sex", "outcome"]
        chance, yes = (np.array([p[name] for p in answer["predictions"]]) for name in (field, "predicted"))
        gap = sum(abs(yes[side & hidden].mean() - yes[side & ~hidden].mean()) for side in (truth, ~truth))
        return roc_auc_score(truth, chance), gap, yes.mean()

    (base_auc, base_gap, base_rate), (fair_auc, fair_gap, fair_rate) = (
        judge(1, "probability"),
        judge(2, "fair_probability"),
    )
    assert base_auc > boosted_auc(simulate(4000).records, simulate(4000, seed=1).records)
    assert fair_auc > 0.965 * base_auc
    assert fair_gap < base_gap - 0.05  # the core's tests judge the size of the cut, on 30,000 records
    assert fair_rate == pytest.approx(base_rate, abs=0.03)
    assert all(b"never-store" not in path.read_bytes() for path in service.home.iterdir())


def test_probability_is_the_base_versions(service, passing):
    base, fair = (predict(service, f"{passing[0]}@{version}", NEW[:200])["predictions"] for version in (1, 2))
    assert [one["probability"] for one in fair] == [one["probability"] for one in base]


def test_groups_are_readable_and_the_version_names_its_proxies(service, passing):
    name, made = passing
    matrix = service.call("GET", f"/pseudo-groups/{made['pseudo_groups']}")
    rows = service.call("GET", f"/pseudo-groups/{made['pseudo_groups']}/rows?limit=4000")["items"]
    south = matrix["names"].index("district = south")
    assert [row["id"] for row in rows if south in row["groups"]] == [
        r["student"] for r in students(4000) if r["district"] == "south"
    ]
    version = service.call("GET", f"/models/{name}/versions/2")
    assert (version["kind"], version["settings"]["method"], version["settings"]["trained_with_attributes"]) == (
        "records",
        "fairint",
        False,
    )
    drivers = version["figures"]["drivers"]
    assert drivers["widest_before"][0]["before"]["l_fair"] > 0
    assert {tie["column"] for head in drivers["proxies"] for tie in head["ties"]} & {"district", "commute"}


def test_steps_run_apart_with_another_method(service, passing):
    name = passing[0]
    matrix = service.run_job("group-inference", model=name, base_version=1, k=3)["pseudo_groups"]
    assert len(service.call("GET", f"/pseudo-groups/{matrix}")["sizes"]) == 3
    for fields, on in (({"method": "penalty"}, 1), ({"without": ["detection"], "alpha": 2}, 3)):
        number = service.run_job("fair-train", model=name, pseudo_groups=matrix, **fields)["version"]
        assert sum(service.call("GET", f"/models/{name}/versions/{number}")["settings"]["parts"].values()) == on


def test_nulls_and_new_categories_are_predicted_and_missing_columns_are_not(service, passing):
    name, record = passing[0], NEW[0]
    found = predict(service, name, [record | {"course": "astrology"}, dict.fromkeys(record), record])["predictions"]
    assert [p["unknown"] for p in found] == [["course"], [], []]
    assert all(0 < p["probability"] < 1 for p in found)
    (retyped,) = predict(service, name, [{key.upper(): f" {value} " for key, value in record.items()}])["predictions"]
    assert retyped["probability"] == pytest.approx(found[2]["probability"], abs=1e-5)
    lacking = {key: value for key, value in record.items() if key != "grade"}
    for records, words in (
        ([lacking], "`grade` is missing"),
        ([record, lacking], "Object 2 has no `grade`"),
        ([record | {"grade": "A"}], "`grade` is numeric"),
    ):
        problem(service.client.post("/predict", json={"model": name, "records": records}), 422, words)


def test_the_kinds_do_not_mix(service, passing, trained):
    name = passing[0]
    problem(service.client.post("/diagnose", json={"model": name, "responses": []}), 422, "is for records")
    problem(service.client.post("/predict", json={"model": trained, "records": []}), 422, "`pairs`")
    for dataset, model, fields, status, words in (
        (name, name, {"backbone": "irt"}, 422, "can be auto, mlp, autoint"),
        (name, name, {"solver": "gumbel"}, 422, "does not apply"),
        (trained, trained, {"method": "fairint"}, 422, "can be fairwisa"),
        (name, trained, {}, 409, "is for responses"),
    ):
        request = {"kind": "pipeline", "dataset": dataset, "model": model, **fields}
        problem(service.client.post("/jobs", json=request), status, words)
