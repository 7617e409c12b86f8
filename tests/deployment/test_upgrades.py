"""Stores and bundles in the formats of earlier releases."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import program
from tests.support.service import Service, problem

RELEASES = sorted(path for path in (Path(__file__).parents[1] / "releases").iterdir() if path.name[0].isdigit())


def holds(found, expected):
    """A later release may add fields, and its arithmetic may differ in the last places."""
    if isinstance(expected, dict):
        return all(holds(found[name], value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == (pytest.approx(expected, abs=1e-4) if isinstance(expected, float) else expected)


def answers_of(release):
    """Up to 0.2.0, a fair version for records gave a `probability` of its own. It must now give its base version's."""
    text = (release / "answers.json").read_text()
    if release.name.startswith(("0.1.0", "0.2.0")):
        own, base = (f'"fair_probability": 0.876439, "probability": {chance}' for chance in (0.888681, 0.883693))
        assert text.count(own) == 2  # from the stored version, and from its bundle
        text = text.replace(own, base)
    return json.loads(text)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_what_a_release_stored_opens_whole(release, tmp_path, request):
    store, url = gzip.decompress(next(release.glob("fairdiag.*.gz")).read_bytes()), None
    if release.name.endswith("postgresql"):
        url = request.getfixturevalue("postgres").new_database()
        subprocess.run([program("psql"), "-v", "ON_ERROR_STOP=1", url], input=store, check=True, capture_output=True)
    else:
        (tmp_path / "fairdiag.db").write_bytes(store)
    with Service(tmp_path, database_url=url) as service:
        for bundle in sorted(release.glob("*.bundle")):
            service.call("POST", f"/models/{bundle.stem}-imported/versions", content=bundle.read_bytes())
        for method, path, body, expected in answers_of(release):
            assert holds(service.call(method, path, body), expected), (method, path, body)
        assert service.run_job("fair-train", model="maths", pseudo_groups=1)["live_version"] == 2
        problem(service.client.post("/models/maths/aliases/live/rollback"), 409)  # a job made that move
