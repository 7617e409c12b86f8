import contextlib
import csv
import gzip
import io
import shutil

import pytest
import safetensors.torch
import torch

from app.core import bundles
from tests.support.commands import run_command
from tests.support.records import students, table
from tests.support.service import as_csv, problem, unique


def run(folder, *arguments, status=0):
    with contextlib.chdir(folder):
        output = run_command("", *arguments, status=status, env={"FAIRDIAG_HOME": str(folder / "home")})
    assert not (folder / "home").exists()
    return list(csv.DictReader(io.StringIO(output))) if status == 0 else output


@pytest.fixture(scope="session")
def local_log(tmp_path_factory, cohort):
    """A folder with a log, a bundle trained on it, and what `predict` gave."""
    folder = tmp_path_factory.mktemp("local")
    (folder / "log.csv").write_text(as_csv(cohort.rows()))
    (folder / "q.csv").write_text(as_csv(cohort.q_pairs, "exercise_id,concept_id"))
    (folder / "pairs.csv").write_text(as_csv([("u0003", "e07", 1), ("=1+1", "e07", "")]))
    run(folder, "train", "log.csv", "--q-matrix", "q.csv", "--backbone", "irt", "--out", "m.bundle")
    return (
        folder,
        run(folder, "predict", "m.bundle", "log.csv"),
        run(folder, "predict", "m.bundle", "log.csv", "--pairs", "pairs.csv"),
    )


@pytest.fixture(scope="session")
def local_records(tmp_path_factory):
    """The same for records, trained with a true attribute that only some records have."""
    folder, rows = tmp_path_factory.mktemp("local"), students(1500)
    (folder / "records.csv").write_text(table(rows))
    (folder / "survey.csv").write_text(as_csv(((row["student"], row["Sex"]) for row in rows[:100:-1]), "student,sex"))
    options = ["--label", "outcome", "--positive", "pass", "--id", "student", "--backbone", "mlp"]
    run(folder, "train", "records.csv", *options, "--attributes", "survey.csv", "--out", "m.bundle")
    return folder, rows, run(folder, "predict", "m.bundle", "records.csv")


def test_the_command_line_trains_and_diagnoses_as_the_service_does(service, trained, local_log):
    _, diagnoses, pairs = local_log
    served = service.diagnose(trained, learner_id="u0003")
    assert (len(diagnoses), diagnoses[3]["learner_id"]) == (1200, "u0003")
    assert float(diagnoses[3]["fair_proficiency"]) == pytest.approx(served["fair_proficiency"], abs=1e-4)
    assert float(diagnoses[3]["mastery:c1"]) == pytest.approx(served["concepts"][1]["mastery"], abs=1e-4)
    answer = service.call(
        "POST", "/predict", {"model": trained, "pairs": [{"learner_id": "u0003", "exercise_id": "e07"}]}
    )
    assert float(pairs[0]["probability"]) == pytest.approx(answer["predictions"][0]["probability"], abs=1e-4)
    assert [(row["learner_id"], row["correct"], row["unknown"]) for row in pairs] == [
        ("u0003", "1", ""),
        ("'=1+1", "", "learner_id"),
    ]


def test_a_bundle_imports_as_a_version_that_reads_the_named_dataset(service, trained, local_log):
    name, bundle = unique(), (local_log[0] / "m.bundle").read_bytes()
    assert b"u0003" not in bundle
    assert service.call("POST", f"/models/{name}/versions?dataset={trained}", content=bundle) == {
        "version": 1,
        "live_version": 1,
        "ignored_columns": [],
    }
    assert service.diagnose(name, learner_id="u0003")["ability"] == pytest.approx(
        float(local_log[1][3]["ability"]), abs=1e-5
    )
    assert service.client.get(f"/models/{name}/versions/1/bundle").content == bundle
    service.call(
        "POST", f"/models/{name}/versions", content=service.client.get(f"/models/{trained}/versions/1/bundle").content
    )
    problem(service.client.post("/diagnose", json={"model": f"{name}@2", "learner_id": "u0003"}), 404)
    problem(
        service.client.post("/jobs", json={"kind": "group-inference", "model": name, "base_version": 2}),
        422,
        "imported",
    )


def test_a_bundle_trained_with_an_attribute_says_so_holds_none_and_serves(service, local_records):
    folder, rows, predicted = local_records
    name, bundle = unique(), (folder / "m.bundle").read_bytes()
    assert b"never-store" not in bundle
    assert b"student-0" not in bundle
    service.call("POST", f"/models/{name}/versions", content=bundle)
    assert service.call("GET", f"/models/{name}/versions/1")["settings"]["trained_with_attributes"] is True
    (served,) = service.call("POST", "/predict", {"model": name, "records": rows[7:8]})["predictions"]
    assert set(served) == {"predicted", "probability", "fair_probability", "unknown"}
    assert (predicted[7]["id"], predicted[7]["label"]) == (rows[7]["student"], str(int(rows[7]["outcome"] == "pass")))
    assert float(predicted[7]["fair_probability"]) == pytest.approx(served["fair_probability"], abs=1e-5)


def test_a_damaged_or_foreign_bundle_is_refused(service, local_log):
    name, bundle = unique(), (local_log[0] / "m.bundle").read_bytes()
    flipped = bytearray(bundle)
    flipped[-50] ^= 1
    foreign = safetensors.torch.save({"weight": torch.zeros(3)})
    for body in (
        b"",
        b"learner_id,exercise_id\n",
        bundle[:-1],
        bytes(flipped),
        bundle.replace(b'"fair": true', b'"fair":false'),
        foreign,
    ):
        problem(service.client.post(f"/models/{name}/versions", content=body), 422, "not a fairdiag bundle")
    newer = bundles.pack({}, {}, format=bundles.FORMAT + 1)
    problem(service.client.post(f"/models/{name}/versions", content=newer), 422, "newer release")
    problem(service.client.get(f"/models/{name}"), 404)


def test_a_command_that_fails_says_why_and_overwrites_nothing(local_log):
    folder = local_log[0]
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "is an input" in run(folder, "train", "log.csv", "--out", "log.csv", status=1)
    assert "needs a Q-matrix" in run(folder, "train", "log.csv", "--backbone", "ncdm", "--out", "m.bundle", status=1)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("train log.csv --backbone irt --out new.bundle --q-matrix", "exercise_id,concept_id\ne07,Łódź\n"),
        ("predict m.bundle log.csv --pairs", "learner_id,exercise_id\nŁódź,e07\n"),
    ],
    ids=["q-matrix", "pairs"],
)
def test_the_logs_encoding_does_not_garble_a_second_file(local_log, small_cohort, tmp_path, line, text):
    shutil.copy(local_log[0] / "m.bundle", tmp_path)
    (tmp_path / "log.csv").write_text(as_csv([*small_cohort.rows(), ("Łódź", "e07", 1)]), encoding="windows-1250")
    arguments = [*line.split(), "second", "--encoding", "windows-1250"]
    for content in (text.encode(), gzip.compress(text.encode())):
        (tmp_path / "second").write_bytes(content)
        assert "second: It looks like UTF-8, and --encoding" in run(tmp_path, *arguments, status=1)
    for encoding in ("windows-1250", "utf-8-sig"):
        (tmp_path / "second").write_text(text, encoding=encoding)
        rows = run(tmp_path, *arguments) or run(tmp_path, "predict", "new.bundle", "log.csv", *arguments[-2:])
        assert "mastery:Łódź" in rows[0] or (rows[0]["learner_id"], rows[0]["unknown"]) == ("Łódź", "")
