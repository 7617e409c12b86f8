"""Two replicas and two workers under a mix of calls, while a worker is killed every half minute."""

import random
import tempfile
import threading
import time
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil

from app.core.cognitive.data.simulation import simulate
from benchmarks import common
from tests.support.cluster import Cluster, running_cluster
from tests.support.service import unique

SECONDS, KILL_SECONDS = 180, 30


class Soak:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.over = cluster, threading.Event()
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.failed: Counter[str] = Counter()
        self.answered: Counter[str] = Counter()  # by session
        self.jobs: list[dict[str, Any]] = []
        self.memory: list[int] = []
        self.kills = 0

    def call(self, name: str, method: str, path: str, body: object = None) -> Any:
        """On either replica. Gives None, and counts a failure, unless it succeeds."""
        client = random.choice(self.cluster.replicas).client
        seconds, answer = common.fastest(lambda: client.request(method, path, json=body), 1)
        self.seconds[name].append(seconds)
        self.failed[name] += not answer.is_success
        return answer.json() if answer.is_success else None

    def diagnose(self) -> None:
        self.call("diagnosis", "POST", "/diagnose", {"model": "m", "learner_id": f"u{random.randrange(3000):04}"})

    def upload(self) -> None:
        event = {"learner_id": f"u{random.randrange(3000):04}", "exercise_id": f"e{random.randrange(60):02}"}
        self.call("upload of one event", "POST", "/datasets/d/responses", [event | {"correct": random.randrange(2)}])

    def sit(self) -> None:
        state = self.call(
            "session step", "POST", "/sessions", {"model": "m", "learner_id": unique(), "max_exercises": 10}
        )
        while state and state["next_exercise_id"]:
            answer = {"exercise_id": state["next_exercise_id"], "correct": random.randrange(2)}
            if state := self.call("session step", "POST", f"/sessions/{state['id']}/responses", answer):
                self.answered[state["id"]] += 1

    def train(self) -> None:
        job = self.call("job submission", "POST", "/jobs", {"kind": "pipeline", "dataset": "d", "model": "m"})
        self.jobs.append(job := self.cluster.replicas[0].call("GET", f"/jobs/{job['id']}?wait=600"))
        if job["status"] == "succeeded":
            self.call("alias move", "PUT", "/models/m/aliases/live", {"version": job["result"]["version"]})

    def kill(self) -> None:
        """The worker that has used most CPU in the last moment, which is the one with the job."""
        processes = [psutil.Process(worker.pid) for worker in self.cluster.workers]
        busiest = max(range(2), key=lambda at: processes[at].cpu_percent(0.2))
        self.cluster.workers[busiest].kill()
        self.cluster.workers[busiest] = self.cluster.start_worker()
        self.kills += 1

    def weigh(self) -> None:
        self.memory.append(
            sum(psutil.Process(replica.process.pid).memory_info().rss for replica in self.cluster.replicas)
        )

    def repeat(self, work: Callable[[], None], pause: float) -> None:
        while not self.over.wait(pause):
            work()

    def lost_writes(self, first_rows: int) -> int:
        api = self.cluster.replicas[0]
        uploaded = len(self.seconds["upload of one event"]) - self.failed["upload of one event"]
        lost: int = first_rows + uploaded - api.call("GET", "/datasets/d")["rows"]
        return lost + sum(
            n - len(api.call("GET", f"/sessions/{key}/transcript")["answers"]) for key, n in self.answered.items()
        )


def section(options: Namespace) -> Iterator[str]:
    yield "## Under faults"
    yield (
        f"For {SECONDS} seconds, two replicas and two workers share PostgreSQL, Redis and the cores. Pipelines run one "
        f"after another, and the busier worker is killed every {KILL_SECONDS} seconds."
    )
    with tempfile.TemporaryDirectory() as folder, running_cluster(folder, lease_seconds=20, durable=True) as cluster:
        api, soak, cohort = cluster.replicas[0], Soak(cluster), simulate(3000, 60, 30, concepts=4)
        api.run_job("pipeline", dataset=api.upload(cohort, "d"), model="m")
        loops = [(soak.diagnose, 0.01), (soak.diagnose, 0.01), (soak.upload, 0.05), (soak.sit, 0.3), (soak.train, 0.5)]
        with ThreadPoolExecutor(8) as pool:
            running = [pool.submit(soak.repeat, *loop) for loop in (*loops, (soak.kill, KILL_SECONDS), (soak.weigh, 1))]
            time.sleep(SECONDS)
            soak.over.set()
        for loop in running:
            loop.result()
        rows = (
            [name.capitalize(), f"{len(times):,}", soak.failed[name], common.percentiles(times)]
            for name, times in soak.seconds.items()
        )
        yield common.table(["Call", "Count", "Failed", "p50 / p99"], rows)
        succeeded, fifth = sum(job["status"] == "succeeded" for job in soak.jobs), len(soak.memory) // 5
        facts = {
            "Acknowledged writes lost": soak.lost_writes(len(cohort.log.attempts)),
            "Workers killed": soak.kills,
            "Jobs that succeeded": f"{succeeded} of {len(soak.jobs)}",
            "Jobs that another worker took over": sum(job["attempt"] > 1 for job in soak.jobs),
            "Versions beyond two a job": api.call("GET", "/models/m/versions")["total"] - 2 * (succeeded + 1),
            "Both replicas' memory after each fifth": ", ".join(
                f"{size / 1e6:.0f} MB" for size in soak.memory[fifth - 1 :: fifth]
            ),
        }
        yield common.table(["Afterwards", "Found"], facts.items())
