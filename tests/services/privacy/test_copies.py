"""Every place that holds a learner, against every way that data is removed."""

from dataclasses import dataclass

import pytest

from tests.support.service import problem, unique

PLACES = {"rows", "superseded_rows", "pseudo_groups", "learner_parameters", "sessions", "history"}


@dataclass
class Held:
    name: str
    learner: str
    uploads: list[int]
    matrix: int
    session: str


@pytest.fixture
def held(service, small_cohort):
    """A learner who is in every place."""
    name, learner = service.upload(small_cohort), unique("child")
    row = {"learner_id": learner, "exercise_id": "e01", "timestamp": "2024-03-01T10:00:00Z"}
    uploads = [service.call("POST", f"/datasets/{name}/responses", [row | {"correct": n}])["upload"] for n in (0, 1)]
    made = service.run_job("pipeline", dataset=name, model=name, backbone="irt", method="fairwisa-published", alpha=1)
    start = {"model": name, "learner_id": learner, "use_history": True}
    session = service.call("POST", "/sessions", start, headers={"Idempotency-Key": learner})["id"]
    found = Held(name, learner, uploads, made["pseudo_groups"], session)
    assert places(service, found) == PLACES
    return found


def places(service, held):
    owner = "datasets" if service.client.get(f"/datasets/{held.name}").is_success else "models"
    found = service.call("POST", f"/{owner}/{held.name}/subject-access", {"id": held.learner})
    found["history"] = [row for session in found["sessions"] for row in session["history"]]
    return {place for place in PLACES if found[place]}


def test_an_erasure_empties_every_place(service, held):
    service.call("POST", f"/datasets/{held.name}/erasures", {"ids": [held.learner]})
    assert (places(service, held), service.holds(held.learner)) == (set(), False)
    start = {"model": held.name, "learner_id": held.learner, "use_history": True}
    problem(service.client.post("/sessions", json=start, headers={"Idempotency-Key": held.learner}), 404)


@pytest.mark.parametrize("removed", ["uploads", "dataset"])
def test_withdrawn_answers_leave_only_the_session_and_it_no_longer_rests_on_them(service, held, removed):
    for path in [f"/uploads/{number}" for number in held.uploads] if removed == "uploads" else [""]:
        service.call("DELETE", f"/datasets/{held.name}{path}")
    assert places(service, held) == {"sessions"}
    state = service.call("GET", f"/sessions/{held.session}")
    assert (state["diagnosis"]["response_count"], state["diagnosis"]["fair_proficiency"]) == (0, None)
    service.call(
        "POST", f"/sessions/{held.session}/responses", {"exercise_id": state["next_exercise_id"], "correct": 1}
    )
    service.call("DELETE", f"/sessions/{held.session}")
    assert not service.holds(held.learner)


def test_deleting_a_session_a_matrix_or_a_version_removes_its_own_copy(service, held):
    service.call("PUT", f"/models/{held.name}/aliases/live", {"version": 1})
    left = set(PLACES)
    for path, gone in (
        (f"/sessions/{held.session}", {"sessions", "history"}),
        (f"/pseudo-groups/{held.matrix}", {"pseudo_groups"}),
        (f"/models/{held.name}/versions/2", {"learner_parameters"}),
    ):
        service.call("DELETE", path)
        assert places(service, held) == (left := left - gone)


def test_deleting_a_model_leaves_only_the_log(service, held):
    service.call("DELETE", f"/sessions/{held.session}")
    service.call("DELETE", f"/models/{held.name}")
    assert places(service, held) == {"rows", "superseded_rows"}


def test_a_session_keeps_the_scores_that_it_began_with(service, held):
    row = {"learner_id": held.learner, "exercise_id": "e01", "timestamp": "2024-03-01T10:00:00Z", "correct": 0}
    before = service.call("GET", f"/sessions/{held.session}")
    service.call("POST", f"/datasets/{held.name}/responses", [row, row | {"exercise_id": "e02"}])
    assert service.call("GET", f"/sessions/{held.session}") == before


def test_a_matrix_whose_base_version_was_deleted_still_goes_with_an_upload(service, held):
    service.call("DELETE", f"/models/{held.name}/versions/1")
    service.call("DELETE", f"/datasets/{held.name}/uploads/{held.uploads[0]}")
    assert "pseudo_groups" not in places(service, held)


def test_a_retry_restores_no_one_even_after_its_upload_was_taken_back(service):
    path, learner, header = f"/datasets/{unique()}", unique("child"), {"Idempotency-Key": "k"}
    rows = [{"learner_id": one, "exercise_id": "e", "correct": 1} for one in (learner, "other")]
    service.call("POST", f"{path}/responses", rows, headers=header)
    service.call("POST", f"{path}/erasures", {"ids": [learner]})
    service.call("DELETE", f"{path}/uploads/1")
    problem(service.client.post(f"{path}/responses", json=rows, headers=header), 409, "erased")
    assert (service.holds(learner), service.call("GET", path)["rows"]) == (False, 0)
