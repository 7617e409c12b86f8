import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tests.support.service import as_csv, problem, unique

LOG = "learner_id,exercise_id,correct\n007,e1,1\n7,e1,0\n7,e2,\n7,e1,1\n"
OBJECTS = [
    {"learner_id": learner, "exercise_id": exercise, "correct": correct}
    for learner, exercise, correct in [("007", "e1", True), (7, "e1", 0), (7, "e2", None), ("7", "e1", 1.0)]
]
RECEIPT = {
    "upload": 1,
    "replaced": 0,
    "duplicates": 0,
    "merged": 0,
    "share_right": 0.6667,
    "concepts": 0,
    "columns": {"learner": "learner_id", "exercise": "exercise_id", "correct": "correct"},
    "rows": 3,
    "learners": 2,
    "exercises": 1,
    "ignored_columns": [],
    "unanswered": 1,
    "repeated_attempts": 1,
}


@pytest.mark.parametrize(
    "body",
    [
        {"content": LOG},
        {"content": LOG, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": gzip.compress(LOG.encode())},
        {"json": OBJECTS},
        {"content": "\n".join(map(json.dumps, OBJECTS))},
        {"files": {"file": ("log.csv", LOG)}},
    ],
    ids=["csv", "as curl types it", "gzip", "json", "json lines", "multipart"],
)
def test_every_form_gives_the_same_receipt(service, body):
    answer = service.client.post(f"/datasets/{unique()}/responses", **body)
    assert (answer.status_code, answer.json()) == (201, RECEIPT)


def test_later_uploads_append_and_use_the_remembered_options(service):
    path = f"/datasets/{unique()}"
    service.call(
        "POST", f"{path}/responses?learner=pupil&correct=points&pass_mark=50", content="pupil,item,points\na,e1,70\n"
    )
    service.call("POST", f"{path}/responses", content="pupil,item,points\nb,e2,30\n")
    service.call("POST", f"{path}/responses", [{"learner_id": "a", "exercise_id": "e3", "correct": 1}])
    found = service.call("GET", path)
    assert (found["rows"], found["learners"], found["exercises"], found["sequence"]) == (3, 2, 3, 3)
    assert found["options"] == {"learner": "pupil", "correct": "points", "pass_mark": 50}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("", ["empty"]),
        ("learner_id,correct\na,1\n", ["no column `exercise_id`", "`exercise=NAME`"]),
        (LOG + "a,e1,0.5\n", ["Line 6", "pass_mark"]),
        (LOG + "a,e1,secret-text\n", ["Line 6", "neither right nor wrong"]),
        (as_csv((f"u{n}", "e", 1) for n in range(30_000)) + "a,b\n", ["Line 30002", "2 cells"]),
    ],
    ids=["empty", "missing column", "partial score", "text score", "late ragged row"],
)
def test_a_bad_file_is_explained_and_stores_nothing(service, body, words):
    name = unique()
    assert "secret" not in problem(service.client.post(f"/datasets/{name}/responses", content=body), 422, *words)
    problem(service.client.get(f"/datasets/{name}"), 404, name)


def test_a_body_past_the_limit_is_refused(service):
    path, large = f"/datasets/{unique()}/responses", b"x" * 20_000_001
    problem(service.client.post(path, content=large), 413, "20,000,000 bytes")
    problem(service.client.post(path, content=iter([large])), 413, "20,000,000 bytes")  # with no Content-Length
    problem(service.client.post(path, content=gzip.compress(large)), 413, "Unpacked")
    problem(service.client.post("/diagnose", content=large * 2), 413, "limit")


def test_a_mistyped_option_is_refused(service):
    problem(service.client.post(f"/datasets/{unique()}/responses?passmark=1", content=LOG), 422, "passmark")


def test_dropped_columns_never_reach_the_disk(service):
    body = as_csv([("kept-learner", "e1", 1, "never-store-me")], "learner_id,exercise_id,correct,gender")
    assert service.call("POST", f"/datasets/{unique()}/responses", content=body)["ignored_columns"] == ["gender"]
    assert (service.holds("kept-learner"), service.holds("never-store-me")) == (True, False)


@pytest.mark.parametrize("rows", [3, 12_000], ids=["in one transaction", "in several"])
def test_an_idempotency_key_stores_an_upload_once(service, rows):
    path, headers = f"/datasets/{unique()}", {"Idempotency-Key": "night-1"}
    body = as_csv((f"u{n}", "e", 1) for n in range(rows))
    with ThreadPoolExecutor(4) as pool:
        receipts = list(
            pool.map(lambda _: service.call("POST", f"{path}/responses", content=body, headers=headers), range(4))
        )
    assert [receipt["rows"] for receipt in receipts] == [rows] * 4
    assert service.call("GET", path)["rows"] == service.call("GET", path)["learners"] == rows
    problem(service.client.post(f"{path}/responses", content=LOG, headers=headers), 409, "Idempotency-Key")


def test_uploads_at_once_lose_nothing(service):
    path = f"/datasets/{unique()}"

    def send(n):
        service.call("POST", f"{path}/responses", [{"learner_id": n % 7, "exercise_id": n % 11, "correct": 1}])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send, range(80)))
    found = service.call("GET", path)
    assert (found["rows"], found["sequence"], found["learners"], found["exercises"]) == (80, 80, 7, 11)


def test_the_q_matrix_is_replaced_whole(service):
    path = f"/datasets/{unique()}"
    receipt = service.call(
        "PUT", f"{path}/q-matrix", content="exercise_id,concept_id,note\ne1,a,x\ne1,b,x\ne1,b,y\ne2,,z\n"
    )
    assert receipt == {"upload": 1, "rows": 2, "exercises": 1, "concepts": 2, "ignored_columns": ["note"]}
    problem(service.client.put(f"{path}/q-matrix", content="exercise_id\ne1\n"), 422, "concept_id")
    assert service.call("GET", path)["q_matrix"] == {"exercises": 1, "concepts": 2}
    service.call("PUT", f"{path}/q-matrix", [{"exercise_id": n, "concept_id": "c"} for n in range(3)])
    assert service.call("GET", path)["q_matrix"] == {"exercises": 3, "concepts": 1}


def test_odd_names_stay_text(service, small_cohort):
    name, exercise, concept = f"Año [1] 50% a^b?'; -- {unique()}", 'x^2/<b>"é"', "a/b (ñ) \\ %s"
    path = f"/datasets/{quote(name)}"
    service.upload(small_cohort, quote(name))
    service.call("POST", f"{path}/responses", [{"learner_id": "O'Brien\t;", "exercise_id": exercise, "correct": 1}])
    service.call("PUT", f"{path}/q-matrix", [{"exercise_id": exercise, "concept_id": concept}])
    service.run_job("pipeline", dataset=name, model=name)
    found = service.diagnose(name, learner_id="O'Brien\t;")
    assert (found["model"], found["concepts"][0]["concept_id"], found["concepts"][0]["response_count"]) == (
        name,
        concept,
        1,
    )
    assert service.call("GET", f"/models/{quote(name)}/versions/2")["lineage"]["dataset"] == name
    problem(service.client.post("/jobs", json={"kind": "pretrain", "dataset": name, "model": "a/b"}), 422, "`/`")
