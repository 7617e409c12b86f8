"""A server behind a proxy: its path prefix, and clients that go or stop."""

import re
import resource
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import psutil
import pytest

from app.api.connections import MAX_HEAD_BYTES
from app.api.proxies import RootPath
from app.settings import Settings, SetupError
from tests.support.servers import eventually
from tests.support.service import ADMIN_KEY, Service, as_csv, problem, unique

KEY = f"Host: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
LIVE = f"GET /health/live HTTP/1.1\r\n{KEY}\r\n"
PREFIX = "/tools/fair"


@pytest.fixture(scope="module")
def server(tmp_path_factory, small_cohort):
    """With the dataset `d`, the model `bank`, and no worker."""
    settings = {"root_path": f"{PREFIX}/", "stall_seconds": 1, "keep_alive_seconds": 3}
    with Service(tmp_path_factory.mktemp("home"), "--no-worker", **settings) as server:
        server.client.headers["Connection"] = "close"
        server.upload(small_cohort, "d")
        bank = as_csv([(f"e{n}", 1, n / 10) for n in range(10)], "exercise_id,slope,difficulty")
        scale = "parameterisation=difficulty&scaling=1&prior_mean=0&prior_sd=1"
        server.call("POST", f"/models/bank/versions?{scale}", content=bank)
        yield server


@contextmanager
def sent(server, text):
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 15)
        client.settimeout(10)
        client.connect(("127.0.0.1", server.port))
        client.sendall(text.encode())
        yield client


def until_closed(client):
    received = bytearray()
    with suppress(ConnectionResetError):
        while piece := client.recv(1 << 16):
            received += piece
    return bytes(received)


def post(path, body, headers=""):
    return f"POST {path} HTTP/1.1\r\n{KEY}{headers}Content-Length: {len(body)}\r\n\r\n{body}"


def test_a_long_poll_ends_with_its_client(server):
    body, marks = '{"kind": "pretrain", "dataset": "d", "model": "polled"}', ("ab" * 12, "cd" * 12)
    with sent(server, post("/jobs?wait=600", body, f"X-Request-ID: {marks[0]}\r\n")):
        (job,) = eventually(lambda: server.call("GET", "/jobs?model=polled")["items"])
        with sent(server, f"GET /jobs/{job['id']}?wait=600 HTTP/1.1\r\n{KEY}X-Request-ID: {marks[1]}\r\n\r\n"):
            assert marks[0] not in server.log()
    eventually(lambda: all(mark in server.log() for mark in marks), seconds=10)
    assert server.call("GET", f"/jobs/{job['id']}")["status"] == "queued"


def test_clients_that_stop_are_dropped_and_those_that_are_slow_are_not(server):
    job = server.call("POST", "/jobs", {"kind": "pretrain", "dataset": "d", "model": "m"})
    pairs = "learner_id,exercise_id\n" + f"{'u' * 150},e1\n" * 10_000
    export = post("/exports/predictions?model=bank", pairs, "Connection: close\r\n")

    def stops(text, later=""):
        with sent(server, text) as client:
            time.sleep(0.3)
            client.sendall(later.encode())
            return until_closed(client).count(b"HTTP/1.1 ")

    def drips_its_headers():
        with sent(server, "GET /health/live HTTP/1.1\r\nHost: ") as client, pytest.raises(ConnectionError):
            eventually(lambda: client.sendall(b"x"), seconds=10)

    def uploads_slowly():
        def lines():
            yield b"learner_id,exercise_id,correct\n"
            for n in range(10):
                time.sleep(0.35)
                yield b"u%d,e,1\n" % n

        return server.call("POST", f"/datasets/{unique()}/responses", content=lines())["rows"]

    def stops_reading():
        with sent(server, export) as client:
            client.recv(1)
            held = psutil.Process(server.process.pid).net_connections
            eventually(lambda: client.getsockname() not in [one.raddr for one in held()], seconds=10)
            return until_closed(client).endswith(b"\r\n0\r\n\r\n")

    def reads_slowly():
        with sent(server, export) as client:
            for _ in range(36):
                client.recv(1 << 15)
                time.sleep(0.1)
            return until_closed(client).endswith(b"\r\n0\r\n\r\n")

    def returns_after_a_pause():
        with sent(server, LIVE) as client:
            time.sleep(2.2)
            client.sendall(LIVE.replace(KEY, f"{KEY}Connection: close\r\n").encode())
            return until_closed(client).count(b"HTTP/1.1 200")

    with ThreadPoolExecutor(16) as pool:
        expected = {
            "nothing": (pool.submit(stops, ""), 0),
            "half a head": (pool.submit(stops, LIVE[:-9]), 0),
            "half a second head": (pool.submit(stops, LIVE, LIVE[:-9]), 1),
            "half of JSON": (pool.submit(stops, post("/diagnose", "{}")[:-1]), 0),
            "half an upload": (pool.submit(stops, post("/datasets/half/responses", pairs)[:-9]), 0),
            "a body after its refusal": (pool.submit(stops, post("/nowhere", "{}")[:-2], "{}"), 1),
            "dripped headers": (pool.submit(drips_its_headers), None),
            "a reader that stops": (pool.submit(stops_reading), False),
            "a slow reader": (pool.submit(reads_slowly), True),
            "a slow upload": (pool.submit(uploads_slowly), 10),
            "a kept connection": (pool.submit(returns_after_a_pause), 2),
            "a long poll": (pool.submit(server.call, "GET", f"/jobs/{job['id']}?wait=4.2"), job),
        }
    assert [name for name, (found, wanted) in expected.items() if found.result() != wanted] == []
    assert "Traceback" not in server.log()


