"""`fairdiag serve --demo`: a simulated cohort, taken through the API and the queue as a user's would be."""

import json
import logging
from typing import Any

import httpx

from app.core.cognitive.data.simulation import simulate

NAME = "demo"

logger = logging.getLogger(__name__)


def run_demo(url: str, key: str, key_in_shell: str) -> None:
    """Makes the dataset and the model `demo` where they are missing, and prints a call that uses them."""
    try:
        with httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=90, trust_env=False
        ) as client:
            if client.get(f"/models/{NAME}").status_code == 404 and (error := _train(client)):
                logger.error("The demo could not be trained: %s", error)
                return
    except httpx.HTTPError as failure:
        logger.error("The demo could not be trained: %s", failure)
        return
    body = json.dumps({"model": NAME, "learner_id": "u0017"})
    command = f"curl -s {url}/diagnose -H \"Authorization: Bearer {key_in_shell}\" -d '{body}'"
    print(f"\nThe model `{NAME}` is trained, on a simulated cohort. Try it:\n\n  {command}\n", flush=True)


def _train(client: httpx.Client) -> str | None:
    """Gives the reason if the job does not succeed."""

    def call(method: str, path: str, **arguments: Any) -> Any:
        return client.request(method, path, **arguments).raise_for_status().json()

    if client.get(f"/datasets/{NAME}").status_code == 404:
        cohort = simulate(2000, 60, 30, concepts=4)
        concepts = [{"exercise_id": exercise, "concept_id": concept} for exercise, concept in cohort.q_pairs]
        log = "learner_id,exercise_id,correct\n" + "".join("{},{},{}\n".format(*row) for row in cohort.rows())
        call("POST", f"/datasets/{NAME}/responses", content=log)
        call("PUT", f"/datasets/{NAME}/q-matrix", json=concepts)
    job = call("POST", "/jobs", json={"kind": "pipeline", "dataset": NAME, "model": NAME})
    while job["status"] in ("queued", "running"):
        job = call("GET", f"/jobs/{job['id']}", params={"wait": 60})
    return None if job["status"] == "succeeded" else job["error"] or job["status"]
