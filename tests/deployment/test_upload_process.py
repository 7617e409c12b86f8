"""The process for large uploads under signals and death."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.support.servers import eventually
from tests.support.service import Service, as_csv, problem


@pytest.fixture
def large():
    return as_csv((f"learner-{n}", "e", n % 2) for n in range(80_000))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_group_drains_a_large_upload_whose_process_is_still_starting(tmp_path, large, number):
    with ThreadPoolExecutor() as pool, Service(tmp_path, "--no-worker") as service:
        sending = pool.submit(service.call, "POST", "/datasets/d/responses", content=large)
        service.child("--multiprocessing-fork")
        os.killpg(service.process.pid, number)
        assert (sending.result()["rows"], service.process.wait(30)) == (80_000, 0)


def test_a_large_upload_that_outlasts_the_draining_does_not_keep_the_server(tmp_path, large):
    with ThreadPoolExecutor() as pool, Service(tmp_path, "--no-worker") as service:
        pool.submit(service.client.post, "/datasets/d/responses", content=large)
        (helper := service.child("--multiprocessing-fork")).suspend()

        def ended():
            service.process.send_signal(signal.SIGINT)  # a second one cuts the draining short
            return service.process.poll() is not None

        eventually(ended, 30)
        assert not helper.is_running()


def test_the_process_for_large_uploads_is_replaced_when_it_dies_and_ends_with_the_server(tmp_path, large):
    with Service(tmp_path, "--no-worker") as service:
        send = partial(service.client.post, "/datasets/d/responses", headers={"X-Request-ID": "a" * 16})
        problem(send(content=large + "u,e,7\n"), 422, "Line 80002", "pass_mark")
        (helper := service.child("--multiprocessing-fork")).suspend()
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(send, content=large)
            assert not wait([sending], timeout=2).done
            helper.kill()
        problem(sending.result(), 500, "died")
        assert not [
            file for file in Path(f"/proc/{service.process.pid}/fd").glob("*") if "deleted" in str(file.resolve())
        ]
        problem(send(content=large, headers=service.key("log")), 403, "`train`")
        assert send(files={"file": large.encode()}).json()["rows"] == 80_000
        assert service.call("GET", "/audit-trail?action=upload")["items"][0]["request_id"] == "a" * 16
        helper = service.child("--multiprocessing-fork")
        service.process.kill()
        assert eventually(lambda: not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE)
