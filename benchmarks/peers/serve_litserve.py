"""Serves a bundle with LitServe: fairdiag's own validation and scorer, behind a key."""

import os
import sys
from pathlib import Path

os.environ["LIT_SERVER_API_KEY"] = sys.argv[3]

import litserve
import torch

from app.services.kinds import load
from app.services.registry.bundles import read_bundle
from app.services.serving.diagnoses import diagnose_each
from app.services.serving.requests import DiagnoseRequest

BATCHED, FAST_QUEUE = "batched" in sys.argv[4:], "fast-queue" in sys.argv[4:]


class Diagnosing(litserve.LitAPI):
    def setup(self, device):
        torch.set_num_threads(1)
        with Path(sys.argv[1]).open("rb") as file:
            self.loaded = load(read_bundle(file), "bundle")

    def predict(self, request):
        learners = [DiagnoseRequest.model_validate(one) for one in (request if BATCHED else [request])]
        found = diagnose_each(None, self.loaded, None, learners)
        return found if BATCHED else found[0]


if __name__ == "__main__":
    server = litserve.LitServer(
        Diagnosing(16 if BATCHED else 1, 0.002 * BATCHED, "/diagnose"), accelerator="cpu", fast_queue=FAST_QUEUE
    )
    server.run(host="127.0.0.1", port=int(sys.argv[2]), log_level="warning", generate_client_file=False)
