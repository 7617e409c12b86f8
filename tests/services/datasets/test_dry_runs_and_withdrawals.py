"""Trying an upload first, and taking one back."""

from tests.support.records import students, table
from tests.support.service import as_csv, problem, unique


def test_a_dry_run_shows_how_a_file_would_be_read_and_stores_nothing(service):
    path, body = f"/datasets/{unique()}", "user_id,problem_id,correct,skill_id,school\nu,p,1,1,s\nu,p,1,2,s\n"
    tried = service.client.post(f"{path}/responses?dry_run=true", content=body)
    service.call("PUT", f"{path}/q-matrix?dry_run=true", content="1,0\n0,1\n")
    service.call("POST", f"{path}/records?dry_run=true&label=outcome&positive=pass", content=table(students(30)))
    problem(service.client.get(path), 404)
    assert (tried.status_code, tried.json()["columns"]["exercise"], tried.json()["merged"]) == (200, "problem_id", 1)
    assert service.call("POST", f"{path}/responses", content=body) == tried.json() | {"upload": 1}
    assert service.call("GET", path)["q_matrix"] == {"exercises": 1, "concepts": 2}


def test_a_wrong_upload_is_taken_back(service, own):
    name, path = own[0], f"/datasets/{own[0]}"
    before, diagnosis = service.call("GET", path), service.diagnose(name, learner_id="u01")
    wrong = service.call(
        "POST", f"{path}/responses?pass_mark=50", content=as_csv([("u01", "stray-name", 0), ("stranger", "e01", 1)])
    )["upload"]
    later = service.run_job("pipeline", dataset=name, model=name, backbone="irt")
    assert [one["upload"] for one in service.call("GET", f"{path}/uploads")["items"]] == [wrong, 1]
    service.call("DELETE", f"{path}/uploads/{wrong}")
    assert service.call("GET", path) == before | {"sequence": wrong}
    assert service.diagnose(name, learner_id="u01") == diagnosis
    problem(service.client.delete(f"{path}/uploads/{wrong}"), 404)
    problem(service.client.get(f"/pseudo-groups/{later['pseudo_groups']}"), 404)
    request = {"kind": "group-inference", "model": name, "base_version": later["base_version"]}
    problem(service.client.post("/jobs", json=request), 422, "Pretrain again")
    assert service.run_job("fair-train", model=name, pseudo_groups=own[1]["pseudo_groups"])["version"] == 5
