"""Writes this release's fixtures: `python -m tests.releases.make`. Those of an earlier release never change."""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from app.core.cognitive.simulation import simulate
from tests.support.records import students, table
from tests.support.service import Service

BACKBONES = ("irt-1pl", "irt-3pl", "mirt", "concept", "mirt-concept", "ncdm")
INLINE = [{"exercise_id": "e1", "correct": 1}, {"exercise_id": "e4", "correct": 0}]


def fill(service):
    """Stores one of everything, and gives the calls whose answers must not change."""
    service.upload(simulate(40, 8, 8, concepts=2, concept_spread=0.5), "maths")
    event = {"learner_id": "u01", "exercise_id": "e0", "score": 3.5, "timestamp": "2026-01-01T09:00:00Z"}
    service.call("POST", "/datasets/maths/responses?pass_mark=3", [event])
    service.run_job("pipeline", dataset="maths", model="maths", backbone="irt")
    service.run_job("fair-train", model="maths", pseudo_groups=1, method="fairwisa-published")
    for backbone in BACKBONES:
        service.run_job("pretrain", dataset="maths", model="maths", backbone=backbone)
    rows = students(300)
    service.call("POST", "/datasets/passing/records?label=outcome&positive=pass&id=student", content=table(rows))
    service.run_job("pipeline", dataset="passing", model="passing", backbone="mlp", alpha=2)
    service.run_job("pretrain", dataset="passing", model="passing", backbone="autoint")
    service.key("diagnose", models=["maths"])
    state = service.call("POST", "/sessions", {"model": "maths", "learner_id": "u01", "max_exercises": 1})
    service.call("POST", f"/sessions/{state['id']}/responses", {"exercise_id": state["next_exercise_id"], "correct": 1})
    record = {name: value for name, value in rows[0].items() if name != "Sex"}
    return [
        *(("POST", "/diagnose", {"model": f"maths@{n}", "learner_id": "u01"}) for n in range(1, 4 + len(BACKBONES))),
        ("POST", "/diagnose", {"model": "maths-imported", "responses": INLINE}),
        *(
            ("POST", "/predict", {"model": m, "records": [record]})
            for m in ("passing", "passing@3", "passing-imported")
        ),
        ("POST", "/datasets/maths/subject-access", {"id": "u01"}),
        ("POST", "/datasets/passing/subject-access", {"id": record["student"]}),
        *(("GET", path, None) for path in ("/datasets", "/keys", "/jobs/1", "/models/maths", "/pseudo-groups/1")),
    ]


def main():
    folder = Path(__file__).parent / version("fairdiag")
    folder.mkdir()
    with tempfile.TemporaryDirectory() as home, Service(home) as service:
        calls = fill(service)
        with closing(sqlite3.connect(Path(home, "fairdiag.db"))) as live:
            live.execute("VACUUM INTO ?", [f"{home}/copy.db"])
        with closing(sqlite3.connect(Path(home, "copy.db"), isolation_level=None)) as copy:
            copy.executescript("DELETE FROM workers; VACUUM")
        (folder / "fairdiag.db.gz").write_bytes(gzip.compress(Path(home, "copy.db").read_bytes()))
        for model in ("maths", "passing"):
            (folder / f"{model}.bundle").write_bytes(
                bundle := service.client.get(f"/models/{model}/versions/2/bundle").content
            )
            service.call("POST", f"/models/{model}-imported/versions", content=bundle)
        lines = (json.dumps([*call, service.call(*call)]) for call in calls)
        (folder / "answers.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
