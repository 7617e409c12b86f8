"""Calls that are served together get what they would get alone."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from sqlalchemy.exc import OperationalError

from app.api.batcher import MOST, Batcher, in_turn
from tests.support.service import as_csv, problem, unique


def gathered(work, items, lanes=("one",), **options):
    async def calls():
        batcher = Batcher()
        each = (batcher.run(work, item=item, lane=lanes[at % len(lanes)], **options) for at, item in enumerate(items))
        return await asyncio.gather(*each, return_exceptions=True)

    return asyncio.run(calls())


@pytest.mark.parametrize("in_thread", [False, True])
def test_a_batch_is_bounded_and_has_one_lane(in_thread):
    found = gathered(
        lambda items: [(item, {one % 2 for one in items}, len(items)) for item in items],
        range(2 * MOST + 6),
        lanes=("even", "odd"),
        in_thread=in_thread,
    )
    assert found == [(n, {n % 2}, MOST if n < 2 * MOST else 3) for n in range(2 * MOST + 6)]


def test_a_fault_fails_only_its_own_call():
    first, second, third = gathered(lambda items: [1 / item for item in items], [2, 0, 4])
    assert (first, type(second), third) == (0.5, ZeroDivisionError, 0.25)


def test_a_batch_whose_commit_may_have_gone_through_is_not_repeated():
    tries = []

    def work(items):
        tries.append(items)
        raise OperationalError("COMMIT", None, Exception())

    assert [type(one) for one in gathered(work, [1, 2])] == [OperationalError] * 2
    assert tries == [[1, 2]]


@pytest.mark.parametrize(
    ("fault", "stored"), [(ValueError(), [0, 2]), (OperationalError("COMMIT", None, Exception()), [0])]
)
def test_calls_that_commit_in_turn_are_stored_once_and_answered_whatever_follows(fault, stored):
    committed = []

    def start(item):
        if item == 1:
            raise fault
        committed.append(item)
        return item

    calls = [partial(start, n) for n in range(3)]
    assert gathered(in_turn, calls) == [n if n in stored else fault for n in range(3)]
    assert committed == stored


def at_once(call, items):
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(call, items))


def test_diagnoses_are_the_same_under_load(service, trained):
    inline = [{"exercise_id": f"e{n:02}", "correct": n % 3 > 0} for n in range(12)]
    asked = [
        {"model": trained} | own
        for n in range(20)
        for own in (
            {"learner_id": f"u{n:04}"},
            {"responses": inline[n % 12 :]},
            {"learner_id": f"u{n:04}", "responses": inline[:2], "as_of": "2001-01-01T00:00:00Z"},
            {"learner_id": "nobody"},
            {"learner_id": f"u{n:04}", "concepts": ["none"]},
        )
    ]

    def call(body):
        answer = service.client.post("/diagnose", json=body)
        return answer.status_code, answer.json()

    alone = list(map(call, asked))
    assert [status for status, _ in alone[:5]] == [200, 200, 200, 404, 422]
    assert at_once(call, asked) == alone


def test_events_that_share_a_commit_are_each_stored_once_and_traced(service):
    name = unique()
    service.call("POST", f"/datasets/{name}/responses", content=as_csv([("first", "e", 1)]))

    def send(n):
        event = {"learner_id": f"u{n // 2}", "exercise_id": f"e{n // 2 % 5}", "correct": 7 if n % 20 < 2 else 1}
        headers = {"Idempotency-Key": str(n // 2), "X-Request-ID": f"{n // 2:016x}"}
        return service.client.post(f"/datasets/{name}/responses", content=json.dumps([event]), headers=headers)

    answers = at_once(send, range(120))
    assert [one.status_code for one in answers] == [422 if n % 20 < 2 else 201 for n in range(120)]
    numbers = {f"{n // 2:016x}": one.json()["upload"] for n, one in enumerate(answers) if one.is_success}
    assert sorted(numbers.values()) == list(range(2, 56))
    assert service.call("GET", f"/datasets/{name}")["rows"] == 55
    trail = service.call("GET", "/audit-trail", params={"dataset": name, "limit": 54})["items"]
    assert {event["request_id"]: event["details"]["upload"] for event in trail} == numbers


def test_tests_that_are_sat_together_go_as_each_does_alone(service, trained):
    def sit(n):
        state, asked = service.call("POST", "/sessions", {"model": trained, "max_exercises": 4 + n % 2}), []
        while exercise := state["next_exercise_id"]:
            path, answer = f"/sessions/{state['id']}/responses", {"correct": n >> len(asked) & 1}
            problem(service.client.post(path, json=answer | {"exercise_id": "not asked"}), 409)
            state = service.call("POST", path, answer | {"exercise_id": exercise})
            asked.append(exercise)
        return asked, state["diagnosis"]

    assert at_once(sit, range(16)) == list(map(sit, range(16)))
