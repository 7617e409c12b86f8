"""A deployment as docker-compose.yml describes it, and what it survives."""

import json
import re
import resource
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest

from app.core.cognitive.data.simulation import simulate
from app.services.training.queue import Queue
from app.settings import Settings
from tests.support.cluster import COMPOSE, SECRETS, SERVICES, running_cluster
from tests.support.servers import eventually
from tests.support.service import ADMIN_KEY, as_csv, problem, unique


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, small_cohort, crowd):
    """With the dataset and model `small`, and the dataset `crowd`."""
    with running_cluster(tmp_path_factory.mktemp("cluster"), lease_seconds=4) as running:
        api = running.replicas[0]
        api.upload(crowd, "crowd")
        api.run_job("pipeline", dataset=api.upload(small_cohort, "small"), model="small", backbone="irt")
        yield running


@pytest.fixture
def api(cluster):
    return cluster.replicas[0]


def submit(api):
    return api.call("POST", "/jobs", {"kind": "pipeline", "dataset": "small", "model": unique(), "backbone": "irt"})


def ends_with_two_versions(api, job):
    job = api.call("GET", f"/jobs/{job['id']}?wait=120")
    assert (job["status"], api.call("GET", f"/models/{job['request']['model']}/versions")["total"]) == (
        "succeeded",
        2,
    ), job
    return job


def worker_of(cluster, job):
    started = (json.loads(line) for line in cluster.worker_log().splitlines() if f"Job {job['id']} started" in line)
    pid = list(started)[-1]["process"]
    return next(worker for worker in cluster.workers if worker.pid == pid)


def test_only_the_api_is_published_and_no_secret_has_a_default():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    assert {name for name, service in SERVICES.items() if "healthcheck" not in service} == {"migrate"}
    assert set(re.findall(r"\$\{(\w+):\?", COMPOSE)) == set(SECRETS)
    assert re.findall(r"\$\{(\w+):-", COMPOSE) == ["FAIRDIAG_PUBLISH"]


def test_the_health_checks_pass_and_no_process_needs_a_disk(cluster, api):
    for name in ("api", "worker"):
        assert (
            cluster.run(
                name, [word.replace(":8000", f":{api.port}") for word in SERVICES[name]["healthcheck"]["test"][1:]]
            )
            == 0
        )
    assert not (cluster.folder / "unused").exists()


def test_replicas_share_sessions_releases_and_revocations(cluster, api):
    other, headers = cluster.replicas[1], api.key("diagnose")
    state = api.call("POST", "/sessions", {"model": "small"})
    body = {"exercise_id": state["next_exercise_id"], "correct": 1}
    assert other.call("POST", f"/sessions/{state['id']}/responses", body) == api.call("GET", f"/sessions/{state['id']}")
    request = {"model": "small", "responses": []}
    assert other.call("POST", "/diagnose", request, headers=headers)["version"] == 2
    api.call("PUT", "/models/small/aliases/live", {"version": 1})
    api.call("DELETE", f"/keys/{api.call('GET', '/keys')['items'][-1]['id']}")
    eventually(lambda: other.call("POST", "/diagnose", request)["version"] == 1, seconds=3)
    eventually(lambda: other.client.post("/diagnose", json=request, headers=headers).status_code == 401, seconds=3)


def test_a_frozen_workers_job_goes_to_another_and_it_stores_nothing_when_it_wakes(cluster, api):
    job = api.start_slow_job("crowd")
    frozen = worker_of(cluster, job)
    frozen.send_signal(signal.SIGSTOP)
    try:
        api.await_job(job, lambda job: job["attempt"] == 2)
    finally:
        frozen.send_signal(signal.SIGCONT)
    eventually(lambda: f"Job {job['id']} was cancelled, or queued again" in cluster.worker_log())
    ends_with_two_versions(api, job)
    assert api.call("GET", "/pseudo-groups", params={"model": job["request"]["model"]})["total"] == 1


def test_a_task_that_is_delivered_many_times_runs_once(cluster, api):
    job, queue = submit(api), Queue(Settings(broker_url=cluster.redis.url))
    for _ in range(4):
        queue.announce(job["id"])
    assert queue.reachable
    assert ends_with_two_versions(api, job)["attempt"] == 1


def test_a_job_outlives_a_flush_of_redis(cluster, api):
    for worker in cluster.workers:
        worker.send_signal(signal.SIGSTOP)
    try:
        jobs = [submit(api) for _ in range(3)]  # each worker may be holding one message already
        assert cluster.redis.client.llen("fairdiag.training")
        cluster.redis.client.flushall()
    finally:
        for worker in cluster.workers:
            worker.send_signal(signal.SIGCONT)
    for job in jobs:
        ends_with_two_versions(api, job)


