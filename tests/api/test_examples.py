"""The README's calls and the OpenAPI document's examples, run against `fairdiag serve --demo` with no settings."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import eventually
from tests.support.service import Service

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    home = tmp_path_factory.mktemp("user") / ".fairdiag"
    home.mkdir()
    with Service(home, "--demo", admin_key=None) as service:
        service.client.headers["Authorization"] = f"Bearer {(home / 'admin.key').read_text().strip()}"
        eventually(lambda: "curl" in service.log())
        yield service


def shell(script, service):
    env = service.env | {"HOME": str(service.home.parent), "no_proxy": "127.0.0.1"}
    return subprocess.run(["bash", "-ec", script], env=env, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def test_the_demo_prints_a_call_that_works_and_keeps_its_key_private(demo):
    found = json.loads(shell(re.search(r"curl .*", demo.log())[0], demo))
    assert (found["version"], found["response_count"]) == (2, 30)
    assert (demo.home / "admin.key").stat().st_mode & 0o777 == 0o600
    assert (demo.home / "admin.key").read_text().strip() not in demo.log()


def test_the_readmes_calls_give_a_fair_diagnosis(demo):
    script = next(
        block for block in re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S) if "curl" in block
    )
    output = shell(script.replace("127.0.0.1:8000", f"127.0.0.1:{demo.port}"), demo)
    upload, job, diagnosis = json.loads("[" + output.replace("}{", "},{") + "]")
    assert upload["rows"] > 0
    assert job["status"] == "succeeded"
    assert 0 < diagnosis["fair_proficiency"] < 1


def test_the_docs_page_needs_nothing_from_elsewhere(demo):
    links = re.findall(r'(?:src|href)="([^"]+)"', demo.client.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/docs/") and demo.client.get(link).status_code == 200 for link in links)


def examples_of(operation, demo):
    """The arguments of a request, for each example of the operation's body."""
    for kind, content in operation.get("requestBody", {"content": {"": {"example": None}}})["content"].items():
        values = (
            [content["example"]] if "example" in content else [e["value"] for e in content.get("examples", {}).values()]
        )
        yield from ({"content": value} if kind == "text/csv" else {"json": value} for value in values)
        if kind == "application/octet-stream":
            yield {"content": demo.client.get("/models/demo/versions/2/bundle").content}


def test_every_operation_has_a_summary_and_examples_that_run(demo):
    paths = demo.call("GET", "/openapi.json")["paths"]
    operations = [(method, path, operation) for path, item in paths.items() for method, operation in item.items()]
    # Deletions go last, and parts before what they are part of.
    operations.sort(key=lambda entry: (entry[0] == "delete") * (1000 - len(entry[1]) - 99 * ("sessions" in entry[1])))
    session = {}  # the examples of a session stand for what its start answers
    for method, path, operation in operations:
        assert operation["summary"] != operation["operationId"].replace("_", " ").title()
        parameters, examples = operation.get("parameters", ()), list(examples_of(operation, demo))
        in_path = {p["name"]: p["examples"]["demo"]["value"] for p in parameters if p["in"] == "path"}
        query = {p["name"]: p["schema"]["examples"][0] for p in parameters if p["in"] == "query" and p["required"]}
        if path.startswith("/sessions/"):
            in_path["id"] = session["id"]
            examples = json.loads(json.dumps(examples).replace("NEXT_EXERCISE_ID", session["next_exercise_id"]))
        answers = [demo.client.request(method, path.format(**in_path), params=query, **one) for one in examples]
        assert answers, path
        assert all(answer.is_success for answer in answers), (path, [answer.text for answer in answers])
        if (method, path) == ("post", "/jobs"):
            assert all(
                demo.call("GET", f"/jobs/{job.json()['id']}?wait=60")["status"] == "succeeded" for job in answers
            )
        if (method, path) == ("post", "/sessions"):
            session, *others = (answer.json() for answer in answers)
            for other in others:  # or they would keep their model from being deleted
                demo.call("DELETE", f"/sessions/{other['id']}")
