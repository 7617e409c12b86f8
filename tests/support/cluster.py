"""docker-compose.yml's own commands and settings, as plain processes: two API replicas and two workers."""

import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from tests.support.servers import eventually, running_postgres, running_redis
from tests.support.service import ADMIN_KEY, Service, environment

COMPOSE = (Path(__file__).parents[2] / "docker-compose.yml").read_text()
SECRETS = {"POSTGRES_PASSWORD": "a-password", "REDIS_PASSWORD": "another-password", "FAIRDIAG_ADMIN_KEY": ADMIN_KEY}
SERVICES = yaml.safe_load(re.sub(r"\$\{(\w+):[?-]([^}]*)\}", lambda m: SECRETS.get(m[1], m[2]), COMPOSE))["services"]


class Cluster:
    def __init__(self, folder, stack, lease_seconds, durable):
        self.folder, self.stack, self.lease_seconds = Path(folder), stack, lease_seconds
        self.postgres = stack.enter_context(running_postgres(durable))
        self.redis = stack.enter_context(running_redis(SECRETS["REDIS_PASSWORD"], SERVICES["redis"]["command"][1:]))
        self.database_url = self.postgres.new_database("fairdiag")
        assert self.run("migrate", SERVICES["migrate"]["command"]) == 0
        # A user's own files of these names, in the working folder, must shadow nothing.
        for name in ("app.py", "worker.py"):
            (self.folder / name).write_text("raise SystemExit('the wrong file was run')")
        self.workers = [self.start_worker() for _ in range(2)]
        self.replicas = [self._replica(self.folder / f"api-{n}") for n in range(2)]
        for replica in self.replicas:
            replica.await_ready()
        eventually(lambda: self.worker_log().count("The worker is ready") == 2)

    def env(self, service):
        """With each container's address replaced by its local server's."""
        hosts = {"postgres:5432": f"127.0.0.1:{self.postgres.port}", "redis:6379": f"127.0.0.1:{self.redis.port}"}
        own = {
            name: re.sub("|".join(hosts), lambda m: hosts[m[0]], value)
            for name, value in SERVICES[service]["environment"].items()
        }
        env = environment(self.folder / "unused", admin_key=None, lease_seconds=self.lease_seconds) | own
        return env | {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}", "no_proxy": "127.0.0.1"}

    def run(self, service, command):
        return subprocess.run(command, env=self.env(service), cwd=self.folder, capture_output=True).returncode

    def start_worker(self):
        with (self.folder / "workers.log").open("ab") as log:
            worker = subprocess.Popen(
                SERVICES["worker"]["command"], env=self.env("worker"), cwd=self.folder, stdout=log, stderr=log
            )
        self.stack.callback(worker.wait)
        self.stack.callback(worker.kill)
        return worker

    def worker_log(self):
        return (self.folder / "workers.log").read_text()

    def _replica(self, home):
        home.mkdir()
        replica = Service(home)
        local = {"0.0.0.0": "127.0.0.1", "8000": str(replica.port)}
        replica.command, replica.env = [local.get(word, word) for word in SERVICES["api"]["command"]], self.env("api")
        replica.launch()
        self.stack.push(replica)
        return replica


@contextmanager
def running_cluster(folder, *, lease_seconds, durable=False):
    with ExitStack() as stack:
        yield Cluster(folder, stack, lease_seconds, durable)
