import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy.special import expit

from app.services.sessions.shapes import SessionState
from tests.support.service import as_csv, problem, unique

STATED = {"parameterisation": "difficulty", "scaling": 1.702, "prior_mean": 0, "prior_sd": 1}
ITEMS = [(f"i{n}", 0.6 + n % 5 / 5, n / 10 - 2, 0.2) for n in range(40)]


@pytest.fixture
def bank(service):
    name = unique()
    made = service.call("POST", f"/models/{name}/versions", params=STATED, content=as_csv(ITEMS, "item,a,b,c"))
    assert made == {"version": 1, "live_version": 1, "ignored_columns": []}
    return name


def answer(service, state, correct=1):
    return service.call(
        "POST", f"/sessions/{state['id']}/responses", {"exercise_id": state["next_exercise_id"], "correct": correct}
    )


def sit(service, **settings):
    """Gives the last state and the answers. They are right and wrong in turn."""
    state, given = service.call("POST", "/sessions", settings), []
    while state["next_exercise_id"]:
        given.append({"exercise_id": state["next_exercise_id"], "correct": len(given) % 2 == 0})
        state = answer(service, state, given[-1]["correct"])
    return state, given


def test_an_imported_bank_diagnoses_by_its_stated_formula(service, bank):
    grid, (_, a, b, c) = np.linspace(-6, 6, 2001), np.array(ITEMS[5:35:6], object).T
    chance = c[:, None] + (1 - c[:, None]) * expit((1.702 * a[:, None] * (grid - b[:, None])).astype(float))
    posterior = np.exp(-(grid**2) / 2) * chance[:3].prod(0) * (1 - chance[3:]).prod(0)
    responses = [{"exercise_id": item[0], "correct": n < 3} for n, item in enumerate(ITEMS[5:35:6])]
    assert service.diagnose(bank, responses=responses)["ability"] == pytest.approx(
        np.average(grid, weights=posterior), abs=1e-3
    )
    assert "i39" in service.client.get(f"/models/{bank}/versions/1/report").text
    for query, words in (
        ({}, "add `parameterisation`"),
        ({"scaling": 1}, "also needs `parameterisation`"),
        (STATED | {"scaling": 2}, "1.702"),
    ):
        problem(
            service.client.post(f"/models/{bank}/versions", params=query, content=as_csv(ITEMS, "item,a,b,c")),
            422,
            words,
        )


def test_a_test_ends_with_a_transcript_and_the_stateless_call_agrees(service, bank):
    state, given = sit(service, model=bank, learner_id="candidate", max_exercises=6)
    assert state == TypeAdapter(SessionState).validate_python(state, strict=True)
    assert (state["stop_reason"], len({one["exercise_id"] for one in given})) == ("max_exercises", 6)
    assert state["diagnosis"] == service.diagnose(bank, responses=given)
    assert service.call("GET", f"/sessions/{state['id']}") == state
    transcript = service.call("GET", f"/sessions/{state['id']}/transcript")
    assert (transcript["learner_id"], transcript["settings"]["max_exercises"]) == ("candidate", 6)
    for count, entry in enumerate(transcript["answers"]):
        before, after = (
            service.call("POST", "/next-exercise", {"model": bank, "responses": given[:n]}) for n in (count, count + 1)
        )
        assert (entry["exercise_id"], entry["correct"]) == (before["next_exercise_id"], given[count]["correct"])
        assert entry["ability"] == pytest.approx(after["diagnosis"]["ability"], abs=1e-4)
    problem(service.client.delete(f"/models/{bank}"), 409, "1 finished or running")
    assert len(service.call("POST", f"/models/{bank}/subject-access", {"id": "candidate"})["sessions"]) == 1
    assert service.call("POST", f"/models/{bank}/erasures", {"ids": ["candidate"]})["sessions"] == 1
    service.call("DELETE", f"/models/{bank}")


def test_finished_sessions_can_be_found_and_those_of_nobody_go_with_their_version(service, bank):
    service.call("POST", f"/models/{bank}/versions", params=STATED, content=as_csv(ITEMS, "item,a,b,c"))
    named, anonymous = (sit(service, model=f"{bank}@2", max_exercises=1, learner_id=one)[0] for one in ("a", None))
    sit(service, model=bank, max_exercises=1)
    problem(service.client.delete(f"/models/{bank}/versions/2"), 409, "1 finished or running")
    listed = service.call("GET", f"/models/{bank}/sessions?version=2")["items"]
    assert [(one["id"], one["learner_id"]) for one in listed] == [(named["id"], "a"), (anonymous["id"], None)]
    service.call("DELETE", f"/sessions/{named['id']}")
    service.call("DELETE", f"/models/{bank}/versions/2")
    assert service.call("GET", f"/models/{bank}/sessions")["total"] == 1


