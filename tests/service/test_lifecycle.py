"""Jobs and processes under cancellation, signals and death."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.support.servers import eventually
from tests.support.service import COMMAND, Service, as_csv, environment, problem


def test_cancelling_stops_a_running_job_and_a_queued_one(service, crowd, small_cohort):
    dataset, small = service.upload(crowd), service.upload(small_cohort)
    running = service.start_slow_job(dataset)
    queued = service.call("POST", "/jobs", {"kind": "pretrain", "dataset": small, "model": small})
    model = running["request"]["model"]
    for path in (f"/datasets/{dataset}", f"/models/{model}", f"/jobs/{running['id']}"):
        problem(service.client.delete(path), 409, f"Job {running['id']}")
    for job in (queued, running):
        assert service.call("POST", f"/jobs/{job['id']}/cancel")["status"] == "cancelled"
    # The one worker can only run this once it has let go of both.
    assert service.run_job("pretrain", dataset=small, model=small)["version"] == 1
    assert service.call("GET", f"/jobs/{running['id']}")["result"] == {"base_version": 1}
    assert service.call("GET", "/pseudo-groups", params={"model": model})["total"] == 0
    service.call("DELETE", f"/jobs/{running['id']}")
    problem(service.client.get(f"/jobs/{running['id']}"), 404)


def test_a_job_survives_its_workers_death_and_ctrl_c_and_repeats_no_step(new_service, crowd):
    with new_service(lease_seconds=3) as service:
        job = service.start_slow_job(service.upload(crowd))
        worker = service.worker()
        assert os.getpgid(worker.pid) == service.process.pid
        worker.kill()
        service.await_job(job, lambda job: job["attempt"] == 2)

        worker = service.worker()
        os.killpg(service.process.pid, signal.SIGINT)
        assert service.process.wait(30) == 0
        assert not worker.is_running()
        assert "handed back" in service.log()
        assert "Traceback" not in service.log()

        service.start()
        job = service.call("GET", f"/jobs/{job['id']}?wait=120")
        ended = job["status"], job["attempt"], job["progress"], job["result"]["version"]
        assert ended == ("succeeded", 3, 1, 2), service.log()
        assert service.call("GET", f"/models/{job['request']['model']}/versions")["total"] == 2

        worker = service.worker()
        service.process.kill()
        eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"database_url": "postgresql://127.0.0.1/x", "admin_key": None}, "set FAIRDIAG_ADMIN_KEY"),
        ({"admin_key": "secret"}, "FAIRDIAG_ADMIN_KEY: "),
        ({"database_url": "mysql://me:secret@127.0.0.1/x"}, "must look like postgresql://"),
        ({"device": "gpu"}, "FAIRDIAG_DEVICE: "),
    ],
)
def test_a_bad_setting_is_one_line_that_shows_no_secret(tmp_path, settings, words):
    run = subprocess.run(
        [COMMAND, "serve"], env=environment(tmp_path, **settings), capture_output=True, text=True, timeout=60
    )
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert words in run.stderr
    assert "secret" not in run.stderr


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
