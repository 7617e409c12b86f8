import random

import pytest

from app.core.cognitive.data.simulation import simulate
from tests.support.service import as_csv, problem, unique


def test_a_pipeline_records_lineage_settings_and_held_out_figures(service, trained):
    base, fair = service.call("GET", f"/models/{trained}/versions")["items"]
    matrix = service.call("GET", f"/pseudo-groups/{fair['lineage']['pseudo_groups']}")
    assert fair["lineage"] == base["lineage"] | {"base_version": 1, "pseudo_groups": matrix["id"]}
    assert (base["lineage"]["dataset"], base["lineage"]["dataset_sequence"]) == (trained, 2)
    assert (fair["settings"]["backbone"], fair["settings"]["alpha_rule"]) == ("irt", "budget")
    before, after = fair["figures"]["base_held_out"], fair["figures"]["held_out"]
    assert before["auc"] == base["figures"]["held_out"]["auc"] > 0.75
    assert after["auc"] >= 0.975 * before["auc"]
    assert after["l_fair"] < before["l_fair"] / 2
    assert {"accuracy", "log_loss", "calibration_error", "by_ability_decile"} < set(after)
    assert (matrix["sizes"], matrix["base_version"]) == ([600, 600], 1)
    assert matrix["ability_correlation"] > 0.6


def test_steps_run_apart_and_only_the_first_fair_version_goes_live(service, small_cohort):
    name = service.upload(small_cohort)
    assert service.run_job("pretrain", dataset=name, model=name) == {"version": 1, "live_version": 1}
    assert service.run_job("pretrain", dataset=name, model=name) == {"version": 2, "live_version": 1}
    assert service.diagnose(name, responses=[])["version"] == 1
    service.call("POST", f"/datasets/{name}/responses", [{"learner_id": "late", "exercise_id": "new", "correct": 1}])
    for number, (k, solver, alpha) in enumerate([(3, "gumbel", 4), (8, "exact", 0.5)], start=3):
        matrix = service.run_job("group-inference", model=name, base_version=1, k=k, solver=solver)["pseudo_groups"]
        sizes = service.call("GET", f"/pseudo-groups/{matrix}")["sizes"]
        assert (len(sizes), sum(sizes)) == (k, 60)  # of the data that the base version saw
        assert service.run_job("fair-train", model=name, pseudo_groups=matrix, alpha=alpha) == {
            "version": number,
            "live_version": 3,
        }
        assert service.diagnose(name, responses=[])["version"] == 3
        settings = service.call("GET", f"/models/{name}/versions/{number}")["settings"]
        assert (settings["k"], settings["solver"], settings["alpha"]) == (k, solver, alpha)


def test_the_same_rows_in_any_order_and_in_parts_give_the_same_version(service, trained, cohort):
    name, rows = unique(), list(cohort.rows())
    random.Random(0).shuffle(rows)
    for part in (rows[:100], rows[100:]):
        service.call("POST", f"/datasets/{name}/responses", content=as_csv(part))
    service.call("PUT", f"/datasets/{name}/q-matrix", content=as_csv(cohort.q_pairs[::-1], "exercise_id,concept_id"))
    service.run_job("pipeline", dataset=name, model=name, backbone="irt")
    first, second = (service.call("GET", f"/models/{model}/versions/2") for model in (trained, name))
    assert (first["figures"], first["settings"]) == (second["figures"], second["settings"])
    assert service.diagnose(name, learner_id="u0005") == service.diagnose(trained, learner_id="u0005") | {"model": name}


def test_an_answer_logged_once_for_each_concept_counts_once(service, own, small_cohort):
    name = unique()
    service.call(
        "POST", f"/datasets/{name}/responses", content=as_csv(row for row in small_cohort.rows() for _ in range(2))
    )
    service.run_job("pretrain", dataset=name, model=name, backbone="irt")
    once, twice = (service.call("GET", f"/models/{model}/versions/1")["figures"] for model in (own[0], name))
    assert twice["held_out"] == once["held_out"]
    assert twice["data"] == once["data"] | {"repeated_attempts": 720}


def test_too_little_data_is_refused_when_the_job_is_submitted(service):
    name = service.upload(simulate(4, 10, 10))
    problem(
        service.client.post("/jobs", json={"kind": "pipeline", "dataset": name, "model": name}),
        422,
        "4 learners",
        "at least 10",
    )
    assert service.call("GET", "/jobs", params={"model": name})["total"] == 0


def test_a_job_that_fails_says_why_and_leaves_no_model(service):
    name = service.upload(simulate(20, 10, 10, easiness=50))
    job = service.call("POST", "/jobs?wait=60", {"kind": "pipeline", "dataset": name, "model": name})
    assert (job["status"], job["result"]) == ("failed", None)
    assert "Every first attempt is right" in job["error"]
    problem(service.client.get(f"/models/{name}"), 404)


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"kind": "train"}, 422, "`kind` must be one of"),
        ({"kind": "pretrain", "dataset": "absent"}, 404, "no dataset `absent`"),
        ({"kind": "pretrain", "dataset": "d", "k": 3}, 422, "no such field"),
        ({"kind": "group-inference", "base_version": 1, "k": 9}, 422, "`k` can be 2, 3, 4, 5, 6, 7, 8"),
        ({"kind": "pipeline", "dataset": "d", "alpha": 1, "max_relative_auc_loss": 0.1}, 422, "not both"),
        ({"kind": "group-inference", "base_version": 7}, 404, "no version 7"),
        ({"kind": "group-inference", "base_version": 2}, 422, "Give its base, version 1"),
        ({"kind": "fair-train", "pseudo_groups": 10**6}, 404, "no pseudo-group matrix"),
    ],
)
def test_a_job_that_cannot_work_is_refused(service, trained, fields, status, words):
    problem(service.client.post("/jobs", json={"model": trained, **fields}), status, words)


def test_another_models_matrix_is_refused(service, trained, own):
    request = {"kind": "fair-train", "model": trained, "pseudo_groups": own[1]["pseudo_groups"]}
    problem(service.client.post("/jobs", json=request), 422, f"belongs to model `{own[0]}`")


def test_cancelling_stops_a_running_job_and_a_queued_one(service, crowd, small_cohort):
    dataset, small = service.upload(crowd), service.upload(small_cohort)
    running = service.start_slow_job(dataset)
    queued = service.call("POST", "/jobs", {"kind": "pretrain", "dataset": small, "model": small})
    model = running["request"]["model"]
    for path in (f"/datasets/{dataset}", f"/models/{model}", f"/jobs/{running['id']}"):
        problem(service.client.delete(path), 409, f"Job {running['id']}")
    for job in (queued, running):
        assert service.call("POST", f"/jobs/{job['id']}/cancel")["status"] == "cancelled"
    # The one worker can only run this once it has let go of both.
    assert service.run_job("pretrain", dataset=small, model=small)["version"] == 1
    assert service.call("GET", f"/jobs/{running['id']}")["result"] == {"base_version": 1}
    assert service.call("GET", "/pseudo-groups", params={"model": model})["total"] == 0
    service.call("DELETE", f"/jobs/{running['id']}")
    problem(service.client.get(f"/jobs/{running['id']}"), 404)
