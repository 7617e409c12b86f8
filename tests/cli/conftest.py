import csv
import json

import pytest
from typer.testing import CliRunner

from app.cli.main import cli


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
    """Runs a command line. Gives its JSON, or else its output, or the message if it is to fail."""

    def run(line, status=0):
        result = CliRunner().invoke(cli, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output if status == 1 else json.loads(result.stdout) if "--json" in line else result.stdout

    return run
