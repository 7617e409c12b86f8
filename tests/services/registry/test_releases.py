import pytest

from tests.support import banks
from tests.support.service import as_csv, problem, unique

ANSWERS = [{"exercise_id": f"e{n:03}", "correct": n % 3 > 0} for n in range(20, 40)]


def upload(service, exercises, **cohort):
    log, name = banks.answered(exercises, 1500, **cohort), unique()
    rows = zip(log.attempts.learner, log.attempts.exercise, log.attempts.correct, strict=True)
    service.call(
        "POST",
        f"/datasets/{name}/responses",
        content=as_csv((log.learner_ids[u], log.exercise_ids[e], int(c)) for u, e, c in rows),
    )
    return name


def test_a_retrained_version_keeps_the_scale_and_can_be_compared_released_and_rolled_back(service):
    name, stronger = upload(service, range(40)), upload(service, range(12, 52), mean=0.5, seed=1)
    path = f"/models/{name}"
    service.run_job("pipeline", dataset=name, model=name, backbone="irt")
    assert service.run_job("pipeline", dataset=stronger, model=name, backbone="irt")["live_version"] == 2
    service.run_job("pretrain", dataset=stronger, model=name, backbone="irt", link=False)
    service.run_job("pretrain", dataset=stronger, model=name, fix_old_exercises=True)
    old, linked, unlinked, fixed = (service.diagnose(f"{name}@{n}", responses=ANSWERS)["ability"] for n in (2, 4, 5, 6))
    assert (linked, unlinked, fixed) == (
        pytest.approx(old, abs=0.08),
        pytest.approx(old - 0.5, abs=0.15),
        pytest.approx(old, abs=0.01),
    )
    version = service.call("GET", f"{path}/versions/4")
    assert (version["lineage"]["linked_to"], version["figures"]["link"]["common_exercises"]) == (2, 28)

    near, far = (service.call("GET", f"{path}/comparison", params={"second": n}) for n in (4, 5))
    assert abs(near["ability"]["mean"]) < 0.08 < 0.35 < -far["ability"]["mean"]
    assert near["first"]["held_out"]["count"] == near["second"]["held_out"]["count"]

    for alias in ("next", "live"):
        problem(service.client.post(f"{path}/aliases/{alias}/rollback"), 409, "no other version")
    service.call("PUT", f"{path}/aliases/live", {"version": 4})
    assert service.call("POST", f"{path}/aliases/live/rollback")["live_version"] == 2
    moves = service.call("GET", f"{path}/aliases/live/history")["items"]
    assert [(move["details"]["previous_version"], move["details"]["version"]) for move in moves] == [
        (4, 2),
        (2, 4),
        (1, 2),
    ]


def test_with_too_few_exercises_in_common_a_version_says_that_it_is_not_linked(service, own):
    service.run_job("pretrain", dataset=upload(service, range(100, 130)), model=own[0], backbone="irt")
    version = service.call("GET", f"/models/{own[0]}/versions/3")
    assert (version["settings"]["linked"], version["lineage"]["linked_to"]) == (False, None)
    assert version["figures"]["link"]["reason"]


def test_the_published_method_has_fair_figures_only_for_its_own_learners(service, own):
    name = own[0]
    service.run_job("fair-train", model=name, pseudo_groups=own[1]["pseudo_groups"], method="fairwisa-published")
    service.call("POST", f"/datasets/{name}/responses", [{"learner_id": "late", "exercise_id": "e01", "correct": 1}])
    learners = [{"learner_id": "u07"}, {"learner_id": "late"}, {"responses": []}]
    found = service.call("POST", "/diagnose/batch", {"model": f"{name}@3", "learners": learners})["diagnoses"]
    assert [(one["fair_proficiency"] is None, "fair_unavailable" in one) for one in found] == [
        (False, False),
        (True, True),
        (True, True),
    ]
    assert found[0]["proficiency"] == pytest.approx(
        service.diagnose(f"{name}@1", learner_id="u07")["proficiency"], abs=1e-5
    )
    pairs = [{"learner_id": learner, "exercise_id": f"e{n:02}"} for learner in ("u07", "late") for n in range(12)]
    predictions = service.call("POST", "/predict", {"model": f"{name}@3", "pairs": pairs})["predictions"]
    assert sum(one["fair_probability"] for one in predictions[:12]) / 12 == pytest.approx(
        found[0]["fair_proficiency"], abs=1e-4
    )
    assert all(one["fair_probability"] is None and "trained on" in one["fair_unavailable"] for one in predictions[12:])
    for learner, headers, why in (
        ("u07", {}, None),
        ("late", {}, "trained on"),
        ("u07", service.key("sessions"), "scope"),
    ):
        state = service.call("POST", "/sessions", {"model": f"{name}@3", "learner_id": learner}, headers=headers)
        assert state["diagnosis"]["fair_proficiency"] == (None if why else found[0]["fair_proficiency"])
        assert why is None or why in state["diagnosis"]["fair_unavailable"]
    assert b"u07" not in service.client.get(f"/models/{name}/versions/3/bundle").content


def test_each_version_has_a_page_that_may_run_no_script(service, trained):
    for number in (1, 2):
        page = service.client.get(f"/models/{trained}/versions/{number}/report")
        assert (page.status_code, trained in page.text, "<svg" in page.text) == (200, True, True)
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
