"""How soon the commands start, and how long they take from end to end."""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import common, shapes
from tests.support.service import COMMAND, Service

ROUNDS = 5
EXAMPLE = Path(__file__).parents[1] / "docs" / "examples" / "responses.csv"
CLIENT = ("jobs", "models", "diagnose small u017", "export small", "upload small.csv")

# For each data set, the commands that run on it, in order.
WHOLE = {
    "pisa2012_tur": (
        "train responses.csv.gz --q-matrix q_matrix.csv.gz --backbone irt --out fair",
        "predict fair responses.csv.gz --pairs responses.csv.gz --out p.csv",
        "audit p.csv --attributes attributes.csv.gz --html audit.html",
        "compare responses.csv.gz --attributes attributes.csv.gz --attribute gender --methods fairwisa --seeds 1",
    ),
    "adult": (
        "train records.csv.gz --label income --positive >50K --backbone mlp --out fair",
        "predict fair records.csv.gz --out p.csv",
        "audit p.csv --attributes records.csv.gz --attribute sex,race",
    ),
    "10 million made-up responses": (
        "train log.csv --backbone irt --out fair",
        "predict fair log.csv --out diagnoses.csv",
    ),
}


def seconds(command: Sequence[str], folder: Path, env: dict[str, str] | None = None) -> float:
    return common.fastest(lambda: subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True), 1)[0]


def seconds_to_start(command: Sequence[str], folder: Path, env: dict[str, str]) -> float:
    """Until a client's first request reaches a socket that stands in for the service."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        env, began = env | {"FAIRDIAG_URL": f"http://127.0.0.1:{listener.getsockname()[1]}"}, time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL), listener.accept()[0] as asked:
            asked.recv(1)
            return time.perf_counter() - began


def start_rows(folder: Path) -> Iterator[list[str]]:
    shutil.copy(EXAMPLE, folder / "small.csv")
    with Service(folder) as service:
        env = service.env | {"FAIRDIAG_URL": service.url, "PYTHONDONTWRITEBYTECODE": ""}
        seconds([COMMAND, "upload", "small.csv", "--train", "--backbone", "irt"], folder, env)
        torch, starts, ends = list[float](), dict[str, list[float]](), dict[str, list[float]]()
        for _ in range(ROUNDS):
            torch.append(seconds([sys.executable, "-c", "import torch"], folder, env))
            for line in ("--help", *CLIENT):
                command = [COMMAND, *line.split()]
                ends.setdefault(line, []).append(whole := seconds(command, folder, env))
                starts.setdefault(line, []).append(seconds_to_start(command, folder, env) if line in CLIENT else whole)
    yield ['`python -c "import torch"`', "", "", f"{min(torch):.2f} s", ""]
    for line in ends:
        start, end = min(starts[line]), min(ends[line])
        ratios = common.against(start / min(torch), most=0.25), common.against(end / min(torch))
        yield [f"`fairdiag {line}`", f"{start:.2f} s", ratios[0], f"{end:.2f} s", ratios[1]]


def whole_rows(data: Path) -> Iterator[list[str]]:
    for name, lines in WHOLE.items():
        with tempfile.TemporaryDirectory() as place:
            if (data / name).is_dir():
                for path in (data / name).iterdir():
                    shutil.copy(path, place)
            else:
                shapes.write(shapes.log(10_000_000), Path(place, "log.csv"))
            for line in lines:
                yield [name, f"`fairdiag {line}`", f"{seconds([COMMAND, *line.split()], Path(place)):.1f} s"]


def section(options: argparse.Namespace) -> Iterator[str]:
    yield "## Commands"
    yield (
        f"The commands take turns with importing torch, and each time is the least of {ROUNDS}. A client has started "
        "when its first request arrives, and `--help` when it ends. The target is a start in a quarter of torch's "
        "time. The whole command runs against a service on SQLite. `small.csv` has 2,400 responses, which are already "
        "stored."
    )
    with tempfile.TemporaryDirectory() as folder:
        header = ["Command", "Start", "Against torch", "Whole command", "Against torch"]
        yield common.table(header, start_rows(Path(folder)))
    yield "These need no service. Each is timed once, from the process's start to its end."
    yield common.table(["Data", "Command", "Time"], whole_rows(options.data))
