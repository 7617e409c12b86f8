"""Writes this release's fixtures: `python -m tests.releases.make`. Those of an earlier release never change."""

import gzip
import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from app.core.cognitive.data.simulation import simulate
from app.settings import Settings
from app.storage.database import Database
from tests.support.records import students, table
from tests.support.servers import program, running_postgres
from tests.support.service import Service, as_csv

BACKBONES = ("irt-1pl", "irt-3pl", "mirt", "concept", "mirt-concept", "ncdm")
INLINE = [{"exercise_id": "e1", "correct": 1}, {"exercise_id": "e4", "correct": 0}]


def fill_log(service):
    """This and the other `fill_` functions store one of everything, and give calls whose answers must not change."""
    service.upload(simulate(40, 8, 8, concepts=2, concept_spread=0.5), "maths")
    event = {"learner_id": "u01", "exercise_id": "e0", "score": 3.5, "timestamp": "2026-01-01T09:00:00Z"}
    service.call("POST", "/datasets/maths/responses?pass_mark=3", [event], headers={"Idempotency-Key": "first"})
    tagged = as_csv(
        [("late", "e1", 1, "2026-02-01T10:00:00Z", "c0"), ("late", "e8", 0, "2026-02-01T10:01:00Z", "c1")],
        "learner_id,exercise_id,correct,timestamp,concept_id",
    )
    service.call("POST", "/datasets/maths/responses", content=tagged)
    mistake = service.call("POST", "/datasets/maths/responses", [{"learner_id": "nobody", **INLINE[0]}])
    service.call("DELETE", f"/datasets/maths/uploads/{mistake['upload']}")
    service.run_job("pipeline", dataset="maths", model="maths", backbone="irt")
    service.run_job("fair-train", model="maths", pseudo_groups=1, method="fairwisa-published")
    for backbone in BACKBONES:
        service.run_job("pretrain", dataset="maths", model="maths", backbone=backbone)
    service.call("POST", "/datasets/maths/erasures", {"ids": ["u39"]})
    for number in (4, 5):
        service.call("PUT", "/models/maths/aliases/staging", {"version": number})
    return [
        *(("POST", "/diagnose", {"model": f"maths@{n}", "learner_id": "u01"}) for n in range(1, 4 + len(BACKBONES))),
        ("POST", "/diagnose", {"model": "maths-imported", "responses": INLINE}),
        ("POST", "/datasets/maths/subject-access", {"id": "u01"}),
        *(("GET", path, None) for path in ("/datasets/maths", "/datasets/maths/uploads", "/jobs/1", "/models/maths")),
        *(("GET", path, None) for path in ("/pseudo-groups/1", "/models/maths/aliases/staging/history")),
        ("POST", "/models/maths/aliases/staging/rollback", None),
    ]


def fill_records(service):
    rows = students(300)
    service.call("POST", "/datasets/passing/records?label=outcome&positive=pass&id=student", content=table(rows))
    service.run_job("pipeline", dataset="passing", model="passing", backbone="mlp", alpha=2)
    service.run_job("pretrain", dataset="passing", model="passing", backbone="autoint")
    record = {name: value for name, value in rows[0].items() if name != "Sex"}
    models = ("passing@1", "passing", "passing@3", "passing-imported")
    return [
        *(("POST", "/predict", {"model": model, "records": [record]}) for model in models),
        ("POST", "/datasets/passing/subject-access", {"id": record["student"]}),
    ]


def fill_bank(service):
    bank = as_csv(((f"e{n}", 1 + n / 10, n / 4 - 1, 0.1) for n in range(8)), "exercise_id,slope,difficulty,guessing")
    stated = {"parameterisation": "difficulty", "scaling": 1.7, "prior_mean": 0, "prior_sd": 1}
    service.call("POST", "/models/bank/versions", content=bank, params=stated)
    return [("POST", "/diagnose", {"model": "bank", "responses": INLINE}), ("GET", "/models/bank/versions/1", None)]


def fill_sessions(service):
    """Each has had one answer. Those that are still running are then given another."""
    calls = []
    for settings in (
        {"model": "maths", "learner_id": "u01", "max_exercises": 1},
        {"model": "maths", "max_exercises": 1},
        {"model": "maths", "learner_id": "late", "use_history": True, "log_responses": True},
        {"model": "bank", "learner_id": "candidate", "cut_score": 0.5, "max_exercises": 4, "max_exposure": 1},
    ):
        state = service.call("POST", "/sessions", settings)
        path = f"/sessions/{state['id']}"
        state = service.call("POST", f"{path}/responses", {"exercise_id": state["next_exercise_id"], "correct": 1})
        calls += [("GET", path, None), ("GET", f"{path}/transcript", None)]
        if state["next_exercise_id"]:
            calls.append(("POST", f"{path}/responses", {"exercise_id": state["next_exercise_id"], "correct": 0}))
    return calls


def fill_keys(service):
    service.key("diagnose", models=["maths"])
    service.key("log", datasets=["maths"], expires_at="2999-01-01T00:00:00Z", requests_per_minute=600)
    return [("GET", "/keys", None), ("GET", "/datasets", None)]


def sqlite_file(home):
    with closing(sqlite3.connect(Path(home, "fairdiag.db"))) as live:
        live.execute("VACUUM INTO ?", [f"{home}/copy.db"])
    with closing(sqlite3.connect(Path(home, "copy.db"), isolation_level=None)) as copy:
        copy.executescript("DELETE FROM workers; VACUUM")
    return Path(home, "copy.db").read_bytes()


def postgresql_script(url):
    return subprocess.check_output([program("pg_dump"), "--no-owner", "--exclude-table-data=workers", url])


def write(folder, url):
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as home, Service(home, database_url=url) as service:
        calls = [
            call for fill in (fill_log, fill_records, fill_bank, fill_sessions, fill_keys) for call in fill(service)
        ]
        with Database(Settings(home=home, database_url=url)).write() as connection:  # so that they run for ever
            connection.exec_driver_sql(
                "UPDATE sessions SET expires_at = '2999-01-01 00:00:00.000000' WHERE expires_at IS NOT NULL"
            )
        name, store = ("fairdiag.sql.gz", postgresql_script(url)) if url else ("fairdiag.db.gz", sqlite_file(home))
        (folder / name).write_bytes(gzip.compress(store))
        for model in ("maths", "passing"):
            bundle = service.client.get(f"/models/{model}/versions/2/bundle").content
            (folder / f"{model}.bundle").write_bytes(bundle)
            service.call("POST", f"/models/{model}-imported/versions", content=bundle)
        lines = (json.dumps([*call, service.call(*call)]) for call in calls)
        (folder / "answers.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


def main():
    folder = Path(__file__).parent / version("fairdiag")
    write(folder, None)
    with running_postgres() as server:
        write(folder.with_name(f"{folder.name}-postgresql"), server.new_database())


if __name__ == "__main__":
    main()
