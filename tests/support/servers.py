"""Throwaway PostgreSQL and Redis servers."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
import redis


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.03)
    return value


def program(name):
    """Debian keeps PostgreSQL's server programs off the PATH."""
    found = shutil.which(name) or max(map(str, Path("/usr/lib/postgresql").glob(f"*/bin/{name}")), default=None)
    if found is None:
        reason = f"NOT TESTED ON POSTGRESQL AND REDIS: `{name}` is missing. Install both to run these tests."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found


class Postgres:
    def __init__(self, folder, user, durable):
        self.folder, self.user, self.port = folder, user, free_port()
        self.url = f"postgresql://fairdiag@127.0.0.1:{self.port}"
        self.options = f"-h 127.0.0.1 -p {self.port} -k {folder} -c fsync={durable}"

    def run(self, name, *arguments):
        command = [program(name), "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        self.run("pg_ctl", "start", "-l", f"{self.folder}/log", "-o", self.options)

    def crash(self):
        self.run("pg_ctl", "stop", "-m", "immediate")

    @contextmanager
    def frozen(self):
        server = psutil.Process(int(Path(self.folder, "data/postmaster.pid").read_text().split()[0]))
        server.suspend()  # first, so that it starts no more
        processes = [server, *server.children()]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def new_database(self, name=None, options=""):
        name = name or f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{self.url}/{name}"


@contextmanager
def running_postgres(durable=False):
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        server = Postgres(folder, user, durable)
        server.run("initdb", "--username=fairdiag", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.crash()


class Redis:
    def __init__(self, folder, password, options):
        self.folder, self.options, self.port = folder, options, free_port()
        self.url = f"redis://:{password or ''}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=None)

    def start(self):
        command = [
            program("redis-server"),
            "--bind",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--save",
            "",
            *self.options,
        ]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)

        def answers():
            with suppress(redis.ConnectionError):
                return self.client.ping()

        eventually(answers)

    def crash(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def running_tls_redis():
    """Gives the server, its TLS port, and the file of a self-signed certificate for 127.0.0.1 alone."""
    with tempfile.TemporaryDirectory() as folder:
        certificate, key, port = f"{folder}/certificate.pem", f"{folder}/key.pem", free_port()
        request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test"
        names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
        subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
        files = ["--tls-cert-file", certificate, "--tls-key-file", key]
        with running_redis(options=["--tls-port", str(port), "--tls-auth-clients", "no", *files]) as server:
            yield server, port, certificate


@contextmanager
def running_redis(password=None, options=()):
    with tempfile.TemporaryDirectory() as folder:
        server = Redis(folder, password, options)
        server.start()
        try:
            yield server
        finally:
            server.crash()
