from tests.support.records import students, table
from tests.support.service import problem, unique


def test_a_learner_is_exported_whole_and_erased_everywhere(service, small_cohort):
    name, learner = service.upload(small_cohort), unique("erase-me")
    path = f"/datasets/{name}"
    rows = [
        {"learner_id": learner, "exercise_id": e, "score": 7.5, "timestamp": "2024-03-01T10:00:00Z"}
        for e in ("e01", "only-theirs")
    ]
    upload = service.call("POST", f"{path}/responses?pass_mark=5", rows, headers={"Idempotency-Key": learner})["upload"]
    made = service.run_job("pipeline", dataset=name, model=name, backbone="irt", method="fairwisa-published")
    session = service.call("POST", "/sessions", {"model": name, "learner_id": learner, "use_history": True})
    found = service.call("POST", f"{path}/subject-access", {"id": learner})
    assert found["rows"][0] == {
        "upload": upload,
        "exercise_id": "e01",
        "correct": True,
        "score": 7.5,
        "timestamp": "2024-03-01T10:00:00Z",
    }
    assert [len(found[part]) for part in ("rows", "pseudo_groups", "sessions", "learner_parameters")] == [2, 1, 1, 1]
    other = service.diagnose(name, learner_id="u05")

    assert service.call("POST", f"{path}/erasures", {"ids": [learner, "never-here"]}) == {
        "erased": 1,
        "rows": 2,
        "sessions": 1,
    }
    for again in (rows, [row | {"learner_id": "another"} for row in rows]):
        answer = service.client.post(f"{path}/responses?pass_mark=5", json=again, headers={"Idempotency-Key": learner})
        problem(answer, 409, "erased")
    problem(service.client.post(f"/models/{name}/erasures", json={"ids": [learner]}), 409, "on the dataset")
    assert not service.holds(learner)
    assert not any(
        value for part, value in service.call("POST", f"{path}/subject-access", {"id": learner}).items() if part != "id"
    )
    problem(service.client.post("/diagnose", json={"model": name, "learner_id": learner}), 404)
    problem(service.client.get(f"/sessions/{session['id']}"), 404)
    assert service.diagnose(name, learner_id="u05") == other
    assert sum(service.call("GET", f"/pseudo-groups/{made['pseudo_groups']}")["sizes"]) == 60
    assert service.run_job("fair-train", model=name, pseudo_groups=made["pseudo_groups"])["version"] == 3
    service.call("DELETE", f"{path}/uploads/{upload}")
    assert service.call("GET", path)["rows"] == 720
    assert learner not in service.client.get("/audit-trail").text + service.client.get("/metrics").text


def test_a_record_is_exported_and_erased_with_its_rare_values(service):
    name, rows = unique(), students(300, seed=5)
    path, record, rare = f"/datasets/{name}", unique("erase-me"), unique("course")
    rows[9] |= {"student": record, "course": rare}
    service.call("POST", f"{path}/records?label=outcome&positive=pass&id=student", content=table(rows))
    made = service.run_job("pipeline", dataset=name, model=name, backbone="mlp", method="penalty")
    found = service.call("POST", f"{path}/subject-access", {"id": record})
    assert (found["rows"][0]["features"]["course"], len(found["pseudo_groups"])) == (rare, 1)
    assert service.call("POST", f"{path}/erasures", {"ids": [record]})["rows"] == 1
    assert not service.holds(record)
    assert not service.holds(rare)
    assert (
        service.call("GET", path)["rows"]
        == service.call("GET", f"/pseudo-groups/{made['pseudo_groups']}")["rows"]
        == 299
    )
    service.call("POST", f"{path}-2/records?label=outcome&positive=pass", content=table(students(30)))
    problem(service.client.post(f"{path}-2/erasures", json={"ids": ["3"]}), 422, "no `id`")


def test_a_running_job_cannot_bring_an_erased_learner_back(service, crowd):
    name, learner = service.upload(crowd), unique("erase-me")
    service.call("POST", f"/datasets/{name}/responses", [{"learner_id": learner, "exercise_id": "e1", "correct": 1}])
    job = service.start_slow_job(name)
    service.call("POST", f"/datasets/{name}/responses", [{"learner_id": "late", "exercise_id": "e1", "correct": 1}])
    assert service.call("POST", f"/datasets/{name}/erasures", {"ids": ["absent", "late"]})["erased"] == 1
    unseen = service.call("GET", f"/jobs/{job['id']}")
    assert (unseen["status"], unseen["attempt"]) == ("running", 1)
    service.call("POST", f"/datasets/{name}/erasures", {"ids": [learner]})
    job = service.call("GET", f"/jobs/{job['id']}?wait=120")
    assert (job["status"], job["attempt"], job["result"]["version"]) == ("succeeded", 2, 2)
    assert service.call("GET", f"/pseudo-groups/{job['result']['pseudo_groups']}")["rows"] == len(crowd.log.learner_ids)
    assert not service.holds(learner)


def test_sessions_are_erased_after_their_dataset_was_made_again(service, own, small_cohort):
    name, learner = own[0], unique("erase-me")
    state = service.call("POST", "/sessions", {"model": name, "learner_id": learner, "log_responses": True})
    service.call("DELETE", f"/datasets/{name}")
    service.upload(small_cohort, name)
    body = {"exercise_id": state["next_exercise_id"], "correct": 1.0}
    problem(service.client.post(f"/sessions/{state['id']}/responses", json=body), 409, "deleted")
    assert service.call("POST", f"/datasets/{name}/erasures", {"ids": [learner]})["sessions"] == 1
    assert not service.holds(learner)
