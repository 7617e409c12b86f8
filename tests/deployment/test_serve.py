"""`fairdiag serve` and its worker under bad settings, signals and death."""

import os
import signal
import subprocess

import psutil
import pytest

from tests.support.servers import eventually
from tests.support.service import COMMAND, environment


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