def test_a_repeat_changes_nothing_and_a_stray_answer_gets_409(service, bank):
    first = service.call("POST", "/sessions", {"model": bank, "max_exercises": 2})
    path, second = f"/sessions/{first['id']}/responses", answer(service, first)
    assert answer(service, first) == second
    for exercise, correct in ((first["next_exercise_id"], 0), ("i0", 1), ("absent", 1)):
        problem(
            service.client.post(path, json={"exercise_id": exercise, "correct": correct}),
            409,
            "not the one being asked",
        )
    last = answer(service, second)
    assert answer(service, second) == last
    problem(service.client.post(path, json={"exercise_id": "i0", "correct": 1}), 409, "over")
    assert service.call("GET", f"/sessions/{first['id']}") == last


def test_of_answers_that_race_one_is_stored_and_logged(service, own):
    name = own[0]
    state = service.call("POST", "/sessions", {"model": name, "learner_id": "racer", "log_responses": True})

    def send(correct):
        body = {"exercise_id": state["next_exercise_id"], "correct": correct}
        return service.client.post(f"/sessions/{state['id']}/responses", json=body).status_code

    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(send, [0, 1] * 3))
    (entry,) = service.call("GET", f"/sessions/{state['id']}/transcript")["answers"]
    assert statuses == ([409, 200] if entry["correct"] else [200, 409]) * 3
    assert service.call("GET", f"/datasets/{name}")["rows"] == 721


def test_history_is_used_and_answers_are_logged_only_when_asked(service, trained, cohort):
    seen = {exercise for learner, exercise, _ in cohort.rows() if learner == "u0300"}
    before, asked = (
        service.diagnose(trained, learner_id="u0300"),
        {"model": trained, "learner_id": "u0300", "max_exercises": 4},
    )
    assert sit(service, **asked)[0]["diagnosis"]["response_count"] == 4
    assert service.diagnose(trained, learner_id="u0300") == before
    state, given = sit(service, **asked, use_history=True, log_responses=True)
    assert seen.isdisjoint(one["exercise_id"] for one in given)
    assert state["diagnosis"] == service.diagnose(trained, learner_id="u0300")
    assert state["diagnosis"]["response_count"] == 29


def test_a_session_keeps_its_version_and_an_abandoned_one_expires(service, own):
    name = own[0]
    state = service.call("POST", "/sessions", {"model": name, "expires_after_seconds": 2})
    service.call("PUT", f"/models/{name}/aliases/live", {"version": 1})
    state = answer(service, state)
    assert state["version"] == 2
    problem(service.client.delete(f"/models/{name}/versions/2"), 409, "sessions")
    time.sleep(2)
    found = service.call("GET", f"/sessions/{state['id']}")
    assert (found["stop_reason"], found["next_exercise_id"]) == ("expired", None)
    body = {"exercise_id": state["next_exercise_id"], "correct": 1}
    problem(service.client.post(f"/sessions/{state['id']}/responses", json=body), 409, "expired")
    service.call("DELETE", f"/models/{name}/versions/2")


def test_the_exposure_cap_holds_across_sessions_that_run_at_once(service, bank):
    with ThreadPoolExecutor(4) as pool:
        tests = list(
            pool.map(
                lambda n: sit(
                    service, model=bank, max_exercises=3, max_exposure=0.25, excluded_exercises=[f"seen-{n}"]
                )[1],
                range(60),
            )
        )
    assert max(Counter(one["exercise_id"] for given in tests for one in given).values()) <= 0.25 * 60 + 4


def test_a_cut_score_gives_a_decision(service, bank):
    state = service.call("POST", "/sessions", {"model": bank, "cut_score": -0.5})
    while state["next_exercise_id"]:
        state = answer(service, state)
    assert (state["stop_reason"], state["passed"], state["pass_probability"] >= 0.95) == ("decision", True, True)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_exercises": 3, "quotas": [{"concept_id": "c0", "minimum": 4}]},
        {"allowed_exercises": ["e01"], "excluded_exercises": ["e01"]},
        {"use_history": True},
    ],
)
def test_settings_that_cannot_be_met_are_refused_at_the_start(service, trained, settings):
    problem(service.client.post("/sessions", json={"model": trained, **settings}), 422)


def test_history_and_logging_need_their_own_scopes(service, trained):
    headers, request = service.key("sessions"), {"model": trained, "learner_id": "u0005"}
    for option, scope in (("use_history", "`diagnose`"), ("log_responses", "`log`")):
        problem(service.client.post("/sessions", json=request | {option: True}, headers=headers), 403, scope)
    path = f"/sessions/{service.call('POST', '/sessions', request | {'use_history': True})['id']}/transcript"
    assert [len(service.call("GET", path, headers=own)["history"]) for own in (headers, {})] == [0, 25]
