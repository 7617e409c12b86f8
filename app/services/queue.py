"""The broker. It only wakes workers: which jobs exist, and who runs them, is in SQL."""

import logging
import threading

from celery import Celery
from kombu.transport.sqlalchemy import Transport as SqlTransport
from sqlalchemy import URL, column, delete, false, table

from app.settings import Settings, SetupError

RUN_JOB = "fairdiag.run_job"
QUEUE = "fairdiag.training"

logger = logging.getLogger(__name__)


def make_celery(settings: Settings, *, timeout: float | None) -> Celery:
    """`timeout` bounds each wait on Redis. A worker, which waits for it however long it takes, gives None."""
    options: dict[str, object] = {}
    if settings.broker_url is None:
        url = "sqla+" + URL.create("sqlite", database=str(settings.file("broker.db"))).render_as_string()
        SqlTransport.polling_interval = 0.05  # the transport passes an option of that name on to SQLAlchemy
    elif not (url := settings.broker_url.get_secret_value()).startswith(("redis://", "rediss://", "redis+socket://")):
        raise SetupError("FAIRDIAG_BROKER_URL must look like redis://HOST:PORT/0.")
    else:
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


class Queue:
    """The sending side. A broker that is down delays jobs, and fails no request."""

    def __init__(self, settings: Settings) -> None:
        self._celery = make_celery(settings, timeout=1)
        self._embedded = settings.broker_url is None
        self._lock = threading.Lock()
        self.reachable = True
        """As last seen. While it is not, requests do not wait on the broker."""

    def announce(self, job_id: int) -> None:
        if not self.reachable:
            return
        try:
            with self._lock, self._celery.connection_for_write() as connection:
                self._celery.send_task(RUN_JOB, args=[job_id], connection=connection)
                if self._embedded:
                    # The SQL transport keeps delivered messages for ever, and reads past them at every poll.
                    session = connection.default_channel.session  # type: ignore[attr-defined]
                    session.execute(delete(table("kombu_message")).where(column("visible") == false()))
                    session.commit()
        except Exception as error:
            logger.warning("Job %d could not be announced, and will be again: %s", job_id, type(error).__name__)
            self.reachable = False

    def probe(self) -> None:
        try:
            if not self._embedded:
                with self._celery.connection_for_write() as connection:
                    connection.ensure_connection(max_retries=0)
        except Exception as error:
            if self.reachable:
                logger.warning("The broker does not answer, so jobs will wait: %s", type(error).__name__)
            self.reachable = False
        else:
            self.reachable = True

    def prepare(self) -> None:
        """Makes the embedded broker's tables, so that the server and its worker do not race to."""
        if self._embedded:
            with self._celery.connection_for_write() as connection:
                self._celery.amqp.queues[QUEUE](connection.default_channel).declare()
