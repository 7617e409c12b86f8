import pytest
from pydantic import TypeAdapter

from app.services.serving.answers import Predictions
from app.services.serving.diagnoses import Diagnoses, Diagnosis
from tests.support.service import problem, unique


def answers(*pairs):
    return [{"exercise_id": exercise, "correct": correct} for exercise, correct in pairs]


def log(service, dataset, rows):
    """Logs (exercise, correct[, timestamp]) for a new learner, and gives their id."""
    learner = unique("learner")
    names = ("learner_id", "exercise_id", "correct", "timestamp")
    service.call(
        "POST", f"/datasets/{dataset}/responses", [dict(zip(names, (learner, *row), strict=False)) for row in rows]
    )
    return learner


def test_logged_and_inline_responses_take_one_path(service, trained, cohort):
    history = answers(*((exercise, correct) for learner, exercise, correct in cohort.rows() if learner == "u0042"))
    logged = service.diagnose(trained, learner_id="u0042")
    assert logged == service.diagnose(trained, responses=history[::-1])
    assert logged == TypeAdapter(Diagnosis).validate_python(logged, strict=True)
    assert logged["response_count"] == sum(concept["response_count"] for concept in logged["concepts"]) == 25
    assert abs(logged["ability"] - cohort.ability[42]) < 3 * logged["ability_standard_error"]


def test_a_fair_version_has_its_bases_plain_fields(service, trained):
    base, fair = (service.diagnose(f"{trained}@{n}", responses=answers(("e01", 0), ("e02", 0))) for n in (1, 2))
    assert base["fair_proficiency"] is None
    assert fair["fair_proficiency"] > fair["proficiency"]
    concepts = [concept | {"fair_mastery": None} for concept in fair["concepts"]]
    assert fair | {"version": 1, "fair_proficiency": None, "concepts": concepts} == base


def test_a_new_learner_is_diagnosed_at_once_and_inline_responses_are_not_stored(service, trained):
    learner = log(service, trained, [("e01", 1), ("e02", 1)])
    before = service.diagnose(trained, learner_id=learner)
    more = service.diagnose(trained, learner_id=learner, responses=answers(("e03", 1)))
    assert 0 < before["ability"] < more["ability"]
    assert service.diagnose(trained, learner_id=learner) == before


def test_no_responses_give_the_prior_and_no_evidence_is_an_error(service, trained):
    prior = service.diagnose(trained, learner_id="nobody", responses=[])
    assert (prior["ability"], prior["ability_standard_error"]) == pytest.approx((0, 1), abs=1e-4)
    assert "nobody" not in problem(
        service.client.post("/diagnose", json={"model": trained, "learner_id": "nobody"}), 404
    )
    problem(service.client.post("/diagnose", json={"model": trained}), 422, "learner_id", "responses")


def test_retries_do_not_count_and_coming_back_does(service, trained):
    def same(rows, counted, repeats):
        found = service.diagnose(trained, learner_id=log(service, trained, rows))
        assert found == service.diagnose(trained, responses=answers(*counted)) | {"repeated_attempts": repeats}

    same([("e01", 0), ("e01", 0), ("e01", 1)], [("e01", 0)], 2)
    same([("e01", 0), ("e02", 1), ("e01", 1)], [("e01", 1), ("e02", 1)], 1)
    same([("e01", 1, "2024-01-03"), ("e01", 0, "2024-01-01"), ("e02", 1, "2024-01-02")], [("e01", 1), ("e02", 1)], 1)


def test_as_of_leaves_out_what_came_later(service, trained):
    learner = log(
        service, trained, [("e01", 1, "2024-01-01T10:00:00Z"), ("e02", 1, "2024-01-01T12:00:00+01:00"), ("e03", 1)]
    )
    moments = ["2023-01-01T00:00:00Z", "2024-01-01T10:59:59Z", "2024-01-01T11:00:00", "2199-01-01T00:00:00Z", None]
    batch = {"model": trained, "learners": [{"learner_id": learner, "as_of": moment} for moment in moments]}
    assert [found["response_count"] for found in service.call("POST", "/diagnose/batch", batch)["diagnoses"]] == [
        0,
        1,
        2,
        3,
        3,
    ]


def test_unknown_exercises_are_listed_and_do_not_count(service, trained):
    learner = log(service, trained, [("e01", 1), ("brand-new", 1)])
    found = service.diagnose(trained, learner_id=learner, responses=answers((1.50, 0)))
    assert found == service.diagnose(trained, responses=answers(("e01", 1))) | {
        "unknown_exercises": ["1.5", "brand-new"]
    }


