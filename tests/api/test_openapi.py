"""The OpenAPI document against the service."""

import subprocess
import sys
from pathlib import Path

import pytest

from app.tables.parsing.protected import is_protected
from tests.support.service import ADMIN_KEY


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


@pytest.mark.on_empty_service  # so that the examples' ids are the demo's, and no other test's data is fuzzed
def test_schemathesis_finds_no_server_error_and_no_mismatch(service, small_cohort, tmp_path):
    assert service.call("GET", "/datasets")["total"] == 0
    service.run_job("pipeline", dataset=service.upload(small_cohort, "demo"), model="demo", backbone="irt")
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{service.url}/openapi.json",
        "--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
        "--phases=examples,fuzzing",
        "--max-examples=8",
        "--seed=1",
        "--exclude-method=DELETE",
        f"--header=Authorization: Bearer {ADMIN_KEY}",
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    for job in service.call("GET", "/jobs?limit=1000")["items"]:  # or later tests would find the worker busy
        service.call("POST", f"/jobs/{job['id']}/cancel")
    assert run.returncode == 0, run.stdout[-6000:]
