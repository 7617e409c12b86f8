"""Clients that go, or stop."""

import socket

from tests.support.servers import eventually
from tests.support.service import ADMIN_KEY, Service


def test_a_long_poll_ends_with_its_client(tmp_path, small_cohort):
    with Service(tmp_path, "--no-worker") as service:
        body = f'{{"kind": "pretrain", "dataset": "{service.upload(small_cohort)}", "model": "m"}}'
        for mark, start in (("ab" * 12, "POST /jobs"), ("cd" * 12, "GET /jobs/1")):
            head = f"{start}?wait=600 HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\nX-Request-ID: {mark}"
            with socket.create_connection(("127.0.0.1", service.port)) as client:
                client.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
                eventually(lambda: service.call("GET", "/jobs")["total"])
            eventually(lambda mark=mark: mark in service.log(), seconds=10)
        assert service.call("GET", "/jobs/1")["status"] == "queued"