def test_a_json_number_is_taken_as_its_text(service, trained):
    service.call(
        "POST", f"/datasets/{trained}/responses", content='[{"learner_id": 1.50, "exercise_id": "e01", "correct": 1}]'
    )
    body = '{"model": "%s", "learner_id": %s}'
    assert service.call("POST", "/diagnose", content=body % (trained, "1.50"))["response_count"] == 1
    problem(service.client.post("/diagnose", content=body % (trained, "1.5")), 404)


def test_a_batch_answers_in_order_and_an_unknown_learner_fails_no_one(service, trained):
    learners = [
        {"learner_id": "u0009"},
        {"learner_id": "nobody"},
        {"responses": answers(("e01", 1))},
        {"learner_id": "u0001"},
    ]
    learners.append({"learner_id": "u0009", "responses": answers(("other", 1))})
    found = service.call("POST", "/diagnose/batch", {"model": trained, "learners": learners})
    assert found == TypeAdapter(Diagnoses).validate_python(found, strict=True)
    assert found["diagnoses"][1]["error"]["type"] == "urn:fairdiag:problem:unknown-learner"
    for place in (0, 2, 3, 4):
        alone = service.diagnose(trained, **learners[place])
        for field in ("ability", "fair_proficiency", "response_count"):
            assert found["diagnoses"][place][field] == pytest.approx(alone[field], abs=1e-5)
    assert service.call("POST", "/diagnose/batch", {"model": trained, "learners": []})["diagnoses"] == []


def test_predictions_hold_the_positive_rate_and_say_what_is_unknown(service, trained):
    pairs = [{"learner_id": f"u{u:04}", "exercise_id": f"e{e:02}"} for u in range(249) for e in range(40)]
    pairs += [
        {"learner_id": u, "exercise_id": e} for u, e in [("nobody", "e01"), ("u0001", "nothing"), ("nobody", "nothing")]
    ]
    found = [service.call("POST", "/predict", {"model": f"{trained}@{n}", "pairs": pairs}) for n in (1, 2)]
    assert found[1] == TypeAdapter(Predictions).validate_python(found[1], strict=True)
    base, fair = (answer["predictions"] for answer in found)
    assert [p["probability"] for p in base] == [p["probability"] for p in fair]
    assert all(p["predicted"] == (p["probability"] >= 0.5) and p["fair_probability"] is None for p in base)
    assert sum(p["predicted"] for p in fair) == pytest.approx(sum(p["predicted"] for p in base), rel=0.05)
    assert [p["unknown"] for p in fair[-4:]] == [[], ["learner_id"], ["exercise_id"], ["learner_id", "exercise_id"]]
    assert service.call("POST", "/predict", {"model": trained, "pairs": []})["predictions"] == []
    problem(service.client.post("/predict", json={"model": trained, "pairs": pairs * 2}), 422, "10000")


@pytest.mark.parametrize(
    ("label", "words"),
    [("x", "no model"), ("@9", "no version 9"), ("@99999999999999", "no version"), ("@next", "no alias `next`")],
)
def test_an_unknown_model_or_version_is_named(service, trained, label, words):
    problem(service.client.post("/diagnose", json={"model": trained + label, "responses": []}), 404, words)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"model": "m", "responses": [{"exercise_id": "secret", "correct": 0.5}]}', ["responses[0].correct"]),
        ('{"model": "m", "responses": [{"exercise_id": "secret", "correct": NaN}]}', ["responses[0].correct"]),
        ('{"model": "m", "learner_id": "a", "gender": "secret"}', ["gender", "no such field"]),
        ('{"model": "m", "learner_id": "secret\\u0000"}', ["learner_id"]),
        ('{"model": "m", "learner_id": "secret\\ud800"}', ["learner_id"]),
        ('{"model": secret', ["not JSON", "column 11"]),
        ("[" * 100_000, ["nested"]),
        ("", ["body", "required"]),
        ('["secret"]', ["JSON object"]),
    ],
    ids=["half", "nan", "attribute", "nul", "surrogate", "broken", "deep", "empty", "list"],
)
def test_a_bad_request_is_explained_and_not_echoed(service, body, words):
    assert "secret" not in problem(service.client.post("/diagnose", content=body), 422, *words)
