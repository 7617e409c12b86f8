"""`fairdiag serve` as a real process, with its real broker and worker."""

import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.servers import eventually, free_port, program

COMMAND = str(Path(sys.executable).with_name("fairdiag"))
ADMIN_KEY = "an-admin-key-for-the-tests"


def environment(home, **settings):
    """None leaves a setting out."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FAIRDIAG_")}
    settings = {"home": home, "admin_key": ADMIN_KEY, **settings}
    return inherited | {f"FAIRDIAG_{name.upper()}": str(value) for name, value in settings.items() if value is not None}


def unique(prefix="d"):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def as_csv(rows, header="learner_id,exercise_id,correct"):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows), ""])


def problem(answer, status, *words):
    """Checks that an answer is a problem document whose detail has these words, and gives the detail."""
    assert (answer.status_code, answer.headers["content-type"]) == (status, "application/problem+json"), answer.text
    document = answer.json()
    assert document["type"].startswith("urn:fairdiag:problem:")
    assert document["status"] == status
    assert all(word in document["detail"] for word in words), document["detail"]
    return document["detail"]


class Service:
    def __init__(self, home, *options, **settings):
        self.home, self.env, self.port = Path(home), environment(home, **settings), free_port()
        self.command = [COMMAND, "serve", "--port", str(self.port), *options]
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=600, trust_env=False)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.client.close()

    def start(self):
        self.launch()
        self.await_ready()

    def launch(self):
        with (self.home / "serve.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.env, cwd=self.home, stdout=log, stderr=log, start_new_session=True
            )

    def await_ready(self):
        def ready():
            assert self.process.poll() is None, self.log()
            with suppress(httpx.TransportError):
                return self.client.get("/health/ready").status_code == 200

        try:
            eventually(ready)
        except AssertionError:
            self.kill()
            raise

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def worker(self):
        return self.child("--supervised")

    def child(self, word):
        """The server's child process that has this word in its command."""

        def found():
            with suppress(psutil.NoSuchProcess):
                return [one for one in psutil.Process(self.process.pid).children() if word in one.cmdline()]

        return eventually(found)[0]

    def await_worker(self):
        eventually(lambda: self.log().count("The worker is ready") >= self.log().count("Serving on"))

    def log(self):
        return (self.home / "serve.log").read_text()

    def holds(self, text):
        """Whether the text is in the embedded store's files, in the log or in a dump of PostgreSQL."""
        url = self.env.get("FAIRDIAG_DATABASE_URL")
        dump = subprocess.check_output([program("pg_dump"), url]) if url else b""
        places = [dump, *(path.read_bytes() for path in self.home.iterdir())]
        return text.encode().hex().encode() in dump or any(text.encode() in place for place in places)

    def call(self, method, path, json=None, **arguments):
        answer = self.client.request(method, path, json=json, **arguments)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def upload(self, cohort, name=None):
        """Stores a simulated cohort, and gives the dataset's name."""
        name = name or unique()
        self.call("POST", f"/datasets/{name}/responses", content=as_csv(cohort.rows()))
        if cohort.q_pairs:
            self.call("PUT", f"/datasets/{name}/q-matrix", content=as_csv(cohort.q_pairs, "exercise_id,concept_id"))
        return name

    def run_job(self, kind, **fields):
        job = self.call("POST", "/jobs?wait=600", {"kind": kind, **fields})
        assert job["status"] == "succeeded", (job, self.log())
        return job["result"]

    def await_job(self, job, condition):
        def reached():
            found = self.call("GET", f"/jobs/{job['id']}")
            return found if condition(found) else None

        return eventually(reached)

    def start_slow_job(self, dataset):
        """On the `crowd`. Gives the job once it has stored its base version and is inferring groups."""
        request = {
            "kind": "pipeline",
            "dataset": dataset,
            "model": unique(),
            "backbone": "irt",
            "solver": "gumbel",
            "k": 8,
        }
        job = self.await_job(self.call("POST", "/jobs", request), lambda job: job["step"] == "group-inference")
        assert (job["status"], job["result"]) == ("running", {"base_version": 1})
        assert 0 < job["progress"] < 1
        return job

    def diagnose(self, model, **fields):
        return self.call("POST", "/diagnose", {"model": model, **fields})

    def key(self, *scopes, **limits):
        """Headers with a new key."""
        return {
            "Authorization": f"Bearer {self.call('POST', '/keys', {'name': 'test', 'scopes': scopes, **limits})['key']}"
        }
