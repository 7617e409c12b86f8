"""Commands in the test's own process, and the fixtures that give them a folder of files."""

import csv
import json

import pytest
from click.testing import CliRunner

from app.cli.main import main


def run_command(line, *more, status=0, env=None):
    """Runs a line, then arguments that may hold spaces. Gives its JSON, or its output, or the message if it fails."""
    arguments = [*line.split(), *map(str, more)]
    result = CliRunner().invoke(main, arguments, env=env, catch_exceptions=False, prog_name="fairdiag")
    assert result.exit_code == status, result.output
    return result.output if status in (1, 2) else json.loads(result.stdout) if "--json" in arguments else result.stdout


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def write(folder):
    def write(name, **columns):
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])

    return write


@pytest.fixture
def fairdiag(folder):
    return run_command