@pytest.mark.parametrize("fault", ["frozen", "down"])
def test_serving_and_submitting_go_on_without_redis(cluster, api, fault):
    cluster.redis.process.send_signal(signal.SIGSTOP) if fault == "frozen" else cluster.redis.crash()
    try:
        job = submit(api)
        assert api.diagnose("small", learner_id="u01")["response_count"] == 12
        assert "broker" in eventually(lambda: api.call("GET", "/health/ready")["problems"])[0]
    finally:
        cluster.redis.process.send_signal(signal.SIGCONT) if fault == "frozen" else cluster.redis.start()
    ends_with_two_versions(api, job)


def test_nothing_acknowledged_is_lost_when_postgresql_crashes_in_mid_job(cluster, api):
    job, learner = api.start_slow_job("crowd"), unique()
    api.call("POST", "/datasets/small/responses", [{"learner_id": learner, "exercise_id": "e01", "correct": 1}])
    cluster.postgres.crash()
    try:
        problem(api.client.get("/health/ready"), 503, "database")
        problem(api.client.post("/diagnose", json={"model": "small", "learner_id": learner}), 503)
        assert api.client.get("/health/live").status_code == 200
        assert "fairdiag_database_up 0" in api.client.get("/metrics").text
    finally:
        cluster.postgres.start()
    assert api.diagnose("small", learner_id=learner)["response_count"] == 1
    ends_with_two_versions(api, job)


def test_every_caller_gets_503_within_five_seconds_of_a_frozen_postgresql(cluster, api):
    event = [{"learner_id": unique(), "exercise_id": "e01", "correct": 1}]
    calls = [  # more than there are connections, threads, and places in a batch
        ("GET", "/health/ready", None),
        ("GET", "/datasets", None),
        ("POST", "/diagnose", {"model": "small", "learner_id": "u01"}),
        ("POST", "/datasets/small/responses", event),
    ] * 24
    with ThreadPoolExecutor(len(calls) + 1) as pool, cluster.postgres.frozen():
        metrics = pool.submit(api.client.get, "/metrics", timeout=5)
        for answer in pool.map(lambda call: api.client.request(*call[:2], json=call[2], timeout=5), calls):
            problem(answer, 503, "database")
        assert "fairdiag_database_up 0" in metrics.result().text
    eventually(lambda: api.client.get("/health/ready").is_success, seconds=5)
    ends_with_two_versions(api, submit(api))


def test_a_job_and_a_call_say_when_the_disk_of_postgresql_is_full(cluster, api):
    with psycopg.connect(cluster.database_url, autocommit=True) as connection:
        connection.execute("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
        for table in ("versions", "uploads"):
            connection.execute(f"CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room()")
        try:
            job = api.call("GET", f"/jobs/{submit(api)['id']}?wait=60")
            answer = api.client.post("/datasets/small/responses", content=as_csv([("u", "e01", 1)]))
        finally:
            connection.execute("DROP FUNCTION no_room CASCADE")
    assert (job["status"], job["attempt"], job["error"]) == ("failed", 1, problem(answer, 507, "disk is full"))


def test_a_client_that_goes_in_mid_upload_leaves_nothing(api):
    name, body = unique(), b"learner_id,exercise_id,correct\n" + b"a,b,1\n" * 500_000
    head = f"POST /datasets/{name}/responses HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
    with socket.create_connection(("127.0.0.1", api.port)) as client:
        client.sendall(f"{head}X-Request-ID: {'cd' * 12}\r\nContent-Length: {2 * len(body)}\r\n\r\n".encode() + body)
    eventually(lambda: "cd" * 12 in api.log())
    problem(api.client.get(f"/datasets/{name}"), 404)
    assert not [file for file in psutil.Process(api.process.pid).open_files() if "deleted" in file.path]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limiting another process's memory needs Linux")
def test_a_job_that_runs_out_of_memory_fails_with_that_reason_and_the_worker_goes_on(cluster, api):
    processes = [psutil.Process(worker.pid) for worker in cluster.workers]
    # Few rows, but a table of every exercise at every grid point is far more than the workers are left.
    name = api.upload(simulate(10, 100_000, 30_000))
    for process in processes:
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + 100_000_000, resource.RLIM_INFINITY))
    job = api.call("POST", "/jobs?wait=120", {"kind": "pretrain", "dataset": name, "model": name, "backbone": "irt"})
    for process in processes:
        process.rlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
    assert (job["status"], "memory" in job["error"]) == ("failed", True), job
    ends_with_two_versions(api, submit(api))


def test_sigterm_drains_a_replica_and_makes_a_worker_hand_its_job_back(cluster, api):
    other, job = cluster.replicas[1], api.start_slow_job("crowd")
    worker = worker_of(cluster, job)

    def slow_body():
        yield b"learner_id,exercise_id,correct\n"
        time.sleep(0.5)
        other.process.terminate()
        time.sleep(0.5)
        yield b"a,b,1\n"

    with ThreadPoolExecutor() as pool:
        upload = pool.submit(other.call, "POST", f"/datasets/{unique()}/responses", content=slow_body())
        worker.terminate()
        assert (upload.result()["rows"], other.process.wait(30), worker.wait(30)) == (1, 0, 0)
    assert f"Job {job['id']} was handed back" in cluster.worker_log()
    assert ends_with_two_versions(api, job)["attempt"] == 2
