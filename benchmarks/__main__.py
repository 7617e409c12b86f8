"""Measures speed, and writes the figures into docs/benchmarks.md, below its introduction."""

import os
import platform
import re
import sqlite3
import subprocess
import sys
import textwrap
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks import common
from tests.support.servers import program

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
SECTIONS = (
    "pretraining",
    "scaling",
    "serving",
    "uploads",
    "events",
    "readers",
    "commands",
    "peers_speed",
    "soak",
)


def machine(peers: str) -> str:
    def output(*command: str) -> str:
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    cpu = re.search(r"model name\s*: (.*)", info.read_text()) if (info := Path("/proc/cpuinfo")).exists() else None
    names = re.findall(r"^(\w+)==", (common.PEERS / "requirements.txt").read_text(), re.MULTILINE)
    theirs = output(peers, "-c", f"from importlib.metadata import version; print(*map(version, {names}))").split()
    stores = {
        "SQLite": sqlite3.sqlite_version,
        "PostgreSQL": output(program("pg_ctl"), "--version").split()[2],
        "Redis": output(program("redis-server"), "--version").split()[2].removeprefix("v="),
    }
    ours = {"Python": platform.python_version()} | {name: version(name) for name in ("torch", "fastapi", "uvicorn")}
    hardware = f"{os.cpu_count()} cores of {cpu[1] if cpu else platform.machine()}"
    rows = [
        ["Hardware", f"{hardware}, {psutil.virtual_memory().total / 2**30:.0f} GiB of memory, {platform.system()}"],
        ["Software", ", ".join(f"{name} {number}" for name, number in (ours | stores).items())],
        ["Peers", ", ".join(f"{name} {number}" for name, number in zip(names, theirs, strict=True))],
    ]
    return f"## The machine\n\n{common.table(['Part', 'Was'], rows)}"


def write(name: str, text: str, measured_on: str) -> None:
    """Other sections stay, unless they were measured on something else."""
    introduction, *parts = re.split(r"\n*<!-- (\w+) -->\n+", PAGE.read_text().rstrip())
    found = dict(zip(parts[::2], parts[1::2], strict=True))
    found = (found if found.get("machine") == measured_on else {"machine": measured_on}) | {name: text}
    kept = (f"<!-- {key} -->\n\n{found[key]}" for key in ("machine", *SECTIONS) if key in found)
    PAGE.write_text("\n\n".join([introduction, *kept]) + "\n")


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--only", nargs="*", choices=SECTIONS, help="the sections to measure; all if none is named")
    options = parser.parse_args()
    measured_on = machine(options.peers)
    for name in options.only or SECTIONS:
        print(f"Measuring {name}", file=sys.stderr)
        blocks = import_module(f"benchmarks.{name}").section(options)
        write(
            name,
            "\n\n".join(
                one if one.startswith("|") else textwrap.fill(one, 120, break_on_hyphens=False) for one in blocks
            ),
            measured_on,
        )


if __name__ == "__main__":
    main()
