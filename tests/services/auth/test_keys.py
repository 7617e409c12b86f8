import re
import subprocess
from datetime import UTC, datetime, timedelta

from app.services.auth.principal import ALL_SCOPES
from tests.support.servers import eventually
from tests.support.service import COMMAND, problem, unique

EVENT = [{"learner_id": "a", "exercise_id": "e", "correct": 1}]


def test_every_route_needs_a_key_with_its_documented_scope(service):
    keys = {scope: service.key(scope) for scope in ALL_SCOPES}
    for template, operations in service.call("GET", "/openapi.json")["paths"].items():
        path = re.sub(r"\{\w+\}", "999999", template)
        for method, operation in operations.items():
            if template.startswith("/health/"):
                assert service.client.get(path, headers={"Authorization": ""}).status_code == 200
                continue
            for header in ("", "Bearer wrong", "Basic abc"):
                answer = service.client.request(method, path, headers={"Authorization": header}, content="{")
                problem(answer, 401, "Bearer")
                assert answer.headers["WWW-Authenticate"] == "Bearer"
            allowed = {"admin", *(requirement["key"][0] for requirement in operation["security"])}
            for scope, headers in keys.items():
                answer = service.client.request(method, path, headers=headers)
                refused = answer.status_code == 403 and "This call needs" in answer.text
                assert refused == (scope not in allowed), (method, path, scope)


def test_releasing_erasing_and_personal_rows_need_admin(service):
    paths = service.call("GET", "/openapi.json")["paths"]
    guarded = [
        operations["delete"] for path, operations in paths.items() if "delete" in operations and "jobs" not in path
    ]
    guarded += [
        paths["/pseudo-groups/{id}/rows"]["get"],
        paths["/models/{name}/aliases/{alias}"]["put"],
        *paths["/keys"].values(),
    ]
    assert all(operation["security"] == [{"key": ["admin"]}] for operation in guarded)


def test_a_log_key_appends_but_neither_creates_nor_changes_options(service):
    path, headers = f"/datasets/{unique()}", service.key("log")
    problem(service.client.post(f"{path}/responses", json=EVENT, headers=headers), 403, "`train`")
    service.call("POST", f"{path}/responses", EVENT, headers=service.key("train"))
    service.call("POST", f"{path}/responses?pass_mark=9", EVENT, headers=headers)
    found = service.call("GET", path)
    assert (found["rows"], found["options"]) == (2, {})


def test_the_concepts_that_a_log_key_sends_are_added_for_new_exercises_alone(service):
    path = f"/datasets/{unique()}"
    service.call("POST", f"{path}/responses", [EVENT[0] | {"concept_id": "old"}])
    events = [EVENT[0] | {"concept_id": "other"}, EVENT[0] | {"exercise_id": "new", "concept_id": "new"}]
    service.call("POST", f"{path}/responses", events, headers=service.key("log"))
    assert service.call("GET", path)["q_matrix"] == {"exercises": 2, "concepts": 2}


def test_a_key_is_shown_once_stored_hashed_and_revoked_at_once(service):
    made = service.call("POST", "/keys", {"name": "backend", "scopes": ["train"]})
    headers = {"Authorization": f"Bearer {made['key']}"}
    service.call("GET", "/models", headers=headers)
    assert made["key"] not in service.client.get("/keys").text
    assert not service.holds(made["key"])
    service.call("DELETE", f"/keys/{made['id']}")
    problem(service.client.get("/models", headers=headers), 401)


def test_keys_from_the_command_line(service):
    def run(*arguments):
        return subprocess.run([COMMAND, "keys", *arguments], env=service.env, capture_output=True, text=True)

    name = unique("key")
    headers = {"Authorization": f"Bearer {run('create', name, '--scope', 'train', '--scope', 'log').stdout.strip()}"}
    assert service.client.get("/models", headers=headers).status_code == 200
    key_id, scopes, _ = next(line for line in run("list").stdout.splitlines() if name in line).split("\t")
    assert scopes == "log,train"
    assert run("revoke", key_id).returncode == 0
    again = run("revoke", key_id)
    assert (again.returncode, again.stderr) == (
        1,
        f"fairdiag: There is no key {key_id}. List the keys to see their ids.\n",
    )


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
