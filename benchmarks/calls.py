"""The calls that the benchmarks of serving make, on simulated learners."""

import json
import random
from collections.abc import Callable
from itertools import islice

from app.core.cognitive.data.simulation import Simulation
from benchmarks.load import Calls, repeating

INLINE_RESPONSES = 30


def with_responses(cohort: Simulation, count: int) -> list[dict[str, object]]:
    rows = ({"exercise_id": exercise, "correct": correct} for _, exercise, correct in cohort.rows())
    return [{"responses": list(islice(rows, INLINE_RESPONSES))} for _ in range(count)]


def with_ids(cohort: Simulation, count: int) -> list[dict[str, object]]:
    return [{"learner_id": name} for name in cohort.log.learner_ids[:count]]


def pairs(cohort: Simulation, count: int) -> list[dict[str, object]]:
    """Ten exercises for each of some learners."""
    draw, log = random.Random(0), cohort.log
    return [
        {"learner_id": log.learner_ids[n // 10 % len(log.learner_ids)], "exercise_id": draw.choice(log.exercise_ids)}
        for n in range(count)
    ]


def one_by_one(path: str, model: str, learners: list[dict[str, object]]) -> Callable[[], Calls]:
    return repeating(path, ({"model": model, **learner} for learner in learners))


def in_lists(path: str, model: str, field: str, items: list[dict[str, object]], size: int) -> Callable[[], Calls]:
    return repeating(path, ({"model": model, field: items[at : at + size]} for at in range(0, len(items), size)))


def sittings(model: str) -> Callable[[], Calls]:
    """Adaptive tests of the default length, one after another, answered at random."""

    def calls() -> Calls:
        while True:
            state = json.loads((yield "/sessions", json.dumps({"model": model}).encode()))
            while exercise := state["next_exercise_id"]:
                answer = json.dumps({"exercise_id": exercise, "correct": random.random() < 0.5})
                state = json.loads((yield f"/sessions/{state['id']}/responses", answer.encode()))

    return calls


def events(dataset: str, cohort: Simulation) -> Callable[[], Calls]:
    """The cohort's log, one response to an upload, shuffled as it would arrive."""
    rows = [dict(zip(("learner_id", "exercise_id", "correct"), row, strict=True)) for row in cohort.rows()]
    random.Random(0).shuffle(rows)
    path = f"/datasets/{dataset}/responses"
    bodies = iter([json.dumps([row]).encode() for row in rows])
    return lambda: ((path, body) for body in bodies)
