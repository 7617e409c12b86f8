"""`fairdiag serve --demo`: a simulated cohort, taken through the API and the queue as a user's would be."""

import json
import logging

import httpx

from app.cli.client.connection import Client, RefusedError
from app.core.cognitive.data.simulation import simulate
from app.core.progress import ignore

NAME = "demo"

logger = logging.getLogger(__name__)


def run_demo(url: str, key: str, key_in_shell: str) -> None:
    """Makes the dataset and the model `demo` where they are missing, and prints a call that uses them."""
    try:
        headers = {"Authorization": f"Bearer {key}"}
        with httpx.Client(base_url=url, headers=headers, timeout=90, trust_env=False) as http:
            if (client := Client(http)).find(f"/models/{NAME}") is None:
                _train(client)
    except (RefusedError, httpx.HTTPError) as failure:
        logger.error("The demo could not be trained: %s", failure)
        return
    body = json.dumps({"model": NAME, "learner_id": "u0017"})
    command = f"curl -s {url}/diagnose -H \"Authorization: Bearer {key_in_shell}\" -d '{body}'"
    print(f"\nThe model `{NAME}` is trained, on a simulated cohort. Try it:\n\n  {command}\n", flush=True)


def _train(client: Client) -> None:
    if client.find(f"/datasets/{NAME}") is None:
        cohort = simulate(2000, 60, 30, concepts=4)
        concepts = [{"exercise_id": exercise, "concept_id": concept} for exercise, concept in cohort.q_pairs]
        log = "learner_id,exercise_id,correct\n" + "".join("{},{},{}\n".format(*row) for row in cohort.rows())
        client.call("POST", f"/datasets/{NAME}/responses", content=log)
        client.call("PUT", f"/datasets/{NAME}/q-matrix", json=concepts)
    client.follow(client.call("POST", "/jobs", json={"kind": "pipeline", "dataset": NAME, "model": NAME}), ignore)
