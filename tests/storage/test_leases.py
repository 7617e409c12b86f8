from datetime import timedelta

import pytest
from sqlalchemy import insert, select

from app.services.training.queue import Queue
from app.services.training.reconciler import MOST_DEATHS, reconcile
from app.storage import schema
from worker.lease import Lease, LeaseLostError

OVER, LONG = timedelta(seconds=-1), timedelta(hours=1)


@pytest.fixture
def job_id(database):
    values = {
        "request": {},
        "model": "m",
        "dataset": "d",
        "dataset_id": 1,
        "dataset_sequence": 1,
        "due_at": schema.now(),
    }
    with database.write() as connection:
        return connection.scalar(insert(schema.jobs).values(status="queued", **values).returning(schema.jobs.c.id))


def read(database):
    with database.read() as connection:
        return connection.execute(select(schema.jobs)).one()


def test_a_job_that_is_delivered_twice_is_claimed_once(database, settings, job_id):
    assert Lease.claim(database, job_id, LONG) is not None
    reconcile(database, Queue(settings))
    assert Lease.claim(database, job_id, LONG) is None


def test_a_worker_that_wakes_after_its_lease_stores_nothing(database, settings, job_id):
    frozen = Lease.claim(database, job_id, OVER)
    reconcile(database, Queue(settings))
    Lease.claim(database, job_id, LONG)

    def store():
        with database.write() as connection:
            connection.execute(insert(schema.models).values(name="m", kind="responses"))
            frozen.update(connection, status="succeeded")

    with pytest.raises(LeaseLostError):
        store()
    with database.read() as connection:
        assert connection.execute(select(schema.models)).all() == []
    assert (read(database).status, read(database).attempt) == ("running", 2)


def test_a_job_that_keeps_killing_its_worker_fails_with_a_reason(database, settings, job_id):
    for _ in range(MOST_DEATHS):
        assert Lease.claim(database, job_id, OVER) is not None
        reconcile(database, Queue(settings))
    assert read(database).status == "failed"
    assert "died 3 times" in read(database).error
