import json

from tests.support.servers import eventually
from tests.support.service import unique


def test_the_audit_trail_and_the_log_say_who_did_what_and_not_to_whom(service, small_cohort):
    name, learner, headers = (
        service.upload(small_cohort),
        unique("child"),
        service.key("admin") | {"X-Request-ID": "ab" * 12},
    )
    service.call(
        "POST",
        f"/datasets/{name}/responses",
        [{"learner_id": learner, "exercise_id": "e01", "correct": 1}],
        headers=headers,
    )
    service.call(
        "POST",
        "/jobs?wait=60",
        {"kind": "pipeline", "dataset": name, "model": name, "backbone": "irt"},
        headers=headers,
    )
    service.call("PUT", f"/models/{name}/aliases/live", {"version": 1}, headers=headers)
    assert service.client.get(f"/nowhere/{learner}?q={learner}", headers=headers).headers["X-Request-ID"] == "ab" * 12
    service.call("POST", f"/datasets/{name}/erasures", {"ids": [learner]}, headers=headers)
    events = service.call("GET", "/audit-trail?limit=5")["items"]
    assert events.pop(2)["key_name"].startswith("job ")  # which made its fair version live
    assert [(e["action"], e["key_name"], e["request_id"]) for e in events] == [
        (action, "test", "ab" * 12) for action in ("erase", "move-alias", "train", "upload")
    ]
    eventually(lambda: "/datasets/{name}/erasures" in service.log())
    lines = [json.loads(line) for line in service.log().splitlines()]
    assert {"request_id": "ab" * 12, "route": "/models/{name}/aliases/{alias}", "status": 200}.items() <= next(
        line for line in reversed(lines) if line.get("method") == "PUT"
    ).items()
    assert learner not in service.log() + json.dumps(events) + service.client.get("/metrics").text
