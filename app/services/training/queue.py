"""The broker. It only wakes workers: which jobs exist, and who runs them, is in SQL."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any
from urllib.parse import parse_qsl, urlencode

from celery import Celery
from kombu.transport.sqlalchemy import Transport as SqlTransport
from sqlalchemy import URL, column, delete, false, table

from app.settings import Settings, SetupError
from app.storage.requirements import check_writable

RUN_JOB = "fairdiag.run_job"
QUEUE = "fairdiag.training"
EMBEDDED_FILE = "broker.db"
VERIFIED = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}

logger = logging.getLogger(__name__)


def make_celery(settings: Settings, *, timeout: float | None) -> Celery:
    """`timeout` bounds each wait on Redis. A worker, which waits for it however long it takes, gives None."""
    options: dict[str, object] = {}
    if settings.broker_url is None:
        url = "sqla+" + URL.create("sqlite", database=str(settings.file(EMBEDDED_FILE))).render_as_string()
        SqlTransport.polling_interval = 0.05  # the transport passes an option of that name on to SQLAlchemy
    else:
        url = _redis_url(settings.broker_url.get_secret_value())
        options = {"socket_timeout": timeout or 30, "socket_connect_timeout": timeout or 5, "socket_keepalive": True}
    celery = Celery("fairdiag", broker=url, set_as_current=False)
    celery.conf.update(
        broker_transport_options=options if timeout is None else {**options, "max_retries": 0},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
    )
    return celery


def _redis_url(url: str) -> str:
    """Celery verifies nothing of a TLS server unless it is told to, in words that it knows."""
    if url.startswith(("redis://", "redis+socket://")):
        return url
    if not url.startswith("rediss://"):
        raise SetupError("FAIRDIAG_BROKER_URL must look like redis://HOST:PORT/0.")
    address, _, query = url.partition("?")
    options = VERIFIED | dict(parse_qsl(query))
    if options["ssl_cert_reqs"] not in ("required", "CERT_REQUIRED", "optional", "CERT_OPTIONAL", "none", "CERT_NONE"):
        raise SetupError("FAIRDIAG_BROKER_URL: `ssl_cert_reqs` must be `required`, `optional` or `none`.")
    return f"{address}?{urlencode(options)}"


class Queue:
    """The sending side. A broker that is down delays jobs, and fails no request."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._celery = settings, make_celery(settings, timeout=1)
        self._embedded = settings.broker_url is None
        self._lock = threading.Lock()
        self.reachable = True
        """As last seen. While it is not, requests do not wait on the broker."""

    def announce(self, job_id: int) -> None:
        if not self.reachable:
            return
        with self._noting_failure(), self._lock, self._channel() as channel:
            self._celery.send_task(RUN_JOB, args=[job_id], connection=channel.connection.client)
            if self._embedded:
                # The SQL transport keeps delivered messages for ever, and reads past them at every poll.
                channel.session.execute(delete(table("kombu_message")).where(column("visible") == false()))
                channel.session.commit()

    def restock(self, job_ids: Sequence[int]) -> None:
        """Replaces the broker's messages by one for each of these jobs, unless it holds just that many.

        A stale message can hide a lost one only until a worker takes it, and so only while every worker is busy.
        """
        if not self.reachable:
            return
        with self._noting_failure(), self._channel() as channel:
            if channel.queue_declare(QUEUE).message_count == len(job_ids):
                return
            channel.queue_purge(QUEUE)
        for job_id in job_ids:
            self.announce(job_id)

    def probe(self) -> None:
        with self._noting_failure():
            if not self._embedded:
                with self._celery.connection_for_write() as connection:
                    connection.ensure_connection(max_retries=0)
            self.reachable = True

    def prepare(self) -> None:
        """Makes the embedded broker's tables, so that the server and its worker do not race to."""
        if self._embedded:
            check_writable(self._settings.file(EMBEDDED_FILE))
            with self._channel() as channel:
                self._celery.amqp.queues[QUEUE](channel).declare()

    @contextmanager
    def _channel(self) -> Iterator[Any]:
        with self._celery.connection_for_write() as connection:
            channel: Any = connection.default_channel
            # The SQL transport leaves its session open, with one of a small pool of connections.
            with channel.session if self._embedded else nullcontext():
                yield channel

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.reachable:
                logger.warning("The broker cannot be used, so jobs will wait: %s", error)
            self.reachable = False
