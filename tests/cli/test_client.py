"""The client commands, against a running service."""

import csv
import io
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import openpyxl
import pyarrow.parquet
import pytest

from tests.support.commands import run_command
from tests.support.files import workbook
from tests.support.records import students, table
from tests.support.service import ADMIN_KEY, COMMAND, as_csv, problem, unique


def run(service, *arguments, status=0):
    return run_command("", *arguments, status=status, env={"FAIRDIAG_URL": service.url, "FAIRDIAG_KEY": ADMIN_KEY})


def test_one_command_goes_from_a_spreadsheet_to_a_live_model(service, small_cohort, tmp_path):
    name, marks = unique(), small_cohort.log.attempts.encounters("first").correct.reshape(60, 12).astype(int).tolist()
    rows = [[f"+pupil {n}\x7f", n % 2, *row] for n, row in enumerate(marks)]
    (path := tmp_path / f"{name}.xlsx").write_bytes(
        workbook(marks=[["Name", "Gender", *small_cohort.log.exercise_ids], *rows])
    )
    (q_path := tmp_path / "q.csv").write_text("item,[bold]a,b\n" + "".join(f"e{n:02},{n % 2},1\n" for n in range(12)))
    assert run(service, "upload", path, "--layout", "wide", "--dry-run", "--json")["rows"] == 720
    problem(service.client.get(f"/datasets/{name}"), 404)
    made = run(
        service, "upload", path, "--layout", "wide", "--q-matrix", q_path, "--train", "--backbone", "irt", "--json"
    )
    assert (made["rows"], made["ignored_columns"], made["version"], made["live_version"]) == (720, ["Gender"], 2, 2)
    assert run(service, "upload", path, "--layout", "wide", "--json")["already_stored"]
    assert service.call("GET", f"/datasets/{name}")["rows"] == 720

    learner = rows[3][0]
    served = service.diagnose(name, learner_id=learner)
    assert run(service, "diagnose", name, learner, "--json") == served
    assert all(text in run(service, "diagnose", name, learner) for text in (f"{served['proficiency']:.3f}", "[bold]a"))
    listed = run(service, "diagnose", name, learner, "nobody")
    assert ("unknown learner" in listed, "\x7f" in listed) == (True, False)
    assert all(text in run(service, "jobs") for text in (name, "succeeded"))
    assert [one["aliases"] for one in run(service, "models", name, "--release", 1, "--json")] == [
        ["live"],
        [],
    ]
    assert name in run(service, "models")

    exported = list(csv.DictReader(io.StringIO(run(service, "export", f"{name}@2"))))
    row = next(row for row in exported if row["learner_id"] == f"'{learner}")
    assert (len(exported), float(row["fair_mastery:b"])) == (
        60,
        pytest.approx(served["concepts"][1]["fair_mastery"], abs=1e-5),
    )
    run(service, "export", name, "--no-concepts", "--out", tmp_path / "all.parquet")
    found = pyarrow.parquet.read_table(tmp_path / "all.parquet")
    assert (found["learner_id"].to_pylist(), found["fair_proficiency"].null_count, found.num_columns) == (
        sorted(r[0] for r in rows),
        60,
        6,
    )
    run(service, "export", name, "--out", tmp_path / "all.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "all.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["learner_id", *sorted(r[0] for r in rows)]
    (tmp_path / "pairs.csv").write_text(as_csv([("nobody", "e03", 1)]))
    assert "nobody" in run(service, "export", name, "--predict", tmp_path / "pairs.csv")
    assert "does not write .json" in run(service, "export", name, "--out", tmp_path / "all.json", status=1)
    assert "no model" in run(service, "export", "absent", "--out", tmp_path / "all.parquet", status=1)
    assert pyarrow.parquet.read_table(tmp_path / "all.parquet") == found


def test_records_go_up_in_parts_and_come_back_predicted(service, tmp_path):
    name, rows = unique(), students(600)
    for part, some in (("first", rows[:500]), ("second", rows[500:])):
        (tmp_path / part).write_text(table(some))
    assert "For records, give --label" in run(service, "upload", tmp_path / "first", "--dataset", name, status=1)
    run(
        service,
        "upload",
        tmp_path / "first",
        "--dataset",
        name,
        "--label",
        "outcome",
        "--positive",
        "pass",
        "--exclude",
        "locker",
    )
    run(service, "upload", tmp_path / "second", "--dataset", name, "--train", "--backbone", "mlp")
    assert service.call("GET", f"/datasets/{name}")["rows"] == 600
    exported = list(csv.DictReader(io.StringIO(run(service, "export", name, "--predict", tmp_path / "second"))))
    served = service.call("POST", "/predict", {"model": name, "records": rows[500:]})["predictions"]
    assert [float(row["fair_probability"]) for row in exported] == pytest.approx(
        [p["fair_probability"] for p in served], abs=1e-5
    )
    assert [row["label"] == "1" for row in exported] == [row["outcome"] == "pass" for row in rows[500:]]
    assert "--predict FILE" in run(service, "export", name, status=1)


@pytest.mark.parametrize(
    ("text", "options", "sent"),
    [
        ("user_id,item_id,score,gender\nu,e,1,secret\n", [], ["user_id", "item_id", "score"]),
        (
            table(students(50)),
            ["--label", "outcome", "--positive", "pass"],
            ["outcome", "grade", "attendance", "course", "district", "commute", "locker"],
        ),
    ],
    ids=["log", "records"],
)
def test_a_column_that_would_be_dropped_is_never_sent(tmp_path, text, options, sent):
    received = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        def do_POST(self):
            received.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_error(500)

    (tmp_path / "file").write_text(text)
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        env = {"FAIRDIAG_URL": f"http://127.0.0.1:{server.server_port}", "FAIRDIAG_KEY": "key"}
        run_command("upload", tmp_path / "file", *options, status=1, env=env)
        server.shutdown()
    ((path, body),) = received
    assert pyarrow.parquet.read_table(io.BytesIO(body)).column_names == sent
    assert not any(word in path for word in ("gender", "Sex"))


def test_an_upload_imports_no_library_that_it_does_not_use(service, tmp_path):
    (path := tmp_path / f"{unique()}.csv").write_text(as_csv([("u", "e", 1)]))
    env = service.env | {"FAIRDIAG_URL": service.url, "PYTHONVERBOSE": "1"}
    log = subprocess.run([COMMAND, "upload", path], env=env, capture_output=True, text=True, check=True).stderr
    heavy = {"pyarrow", "torch", "sqlalchemy", "bs4", "openpyxl"}  # Arrow loads pandas, and httpx trio, if installed
    assert heavy.intersection(re.findall(r"^import '(\w+)'", log, re.MULTILINE)) == {"pyarrow"}
