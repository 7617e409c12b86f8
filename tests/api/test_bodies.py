"""No body costs more to refuse than one of its size costs to serve."""

from concurrent.futures import ThreadPoolExecutor

from pydantic import TypeAdapter

from app.api.bodies import LARGE_BYTES, MAX_BRACKETS, MAX_FIELDS
from app.api.routes import ROUTERS
from tests.support.service import problem


def lists_in(schema, owner="", field=""):
    """Each list of a core schema, under the name of its field."""
    if isinstance(schema, dict):
        owner = schema["cls"].__name__ if "cls" in schema else owner
        if schema.get("type") in ("list", "set", "frozenset", "tuple"):
            yield f"{owner}.{field}", schema
        for name, part in schema.items():
            is_field = isinstance(part, dict) and part.get("type") in ("model-field", "typed-dict-field")
            yield from lists_in(part, owner, name if is_field else field)
    elif isinstance(schema, list | tuple):
        for part in schema:
            yield from lists_in(part, owner, field)


def test_every_list_in_every_body_has_a_limit_and_stops_at_its_first_bad_item():
    fields = [route.body_field for router in ROUTERS for route in router.routes if route.body_field]
    lists = [one for field in fields for one in lists_in(TypeAdapter(field.field_info.annotation).core_schema)]
    assert {"Learner.responses", "Pipeline.without"} <= {name for name, _ in lists}
    assert {name for name, schema in lists if not (schema.get("fail_fast") and "max_length" in schema)} == set()


def test_a_batch_is_refused_at_its_first_bad_item(service):
    body = {"model": "m", "learners": [{"responses": [{"item_id": "e1", "correct": 1}] * 20}] * 1000}
    detail = problem(service.client.post("/diagnose/batch", json=body), 422, "`learners[0].responses[0].item_id`")
    assert ("[1]" in detail, "more" in detail) == (False, False)


def test_json_of_a_shape_that_no_call_takes_is_refused_unvalidated(service):
    wide = dict.fromkeys(range(MAX_FIELDS + 1), 0)
    for path in ("/diagnose", "/jobs"):
        problem(service.client.post(path, json={"responses": [wide]}), 422, "10,000 fields")
        problem(service.client.post(path, content="[" + "[]," * MAX_BRACKETS + "0]"), 422, "2,000,000")
        problem(service.client.post(path, content=f"[{'9' * 1000}]"), 422, "past all use")


def test_a_large_body_passes_its_turn_on_however_it_ends(service, trained):
    def status(call):
        return service.client.post(call[0], content=call[1].ljust(LARGE_BYTES + 1), timeout=30).status_code

    one, batch = (f'{{"model": "{trained}", "{field}": []}}' for field in ("responses", "learners"))
    calls = [(path, body) for path in ("/diagnose", "/diagnose/batch") for body in ("{", one, batch)]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(status, calls)) == [422, 200, 422, 422, 422, 200]
