"""Serves a bundle with LitServe: fairdiag's own validation and scorer, behind a key."""

import os
import sys
from pathlib import Path

os.environ["LIT_SERVER_API_KEY"] = sys.argv[3]

import litserve
import torch

from app.services.bundles import read_bundle
from app.services.cognitive.diagnoses import diagnose
from app.services.loaded import Loaded
from app.services.serving_requests import DiagnoseRequest


class Diagnosing(litserve.LitAPI):
    def setup(self, device):
        torch.set_num_threads(1)
        with Path(sys.argv[1]).open("rb") as file:
            self.loaded = Loaded.of(read_bundle(file), "bundle")

    def predict(self, request):
        return diagnose(None, self.loaded, DiagnoseRequest.model_validate(request))


if __name__ == "__main__":
    server = litserve.LitServer(Diagnosing(api_path="/diagnose"), accelerator="cpu", fast_queue=sys.argv[4] == "fast")
    server.run(host="127.0.0.1", port=int(sys.argv[2]), log_level="warning", generate_client_file=False)
