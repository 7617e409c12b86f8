import subprocess
import sys

import pytest

from app.cli.client.connection import Client
from app.cli.main import main


def test_help_and_the_client_import_no_heavy_library():
    script = (
        "import sys; from app.cli.main import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "main(['--help'], standalone_mode=False); print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "--max-exposure" in done.stdout
    assert {"httpx", "torch", "numpy", "sqlalchemy", "pydantic"}.intersection(done.stderr.split()) == {"httpx"}


def test_help_lists_every_command_and_option_under_a_heading(fairdiag):
    assert "On files, with no service:\n  train" in fairdiag("--help")
    assert "Response logs:\n  --learner" in fairdiag("train --help")
    for name, command in main.commands.items():
        text = fairdiag(f"{name} --help")
        assert f"\n  {name} " in fairdiag("--help")
        assert all(one.help and (one.opts[0] in text or one.make_metavar(None) in text) for one in command.params)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "Did you mean 'train'?"),
        ("train absent.csv --out m", "does not exist"),
        ("jobs --wait", "need a job's ID"),
        ("models --release 2", "needs a model's NAME"),
        ("export maths --json", "needs --out"),
        ("keys create k --scope everything", "Invalid value for scopes"),
    ],
)
def test_bad_usage_exits_with_2(fairdiag, line, message):
    assert message in fairdiag(line, status=2)


def test_an_interrupted_client_exits_with_130(fairdiag, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Client, "call", interrupt)
    fairdiag("jobs", status=130, env={"FAIRDIAG_KEY": "key"})
