"""What counts as a response, as a platform sees it."""

import pytest

from tests.support.service import as_csv, problem, unique

NOON = "2026-09-01T12:00:00Z"


def answers(*rows):
    return [{"exercise_id": exercise, "correct": correct, "timestamp": time} for exercise, correct, time in rows]


@pytest.fixture
def learner():
    return unique("learner")


@pytest.fixture(scope="module")
def name(service, small_cohort):
    name = service.upload(small_cohort)
    service.run_job("pretrain", dataset=name, model=name, backbone="irt")
    return name


@pytest.fixture
def log(service, name, learner):
    """Uploads some rows, and gives the receipt."""
    path = f"/datasets/{name}/responses"
    return lambda *rows: service.call("POST", path, [one | {"learner_id": learner} for one in answers(*rows)])


@pytest.fixture
def counts_as(service, name, learner):
    """Whether the learner, with any more inline, is diagnosed as one answer to `e01` would be."""

    def compare(correct, **asked):
        one = service.diagnose(name, responses=answers(("e01", correct, None)))
        return service.diagnose(name, learner_id=learner, **asked)["ability"] == one["ability"]

    return compare


def test_a_regrade_replaces_the_score_until_it_is_taken_back(service, name, learner, log, counts_as):
    log(("e01", 0, NOON))
    assert counts_as(1, responses=answers(("e01", 1, NOON)))
    regrade = log(("e01", 1, "2026-09-01T14:00:00+02:00"))
    assert (regrade["replaced"], regrade["duplicates"], counts_as(1)) == (1, 0, True)
    held = service.call("POST", f"/datasets/{name}/subject-access", {"id": learner})
    assert [[row["correct"] for row in held[part]] for part in ("rows", "superseded_rows")] == [[True], [False]]
    service.call("DELETE", f"/datasets/{name}/uploads/{regrade['upload']}")
    assert counts_as(0)


def test_a_row_that_is_sent_again_changes_nothing(service, name, learner, log):
    rows = [("e01", 0, NOON), ("e01", 1, NOON), ("e02", 1, NOON)]
    log(*rows)
    before, total = service.diagnose(name, learner_id=learner), service.call("GET", f"/datasets/{name}")["rows"]
    assert service.diagnose(name, learner_id=learner, responses=answers(rows[1])) == before
    assert [log(*again)["duplicates"] for again in (rows[1:2], rows)] == [1, 3]
    assert service.diagnose(name, learner_id=learner) == before
    assert service.call("GET", f"/datasets/{name}")["rows"] == total


@pytest.mark.parametrize(
    ("first", "second", "counted"),
    [
        (NOON, "2026-09-01T12:30:00Z", 0),
        (NOON, "2026-09-01T12:30:01Z", 1),
        (NOON, None, 1),
        ("2026-09-01", "2026-09-01", 0),
        ("2026-09-01T00:00:00Z", "2026-09-01T00:00:00Z", 1),
        ("2026-09-01 00:00:00", "2026-09-01 00:00:00", 0),
        (1000, 5000, 0),
        (1, 1, 0),
    ],
    ids=["a retry", "a return", "a return now", "a date", "midnight", "a date from pandas", "an order", "a tie"],
)
def test_a_second_attempt_counts_only_as_a_return_or_a_correction(log, counts_as, first, second, counted):
    log(("e01", 0, first))
    assert counts_as(counted, responses=answers(("e01", 1, second)))
    log(("e01", 1, second))
    assert counts_as(counted)


def test_a_time_in_the_future_is_refused_inline_as_in_a_file(service, name):
    (late,) = answers(("e01", 1, "2199-01-01T00:00:00Z"))
    problem(service.client.post("/diagnose", json={"model": name, "responses": [late]}), 422, "timestamp", "future")
    problem(service.client.post(f"/datasets/{name}/responses", json=[late | {"learner_id": "a"}]), 422, "future")


def test_a_learner_who_is_named_again_in_a_batch_is_read_once(service, name, learner):
    service.call(
        "POST", f"/datasets/{name}/responses", content=as_csv((learner, f"e0{n % 9}", n % 2) for n in range(3000))
    )
    asked = {
        "model": name,
        "learners": [{"learner_id": learner}, {"learner_id": "nobody"}, {"learner_id": "u01"}] * 1000,
    }
    found = service.call("POST", "/diagnose/batch", asked)["diagnoses"]
    assert found[-3::2] == [service.diagnose(name, learner_id=one) for one in (learner, "u01")]
    summary = service.call("POST", "/diagnose/summary", asked | {"learners": asked["learners"][:4]})
    assert (summary["learners"], summary["unknown_learners"]) == (3, [1])
    assert summary["proficiency"]["quartiles"][1] == found[0]["proficiency"]
    varied = [{"learner_id": learner, "responses": answers(("e01", 1, None))}] * 1000
    problem(service.client.post("/diagnose/batch", json=asked | {"learners": varied}), 413, "in parts")
