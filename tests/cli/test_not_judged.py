"""Every form of an audit says who it did not judge."""

import json
import os
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
from click.testing import CliRunner

from app.cli.main import main

SIZES = {"big": 400, "large": 400, "few": 12, "failing": 200, "passing": 200, "": 50, "absent": 38}
GROUP = np.repeat(list(SIZES), list(SIZES.values()))
IDS = np.array([f"p{number}" for number in range(len(GROUP))])
LABEL = np.select([GROUP == "failing", GROUP == "passing"], [0, 1], np.arange(len(GROUP)) % 2)
NOT_JUDGED = [
    {"group": "failing", "people": 200, "reason": "too_few_positives"},
    {"group": "passing", "people": 200, "reason": "too_few_negatives"},
    {"group": "few", "people": 12, "reason": "too_small"},
    {"group": "elsewhere", "people": 0, "reason": "no_predictions"},
]
WORDS = "Not judged: 88 people with no value of town", "town = failing (200 people, too few successes", "town = few (12"
AUDIT = "audit p.csv --attributes a.csv --resamples 100"


@pytest.fixture(autouse=True)
def files(write):
    write("p.csv", id=IDS, label=LABEL, probability=0.2 + 0.6 * LABEL)
    write("a.csv", id=[*IDS[:-38], "other"], town=[*GROUP[:-38], "elsewhere"])


def says_who(text):
    return all(words in " ".join(text.split()) for words in WORDS)


def test_the_json_and_its_gate():
    result = CliRunner().invoke(main, f"{AUDIT} --json --max-gap 0.05".split())
    found = json.loads(result.stdout)
    town, gate = found["attributes"]["town"], found["gate"]
    assert (town["without_value"], town["not_judged"]) == (88, NOT_JUDGED)
    assert (result.exit_code, gate["passed"], gate["without_value"]) == (0, True, {"town": 88})
    assert gate["not_judged"] == [{"attribute": "town", **group} for group in NOT_JUDGED]
    assert says_who(result.stderr)


def test_the_verdict_and_the_gate_in_a_terminal_and_on_a_page(fairdiag, folder):
    text = fairdiag(f"{AUDIT} --max-gap 0.05 --html a.html")
    for form in (text, (folder / "a.html").read_text()):
        verdict, gate = form.split("Gaps between real groups")[0].split("Is every gap within")
        assert says_who(verdict)
        assert says_who(gate)
        assert "elsewhere" in form


def test_only_a_whole_audit_passes_with_nothing_to_add(fairdiag, write):
    write("a.csv", id=IDS, town=np.arange(len(IDS)) // 2 % 2)
    assert "Not judged" not in fairdiag(f"{AUDIT} --max-gap 0.05")
    write("a.csv", id=IDS, town=np.arange(len(IDS)) // 2 % 2, carer=np.where(LABEL, "yes", ""))
    assert "Not judged: column carer" in fairdiag(f"{AUDIT} --max-gap 0.05")


def test_a_comparison(fairdiag, folder, write):
    write("r.csv", id=IDS, grade=LABEL + np.random.default_rng(0).normal(size=len(IDS)), passed=LABEL)
    line = "compare r.csv --label passed --id id --attributes a.csv --seeds 2 --methods shrinkage"
    town = fairdiag(f"{line} --json --html c.html")["attributes"]["town"]
    assert town == {"without_value": 88, "not_judged": [group | {"splits": 2} for group in NOT_JUDGED]}
    assert says_who((folder / "c.html").read_text())


def test_the_page_is_written_when_nobody_reads_the_output(folder):
    reader, writer = os.pipe()
    os.close(reader)
    program = [sys.executable, "-P", "-c", "from app.cli.main import main; main()"]
    with os.fdopen(writer, "wb") as closed:
        done = subprocess.run([*program, *f"{AUDIT} --html a.html".split()], stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, b"Error" in done.stderr) == (141, False)
    assert says_who((folder / "a.html").read_text())


def test_the_release_is_shown(fairdiag):
    assert fairdiag("--version") == f"fairdiag {version('fairdiag')}\n"
