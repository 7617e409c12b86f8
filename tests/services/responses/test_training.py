from statistics import fmean

import numpy as np

from app.core.cognitive.data.simulation import simulate
from tests.support.service import as_csv, problem, unique


def test_a_job_that_lacks_a_usable_q_matrix_or_timestamps_is_refused(service, small_cohort):
    name = service.upload(small_cohort)

    def submit(**fields):
        return service.client.post("/jobs", json={"kind": "pipeline", "dataset": name, "model": name, **fields})

    for backbone in ("ncdm", "concept"):
        problem(submit(backbone=backbone), 422, "needs a Q-matrix", "Upload one")
    problem(submit(half_life=20), 422, "no timestamps")
    service.call("PUT", f"/datasets/{name}/q-matrix", [{"exercise_id": "other", "concept_id": "c"}])
    problem(submit(), 422, "shares no exercise")


def test_recent_responses_weigh_more_where_learners_change_unless_the_job_says_not(service):
    cohort, name = simulate(200, 150, 150, gain=2.5, seed=11), unique()
    rows = ((*row, time) for row, time in zip(cohort.rows(), np.tile(1_700_000_000 + np.arange(150), 200), strict=True))
    service.call(
        "POST", f"/datasets/{name}/responses", content=as_csv(rows, "learner_id,exercise_id,correct,timestamp")
    )
    for fields in ({}, {"half_life": None}, {"half_life": 7.5}):
        service.run_job("pretrain", dataset=name, model=name, backbone="irt", **fields)
    chosen, equal, given = (version["settings"] for version in service.call("GET", f"/models/{name}/versions")["items"])
    assert (chosen["half_life_rule"], equal["half_life"], given["half_life"]) == ("best_prediction", None, 7.5)
    learners = [{"learner_id": learner} for learner in cohort.log.learner_ids]
    weighted, plain = (
        service.call("POST", "/diagnose/batch", {"model": f"{name}@{n}", "learners": learners})["diagnoses"]
        for n in (1, 2)
    )
    assert fmean(d["ability"] for d in weighted) > fmean(d["ability"] for d in plain) + 0.2


def test_a_job_can_set_the_rule_for_repeated_attempts(service, small_cohort):
    name = service.upload(small_cohort)
    service.run_job("pretrain", dataset=name, model=name, backbone="irt", repeats="last-attempt")
    matrix = service.run_job("group-inference", model=name, base_version=1)["pseudo_groups"]
    service.run_job("fair-train", model=name, pseudo_groups=matrix)
    retried = [{"exercise_id": "e01", "correct": correct} for correct in (0, 1)]
    assert (
        service.diagnose(name, responses=retried)["ability"] == service.diagnose(name, responses=retried[1:])["ability"]
    )