def test_headers_past_their_limit_are_refused(server):
    with sent(server, f"GET /health/live HTTP/1.1\r\n{KEY}Long: ".ljust(MAX_HEAD_BYTES + 1, "x")) as client:
        assert b"over the limit" in until_closed(client)


def test_by_default_a_connection_is_kept_for_longer_than_common_proxies_keep_theirs():
    assert Settings.model_fields["keep_alive_seconds"].default > 120


@pytest.mark.parametrize("kept", ["", PREFIX], ids=["stripped", "kept"])
def test_everything_is_served_under_the_prefix(server, kept):
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", server.client.get(f"{kept}/docs").text)
    assert [link.startswith(f"{PREFIX}/") for link in links] == [True] * 4
    assert [server.client.get(kept + link.removeprefix(PREFIX)).status_code for link in links] == [200] * 4
    assert server.call("GET", f"{kept}/openapi.json")["servers"] == [{"url": PREFIX}]
    queued = server.client.post(f"{kept}/jobs", json={"kind": "pretrain", "dataset": "d", "model": "m"})
    assert queued.headers["Location"] == f"{PREFIX}/jobs/{queued.json()['id']}"
    assert server.client.get(f"{kept}/jobs/?limit=1").headers["Location"] == f"{PREFIX}/jobs?limit=1"
    assert server.call("POST", f"{kept}/diagnose", {"model": "bank", "responses": []})["response_count"] == 0
    assert PREFIX not in server.client.get(f"{kept}/metrics").text


def test_a_prefix_that_could_be_a_path_of_the_api_is_refused():
    with pytest.raises(SetupError, match="cannot begin with /diagnose"):
        RootPath(None, "/diagnose", ["/diagnose/batch"])


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limiting another process's files needs Linux")
def test_a_full_disk_is_named_and_loses_nothing(server):
    process, before = psutil.Process(server.process.pid), server.call("GET", "/datasets/d")
    small, large = (as_csv((f"new-{n}", "e", 1) for n in range(rows)) for rows in (50_000, 200_000))
    process.rlimit(resource.RLIMIT_FSIZE, (1 << 18, resource.RLIM_INFINITY))
    try:
        problem(server.client.post("/datasets/d/responses", content=small), 507, "database's disk is full")
        for body in ({"content": large}, {"files": {"file": large.encode()}}):
            answer = server.client.post("/datasets/d/responses", headers={"Connection": "keep-alive"}, **body)
            problem(answer, 507, "temporary folder", "full")
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert server.call("GET", "/datasets/d") == before
    assert server.call("POST", "/datasets/d/responses", content=small)["rows"] == 50_000


def test_the_database_failing_a_large_upload_is_not_taken_for_the_death_of_its_process(server):
    with closing(sqlite3.connect(server.home / "fairdiag.db")) as store:
        store.execute("CREATE TRIGGER broken BEFORE INSERT ON uploads BEGIN SELECT * FROM absent; END")
        answer = server.client.post("/datasets/d/responses", content=as_csv([("u" * 100, "e", 1)] * 11_000))
        store.execute("DROP TRIGGER broken")
    problem(answer, 503, "database")
