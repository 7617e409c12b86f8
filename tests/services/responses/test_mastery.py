import csv
import io
from statistics import fmean, median

import pytest
from pydantic import TypeAdapter

from app.core.cognitive.data.simulation import simulate
from app.services.responses.predictions import Recommendations
from app.services.serving.diagnoses import Summary
from tests.support.service import as_csv, problem, unique

# Concepts take turns over the exercises. This learner fails all of c1, passes all of c0, and has not tried c2.
LOPSIDED = [{"exercise_id": f"e{n:02}", "correct": n % 3 == 0} for n in range(24) if n % 3 < 2]


@pytest.fixture(scope="module")
def school(service):
    return service.upload(simulate(300, 36, 24, concepts=3, concept_spread=0.7, seed=9))


@pytest.mark.parametrize("backbone", ["auto", "irt-1pl", "irt-3pl", "mirt", "concept", "ncdm"])
def test_every_backbone_goes_through_every_step_and_call(service, school, backbone):
    name = unique()
    service.run_job("pipeline", dataset=school, model=name, backbone=backbone)
    version = service.call("GET", f"/models/{name}/versions/2")
    tried = [trial["backbone"] for trial in version["figures"]["backbone_trials"]]
    assert version["settings"]["backbone"] in (tried if backbone == "auto" else [backbone])
    found = service.diagnose(name, responses=LOPSIDED)
    assert [(c["concept_id"], c["assessed"], c["weak"]) for c in found["concepts"]] == [
        ("c0", True, False),
        ("c1", True, True),
        ("c2", False, False),
    ]
    assert all(0 < c["fair_mastery"] < 1 and c["mastery_standard_error"] > 0 for c in found["concepts"])
    better = service.diagnose(name, responses=[*LOPSIDED, {"exercise_id": "e02", "correct": 1}])
    assert better["proficiency"] > found["proficiency"]
    learner = {"model": name, "learner_id": "u007"}
    (best,) = service.call("POST", "/recommend", learner | {"count": 1})["recommendations"]
    pairs = [{"learner_id": "u007", "exercise_id": best["exercise_id"]}]
    (predicted,) = service.call("POST", "/predict", {"model": name, "pairs": pairs})["predictions"]
    assert predicted["probability"] == pytest.approx(best["probability"], abs=1e-4)
    assert service.call("GET", f"/models/{name}/versions/2/exercises")["total"] == 36


def test_a_request_can_name_its_concepts(service, trained):
    every = service.diagnose(trained, responses=LOPSIDED)["concepts"]
    named = service.diagnose(trained, responses=LOPSIDED, concepts=["c2", "c0"])["concepts"]
    assert named == [pytest.approx(every[2], abs=1e-5), pytest.approx(every[0], abs=1e-5)]
    assert service.diagnose(trained, responses=[], concepts=[])["concepts"] == []
    request = {"model": trained, "responses": [], "concepts": ["c0", "c9"]}
    problem(service.client.post("/diagnose", json=request), 422, "`concepts[1]` is not a concept")


def test_a_class_is_summarised_from_its_learners_diagnoses(service, trained):
    learners = [{"learner_id": "nobody"}, *({"learner_id": f"u{n:04}"} for n in range(20)), {"responses": LOPSIDED}]
    request = {"model": trained, "learners": learners}
    summary = service.call("POST", "/diagnose/summary", request)
    assert summary == TypeAdapter(Summary).validate_python(summary, strict=True)
    each = service.call("POST", "/diagnose/batch", request)["diagnoses"][1:]
    assert (summary["learners"], summary["unknown_learners"]) == (21, [0])
    assert summary["proficiency"]["fair_mean"] == pytest.approx(fmean(d["fair_proficiency"] for d in each), abs=1e-5)
    for place, concept in enumerate(summary["concepts"]):
        own = [diagnosis["concepts"][place] for diagnosis in each]
        assert concept["mastery"]["quartiles"][1] == pytest.approx(median(c["mastery"] for c in own), abs=1e-5)
        assert [concept["weak_learners"], concept["assessed_learners"]] == [
            sum(c[flag] for c in own) for flag in ("weak", "assessed")
        ]
    problem(service.client.post("/diagnose/summary", json=request | {"learners": learners[:1]}), 404)
    problem(service.client.post("/diagnose/summary", json=request | {"learners": []}), 422, "empty")


def test_recommendations_start_with_the_weakness_and_keep_to_what_is_allowed(service, trained):
    def recommend(**fields):
        found = service.call("POST", "/recommend", {"model": trained, "responses": LOPSIDED, **fields})
        assert found == TypeAdapter(Recommendations).validate_python(found, strict=True)
        return found, [int(one["exercise_id"][1:]) for one in found["recommendations"]]

    found, numbers = recommend(count=100)
    assert (found["recommendations"][0]["weak_concept_id"], numbers[0] % 3) == ("c1", 1)
    assert sorted(numbers) == [n for n in range(40) if n >= 24 or n % 3]
    easy, hard = (recommend(concepts=["c2"], target_probability=target, count=3) for target in (0.9, 0.2))
    assert {n % 3 for n in easy[1] + hard[1]} == {2}
    assert easy[0]["recommendations"][0]["probability"] > hard[0]["recommendations"][0]["probability"] + 0.3
    found, numbers = recommend(exercises=["e00", "e05", "absent"])
    assert (numbers, found["unknown_exercises"]) == ([5], ["absent"])
    problem(service.client.post("/recommend", json={"model": trained, "learner_id": "nobody"}), 404)


def test_the_exercise_table_flags_a_wrong_key_and_a_thin_exercise(service):
    cohort = simulate(600, 12, 12, concepts=2, seed=10)
    attempts = cohort.log.attempts
    attempts.correct[attempts.exercise == 3] ^= True
    name = service.upload(cohort)
    service.call("POST", f"/datasets/{name}/responses", content=as_csv((f"u00{n}", "=thin", 1) for n in range(5)))
    service.run_job("pretrain", dataset=name, model=name, backbone="irt")
    path = f"/models/{name}/versions/1/exercises"
    page = service.call("GET", path)
    by_id = {one["exercise_id"]: one for one in page["items"]}
    assert [(key, one["thin"], one["suspect"]) for key, one in by_id.items() if one["thin"] or one["suspect"]] == [
        ("=thin", True, False),
        ("e03", False, True),
    ]
    assert (by_id["=thin"]["response_count"], by_id["=thin"]["concepts"], by_id["e01"]["concepts"]) == (5, [], ["c1"])
    assert by_id["e01"]["difficulty"] == pytest.approx(-by_id["e01"]["intercept"] / by_id["e01"]["slope"], abs=1e-4)
    assert "difficulty = -intercept / slope" in page["formula"]
    assert service.call("GET", f"{path}?offset=2&limit=3")["items"] == page["items"][2:5]
    text = service.client.get(f"{path}?format=csv").text
    assert text == service.client.get(path, headers={"Accept": "text/csv"}).text
    rows = list(csv.DictReader(io.StringIO(text)))
    assert (len(rows), rows[0]["exercise_id"], float(rows[2]["slope"])) == (13, "'=thin", by_id["e01"]["slope"])
    assert service.diagnose(name, responses=[{"exercise_id": "=thin", "correct": 0}])["ability"] < 0
