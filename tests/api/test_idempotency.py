"""Every call that makes something makes it once for one `Idempotency-Key`."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.service import problem, unique


def test_each_call_is_done_once_and_its_key_fits_no_other_request(service, own):
    name, key = own[0], unique()
    bundles = [service.client.get(f"/models/{name}/versions/{n}/bundle").content for n in (1, 2)]
    service.call("PUT", f"/models/{name}/aliases/live", {"version": 1})
    job, session = {"kind": "pretrain", "dataset": name, "model": name}, {"model": name, "learner_id": "a"}
    event = {"learner_id": "a", "exercise_id": "e01", "correct": 1}
    calls = [
        (f"/datasets/{name}/responses", "upload", {"json": [event]}, {"json": [event, event]}),
        ("/jobs?wait=60", "id", {"json": job}, {"json": job | {"seed": 1}}),
        ("/sessions", "id", {"json": session}, {"json": session | {"learner_id": "b"}}),
        (f"/models/{name}/versions", "version", {"content": bundles[0]}, {"content": bundles[1]}),
        (f"/models/{name}/aliases/live/rollback", "live_version", {}, None),
    ]
    for path, field, body, other in calls:

        def send(header, path=path, field=field, body=body):
            return service.call("POST", path, headers={"Idempotency-Key": header}, **body)[field]

        with ThreadPoolExecutor(4) as pool:
            assert len(set(pool.map(send, [key, f'"{key}"'] * 2))) == 1, path
        if other:
            problem(service.client.post(path, headers={"Idempotency-Key": key}, **other), 409, "Idempotency-Key")
    versions = service.call("GET", f"/models/{name}/versions")["total"]
    assert (versions, service.call("GET", f"/models/{name}")["live_version"]) == (4, 2)
    assert service.call("GET", f"/models/{name}/sessions")["total"] == 1


def test_a_secret_is_not_shown_twice_and_each_caller_has_keys_of_its_own(service):
    request, header = {"name": "once", "scopes": ["log"]}, {"Idempotency-Key": unique()}
    made = service.call("POST", "/keys", request, headers=header)
    problem(service.client.post("/keys", json=request, headers=header), 409, f"key {made['id']}")
    assert service.call("POST", "/keys", request, headers=header | service.key("admin"))["id"] > made["id"]
