"""Expiry and rates of keys, the audit trail, logs, metrics, drift, and the OpenAPI document against the service."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from scipy.special import expit

from app.tables.parsing.protected import is_protected
from tests.support.records import students, table
from tests.support.servers import eventually
from tests.support.service import ADMIN_KEY, as_csv, problem, unique


def test_a_key_expires_and_has_a_rate(service):
    past = {"name": "old", "scopes": ["train"], "expires_at": "2020-01-01T00:00:00+02:00"}
    problem(service.client.post("/keys", json=past), 422, "`expires_at`", "has passed")
    brief = service.key("train", expires_at=(datetime.now(UTC) + timedelta(seconds=1)).isoformat())
    eventually(lambda: service.client.get("/models", headers=brief).status_code != 200)
    problem(service.client.get("/models", headers=brief), 401, "expired")
    headers = service.key("train", expires_at="2999-01-01T00:00:00Z", requests_per_minute=3)
    answers = [service.client.get("/models", headers=headers) for _ in range(5)]
    assert [answer.status_code for answer in answers[:3]] == [200] * 3
    problem(answers[4], 429, "3 requests a minute")
    assert answers[4].headers["Retry-After"] == "60"


def test_the_audit_trail_and_the_log_say_who_did_what_and_not_to_whom(service, small_cohort):
    name, learner, headers = (
        service.upload(small_cohort),
        unique("child"),
        service.key("admin") | {"X-Request-ID": "ab" * 12},
    )
    service.call(
        "POST",
        f"/datasets/{name}/responses",
        [{"learner_id": learner, "exercise_id": "e01", "correct": 1}],
        headers=headers,
    )
    service.call(
        "POST",
        "/jobs?wait=60",
        {"kind": "pipeline", "dataset": name, "model": name, "backbone": "irt"},
        headers=headers,
    )
    service.call("PUT", f"/models/{name}/aliases/live", {"version": 1}, headers=headers)
    assert service.client.get(f"/nowhere/{learner}?q={learner}", headers=headers).headers["X-Request-ID"] == "ab" * 12
    service.call("POST", f"/datasets/{name}/erasures", {"ids": [learner]}, headers=headers)
    events = service.call("GET", "/audit-trail?limit=5")["items"]
    assert events.pop(2)["key_name"].startswith("job ")  # which made its fair version live
    assert [(e["action"], e["key_name"], e["request_id"]) for e in events] == [
        (action, "test", "ab" * 12) for action in ("erase", "move-alias", "train", "upload")
    ]
    eventually(lambda: "/datasets/{name}/erasures" in service.log())
    lines = [json.loads(line) for line in service.log().splitlines()]
    assert {"request_id": "ab" * 12, "route": "/models/{name}/aliases/{alias}", "status": 200}.items() <= next(
        line for line in reversed(lines) if line.get("method") == "PUT"
    ).items()
    assert learner not in service.log() + json.dumps(events) + service.client.get("/metrics").text


def test_metrics_count_requests_jobs_and_loaded_versions(service, trained):
    def sample(name, **labels):
        families = text_string_to_metric_families(service.client.get("/metrics", headers=headers).text)
        return sum(
            s.value for f in families for s in f.samples if s.name == name and labels.items() <= s.labels.items()
        )

    headers = service.key("monitor")
    before = sample("fairdiag_requests_total", route="/diagnose", status="200")
    service.diagnose(trained, responses=[])
    assert sample("fairdiag_requests_total", route="/diagnose", status="200") == before + 1
    assert sample("fairdiag_jobs", status="succeeded") == service.call("GET", "/jobs?status=succeeded")["total"]
    assert 1 <= sample("fairdiag_loaded_versions") <= 16
    assert [sample(f"fairdiag_{name}") for name in ("workers", "database_up", "broker_up", "queue_age_seconds")] == [
        1,
        1,
        1,
        0,
    ]
    assert service.call("GET", "/health/ready") == {"status": "ok", "problems": []}


def test_drift_is_quiet_until_exercises_change(service, cohort):
    name, random = service.upload(cohort), np.random.default_rng(0)
    service.run_job("pipeline", dataset=name, model=name, backbone="irt")

    def drift_after(term, leaked):
        logit = cohort.slope * random.normal(size=(300, 1)) + cohort.intercept + 3 * (np.arange(40) < leaked)
        rows = (
            (f"{term}-{u}", f"e{e:02}", int(c))
            for (u, e), c in np.ndenumerate(random.random(logit.shape) < expit(logit))
        )
        service.call("POST", f"/datasets/{name}/responses", content=as_csv(rows))
        return service.call("GET", f"/models/{name}/drift")

    assert service.call("GET", f"/models/{name}/drift")["count"] == 0
    same, changed = drift_after("spring", 0), drift_after("summer", 4)
    assert (same["count"], same["retrain"], same["drifted_exercises"]) == (12_000, False, [])
    assert abs(same["log_loss"] - same["held_out"]["log_loss"]) < 0.02
    assert changed["retrain"]
    assert {"e00", "e01", "e02", "e03"} >= set(changed["drifted_exercises"]) != set()


def test_drift_judges_a_return_to_an_exercise_by_its_new_outcome_and_a_duplicate_not_at_all(service, cohort):
    name, header = unique(), "learner_id,exercise_id,correct,timestamp"
    first = [(*row, "2026-01-01T09:00:00Z") for row in cohort.rows()][:5000]
    for _ in range(2):
        service.call("POST", f"/datasets/{name}/responses", content=as_csv(first, header))
        if service.client.get(f"/models/{name}").is_error:
            service.run_job("pretrain", dataset=name, model=name, backbone="irt", repeats="first")
    assert service.call("GET", f"/models/{name}/drift")["count"] == 0
    again = [(learner, exercise, 0, "2026-02-01T09:00:00Z") for learner, exercise, _, _ in first]
    service.call("POST", f"/datasets/{name}/responses", content=as_csv(again, header))
    found = service.call("GET", f"/models/{name}/drift")
    assert (found["count"], found["observed"], found["retrain"]) == (5000, 0, True)


def test_drift_sees_records_whose_outcomes_have_changed(service):
    name = unique()
    service.call("POST", f"/datasets/{name}/records?label=outcome&positive=pass", content=table(students(2000)))
    service.run_job("pretrain", dataset=name, model=name, backbone="mlp")
    for rows, retrain in (
        (students(1000, seed=2), False),
        ([row | {"outcome": "pass"} for row in students(1000, seed=3)], True),
    ):
        service.call("POST", f"/datasets/{name}/records", content=table(rows))
        assert service.call("GET", f"/models/{name}/drift")["retrain"] == retrain


def test_no_schema_has_a_field_for_a_protected_attribute(service):
    def names(node):
        if isinstance(node, dict):
            yield from node.get("properties", ())
            yield from (parameter["name"] for parameter in node.get("parameters", ()))
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from names(child)

    found = set(names(service.call("GET", "/openapi.json")))
    assert {"learner_id", "pass_mark"} < found
    assert list(filter(is_protected, found)) == []


def test_schemathesis_finds_no_server_error_and_no_mismatch(new_service, small_cohort, tmp_path):
    with new_service() as service:
        service.run_job("pipeline", dataset=service.upload(small_cohort, "demo"), model="demo", backbone="irt")
        checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        options = [
            "--checks",
            checks,
            "--phases",
            "examples,fuzzing",
            "--max-examples",
            "8",
            "--seed",
            "1",
            "--exclude-method",
            "DELETE",
        ]
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json", *options]
        run = subprocess.run(
            [*command, "--header", f"Authorization: Bearer {ADMIN_KEY}"], cwd=tmp_path, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout[-6000:]
