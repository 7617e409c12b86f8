"""What the broker is left holding, and which brokers are trusted."""

import threading
from contextlib import nullcontext
from datetime import timedelta

import pytest
from kombu.exceptions import OperationalError
from sqlalchemy import insert, update

from app.clock import now
from app.services.training.queue import QUEUE, Queue, make_celery
from app.services.training.reconciler import reconcile
from app.settings import Settings, SetupError
from app.storage.schema import jobs
from tests.support.servers import running_redis, running_tls_redis
from worker.main import _restock

JOB = {"request": {}, "model": "m", "dataset": "d", "dataset_id": 1, "dataset_sequence": 1, "status": "queued"}


def taken(settings):
    """The jobs that the broker's messages name. It is left with none."""
    with make_celery(settings, timeout=1).connection_for_read() as connection:
        messages = iter(lambda: connection.default_channel.basic_get(QUEUE, no_ack=True), None)
        return [message.payload[0][0] for message in messages]


def test_the_broker_holds_one_message_for_each_waiting_job_however_long_they_wait(database, tmp_path):
    def wait():
        for _ in range(20):
            with database.write() as connection:
                connection.execute(update(jobs).values(due_at=now() - timedelta(seconds=1)))
            reconcile(database, queue)

    with nullcontext() if database.embedded else running_redis() as broker:
        settings = Settings(home=tmp_path, broker_url=broker and broker.url)
        queue = Queue(settings)
        with database.write() as connection:
            connection.execute(insert(jobs), [JOB | {"due_at": now()}] * 3)
        wait()
        assert taken(settings) == [1, 2, 3]
        wait()
        with database.write() as connection:
            connection.execute(update(jobs).where(jobs.c.id == 2).values(status="cancelled"))
        wait()
        assert taken(settings) == [1, 3]


def test_a_worker_fills_an_embedded_broker_that_no_server_shares(database, settings):
    with database.write() as connection:
        connection.execute(
            insert(jobs), [JOB | {"due_at": now(), "status": status} for status in ("running", "queued")]
        )
    (stopping := threading.Event()).set()
    _restock(database, Queue(settings), stopping)
    assert taken(settings) == [2]


@pytest.fixture(scope="module")
def tls():
    with running_tls_redis() as (_, port, certificate):
        yield port, certificate


@pytest.mark.parametrize(
    ("url", "fault"),
    [
        ("rediss://:secret@127.0.0.1:{}/0", "self-signed"),
        ("rediss://127.0.0.1:{}/0?ssl_check_hostname=false", "self-signed"),
        ("rediss://localhost:{}/0?ssl_ca_certs={}", "mismatch"),
    ],
)
def test_neither_server_nor_worker_trusts_an_unverified_broker(tls, url, fault, caplog):
    queue = Queue(settings := Settings(broker_url=url.format(*tls)))
    queue.probe()
    assert (queue.reachable, fault in caplog.text, "secret" in caplog.text) == (False, True, False)
    with pytest.raises(OperationalError, match=fault):
        make_celery(settings, timeout=None).connection_for_read().ensure_connection(max_retries=0)


@pytest.mark.parametrize("option", ["ssl_ca_certs={1}", "ssl_cert_reqs=none"])
def test_the_url_can_name_a_private_authority_or_waive_the_check(tls, option):
    settings = Settings(broker_url=("rediss://127.0.0.1:{0}/0?" + option).format(*tls))
    Queue(settings).announce(7)
    assert taken(settings) == [7]


def test_a_misspelt_option_does_not_waive_the_check():
    with pytest.raises(SetupError, match="ssl_cert_reqs"):
        Queue(Settings(broker_url="rediss://127.0.0.1/0?ssl_cert_reqs=REQUIRED"))
