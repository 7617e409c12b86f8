from app.core.cognitive.data.simulation import simulate
from tests.support.service import problem


def test_aliases_move_at_once_and_protect_their_versions(service, own):
    name, path = own[0], f"/models/{own[0]}"
    assert own[1] | {"pseudo_groups": 0} == {"base_version": 1, "pseudo_groups": 0, "version": 2, "live_version": 2}
    assert service.diagnose(name, responses=[])["version"] == 2
    problem(service.client.delete(f"{path}/versions/2"), 409, "`live`")
    service.call("PUT", f"{path}/aliases/next", {"version": 2})
    assert service.call("PUT", f"{path}/aliases/live", {"version": 1})["aliases"] == {"live": 1, "next": 2}
    assert [service.diagnose(model, responses=[])["version"] for model in (name, f"{name}@next")] == [1, 2]
    problem(service.client.delete(f"{path}/versions/2"), 409, "`next`")
    problem(service.client.delete(f"{path}/aliases/live"), 409)
    problem(service.client.put(f"{path}/aliases/3", json={"version": 1}), 422, "number")
    service.call("DELETE", f"{path}/aliases/next")
    service.call("DELETE", f"{path}/versions/2")
    problem(service.client.post("/diagnose", json={"model": f"{name}@2", "responses": []}), 404)
    assert service.run_job("fair-train", model=name, pseudo_groups=own[1]["pseudo_groups"]) == {
        "version": 3,
        "live_version": 1,
    }


def test_a_fair_version_outlives_its_base_and_its_matrix(service, own):
    name, made = own
    service.call("DELETE", f"/models/{name}/versions/1")
    request = {"kind": "fair-train", "model": name, "pseudo_groups": made["pseudo_groups"]}
    problem(service.client.post("/jobs", json=request), 404, "no version 1")
    service.call("DELETE", f"/pseudo-groups/{made['pseudo_groups']}")
    assert service.diagnose(name, learner_id="u01")["fair_proficiency"] > 0


def test_a_model_made_again_under_its_name_is_the_new_one(service, own):
    name = own[0]
    before = service.diagnose(f"{name}@1", responses=[])
    service.call("DELETE", f"/models/{name}")
    problem(service.client.get(f"/pseudo-groups/{own[1]['pseudo_groups']}"), 404)
    service.run_job("pretrain", dataset=service.upload(simulate(60, 12, 12, easiness=2)), model=name)
    assert service.diagnose(f"{name}@1", responses=[])["proficiency"] > before["proficiency"] + 0.15


def test_deleting_a_dataset_removes_its_learners_and_keeps_its_versions(service, own, small_cohort):
    name, made = own
    service.diagnose(name, learner_id="u01")
    service.call("DELETE", f"/datasets/{name}")
    problem(service.client.get(f"/datasets/{name}"), 404)
    problem(service.client.get(f"/pseudo-groups/{made['pseudo_groups']}"), 404)
    problem(
        service.client.post("/jobs", json={"kind": "group-inference", "model": name, "base_version": 1}), 422, "deleted"
    )
    service.upload(small_cohort, name)  # another dataset, whose `u01` may be someone else
    problem(service.client.post("/diagnose", json={"model": name, "learner_id": "u01"}), 404)
    assert service.diagnose(name, responses=[{"exercise_id": "e01", "correct": 1}])["ability"] > 0


def test_lists_are_paged(service, own):
    path = f"/models/{own[0]}/versions"
    first = service.call("GET", path, params={"limit": 1})
    second = service.call("GET", path, params={"limit": 1, "offset": first["next_offset"]})
    assert [(p["items"][0]["version"], p["total"], p["next_offset"]) for p in (first, second)] == [
        (1, 2, 1),
        (2, 2, None),
    ]
    for kind in ("datasets", "models"):
        assert own[0] in [item["name"] for item in service.call("GET", f"/{kind}", params={"limit": 1000})["items"]]
    assert [item["id"] for item in service.call("GET", "/pseudo-groups", params={"model": own[0]})["items"]] == [
        own[1]["pseudo_groups"]
    ]


def test_a_matrixs_rows_are_paged_across_its_runs(service):
    cohort = simulate(9000, 6, 6)
    name = service.upload(cohort)
    service.run_job("pretrain", dataset=name, model=name, backbone="irt")
    path = f"/pseudo-groups/{service.run_job('group-inference', model=name, base_version=1, k=3)['pseudo_groups']}"
    offsets = (0, 4000, 8000, 8500, 20_000)
    pages = [
        service.call("GET", f"{path}/rows", params={"limit": 4000, "offset": offset})["items"] for offset in offsets
    ]
    rows = [row for page in pages[:3] for row in page]
    assert [row["id"] for row in rows] == cohort.log.learner_ids
    assert [sum(row["groups"] == [g] for row in rows) for g in range(3)] == service.call("GET", path)["sizes"]
    assert pages[3:] == [rows[8500:], []]
