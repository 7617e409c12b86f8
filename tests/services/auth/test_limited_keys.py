"""Every route, with a key that is limited to other datasets or models than those that it names."""

import pytest

from tests.support.service import as_csv, problem, unique

STATED = "parameterisation=difficulty&scaling=1&prior_mean=0&prior_sd=1"
BANK = as_csv(((f"e{n:02}", 1, n / 10) for n in range(12)), "item,a,b")
LISTS = {"/datasets", "/models", "/jobs", "/pseudo-groups"}
OF_NOBODY = {"/health/live", "/health/ready", "/metrics"}
EVENT, PERSON = {"learner_id": "u01", "exercise_id": "e01", "correct": 1}, {"id": "u01"}


def new_bank(service):
    service.call("POST", f"/models/{(name := unique())}/versions?{STATED}", content=BANK)
    return name


def requests(model, bundle):
    """The arguments of each call that needs some."""
    learner = {"model": model, "responses": []}
    return {
        "/diagnose": {"json": learner},
        "/recommend": {"json": learner},
        "/next-exercise": {"json": learner},
        "/diagnose/batch": {"json": {"model": model, "learners": []}},
        "/diagnose/summary": {"json": {"model": model, "learners": []}},
        "/predict": {"json": {"model": model, "pairs": []}},
        "/sessions": {"json": {"model": model}},
        "/sessions/{id}/responses": {"json": {"exercise_id": "e01", "correct": 1}},
        "/jobs": {"json": {"kind": "group-inference", "model": model, "base_version": 1}},
        "/keys": {"json": {"name": "more", "scopes": ["admin"]}},
        "/exports/diagnoses": {"params": {"model": model}},
        "/exports/predictions": {"params": {"model": model}, "json": [EVENT]},
        "/models/{name}/versions": {"content": bundle},
        "/models/{name}/comparison": {"params": {"second": 1}},
        "/models/{name}/aliases/{alias}": {"json": {"version": 1}},
        **{f"/{kind}/{{name}}/subject-access": {"json": PERSON} for kind in ("datasets", "models")},
        **{f"/{kind}/{{name}}/erasures": {"json": {"ids": ["u01"]}} for kind in ("datasets", "models")},
    }


@pytest.mark.parametrize("limit", ["datasets", "models"])
def test_every_route_refuses_what_is_not_the_keys_own(service, trained, own, limit):
    headers, name, paths = (
        service.key("admin", **{limit: [trained]}),
        own[0],
        service.call("GET", "/openapi.json")["paths"],
    )
    bundle = service.client.get(f"/models/{trained}/versions/2/bundle").content
    job = service.call("GET", "/jobs", params={"model": name})["items"][0]["id"]
    for model in (name, new_bank(service)):
        service.diagnose(model, responses=[])  # so that the version is at hand
        session = service.call("POST", "/sessions", {"model": model})["id"]
        ids = {"sessions": session, "jobs": job, "pseudo-groups": own[1]["pseudo_groups"], "keys": 1}
        for template, operations in paths.items():
            if template in OF_NOBODY or (limit == "models" and template.startswith("/datasets")):
                continue
            path = template.format(name=model, n=1, alias="live", id=ids.get(template.split("/")[1]))
            for method in operations:
                answer = service.client.request(
                    method, path, headers=headers, **requests(model, bundle).get(template, {})
                )
                if method == "get" and template in LISTS:
                    assert (trained in answer.text, model in answer.text) == (True, False), template
                else:
                    assert (answer.status_code, "limited" in answer.text) == (403, True), (method, template)
        pretrain = {"kind": "pretrain", "dataset": trained, "model": model}
        problem(service.client.post("/jobs", json=pretrain, headers=headers), 403, "limited")
        mine = f"/models/{model}/versions?dataset={trained}"
        problem(service.client.post(mine, content=bundle, headers=headers), 403, "limited")
    assert service.call("POST", "/diagnose", {"model": trained, "responses": []}, headers=headers)["model"] == trained
    assert [item["name"] for item in service.call("GET", f"/{limit}", headers=headers)["items"]] == [trained]


def test_a_bank_is_open_to_a_key_with_datasets_once_it_names_the_model(service, trained):
    bank = new_bank(service)
    named, unnamed = (service.key("admin", datasets=[trained], **more) for more in ({"models": [bank]}, {}))
    assert service.call("POST", "/sessions", {"model": bank}, headers=named)["next_exercise_id"]
    assert [model["name"] for model in service.call("GET", "/models", headers=named)["items"]] == [bank]
    problem(
        service.client.post(f"/models/{unique()}/versions?{STATED}", content=BANK, headers=unnamed), 403, "`models`"
    )


def test_subject_access_and_erasure_stay_within_the_keys_limits(service, own):
    name, bank = own[0], new_bank(service)
    service.run_job("pipeline", dataset=name, model=bank, backbone="irt", method="fairwisa-published", alpha=1)
    for model in (name, f"{bank}@1"):
        service.call("POST", "/sessions", {"model": model, "learner_id": "u01"})

    def seen(**limits):
        found = service.call("POST", f"/datasets/{name}/subject-access", PERSON, headers=service.key("admin", **limits))
        parts = ("sessions", "pseudo_groups", "learner_parameters")
        return [[one["model"] for one in found[part]] for part in parts], found["limited"]

    assert seen() == ([[name, bank], [name, bank], [bank]], False)
    assert seen(datasets=[name]) == ([[name], [name, bank], [bank]], True)
    assert seen(models=[name]) == ([[name], [name], []], True)
    headers = service.key("admin", datasets=[name])
    assert service.call("POST", f"/datasets/{name}/erasures", {"ids": ["u01"]}, headers=headers)["sessions"] == 1


def test_a_job_cannot_add_to_a_model_that_another_team_made_while_it_waited(service, trained, crowd):
    ahead, model = service.start_slow_job(service.upload(crowd)), unique()
    request = {"kind": "pretrain", "dataset": trained, "model": model, "backbone": "irt"}
    job = service.call("POST", "/jobs", request, headers=service.key("train", datasets=[trained]))
    service.call("POST", f"/models/{model}/versions?{STATED}", content=BANK)
    service.call("POST", f"/jobs/{ahead['id']}/cancel")
    assert "limited" in service.call("GET", f"/jobs/{job['id']}?wait=60")["error"]
    assert service.call("GET", f"/models/{model}/versions")["total"] == 1
