import os
from contextlib import contextmanager, nullcontext

import pytest
import torch

from app.core.cognitive.data.simulation import simulate
from tests.support.scheduling import schedule
from tests.support.servers import running_postgres, running_redis
from tests.support.service import Service, unique

# The tests' tensors are small, and with several processes to a core, threads only spin while they wait for each other.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.hookimpl(trylast=True)  # after pytest has ordered them by their fixtures' parameters
def pytest_collection_modifyitems(items):
    schedule(items)


def pytest_make_parametrize_id(val, argname):
    """A file's bytes make a long id, and may hold the time, on which parallel workers would disagree."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_database(request):
    """Gives the URL of an empty database, or None for the embedded one."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else _embedded


def _embedded():
    return None


@pytest.fixture(scope="session")
def new_service(new_database, tmp_path_factory):
    """Starts a service of its own: embedded, or on PostgreSQL and Redis."""

    @contextmanager
    def start(*options, home=None, **settings):
        url = new_database()
        with running_redis() if url else nullcontext() as broker:
            settings = {"database_url": url, "broker_url": broker and broker.url, **settings}
            with Service(home or tmp_path_factory.mktemp("home"), *options, **settings) as service:
                yield service

    return start


@pytest.fixture(scope="session")
def service(new_service):
    """The one that tests share. Each gives its datasets and models names of its own."""
    with new_service(max_upload_bytes=20_000_000) as service:
        yield service


@pytest.fixture(scope="session")
def cohort():
    return simulate(1200, 40, 25, concepts=3, seed=7)


@pytest.fixture(scope="session")
def small_cohort():
    return simulate(60, 12, 12, seed=8)


@pytest.fixture(scope="session")
def trained(service, cohort):
    """The name of a dataset, and of a model whose version 1 is its base and version 2 is fair."""
    name = service.upload(cohort)
    service.run_job("pipeline", dataset=name, model=name, backbone="irt")
    return name


@pytest.fixture
def own(service, small_cohort):
    """The same for a test that changes or deletes things, with the pipeline's result."""
    name = service.upload(small_cohort, unique())
    return name, service.run_job("pipeline", dataset=name, model=name, backbone="irt")


@pytest.fixture(scope="session")
def crowd():
    """Enough learners for Gumbel-Softmax to take seconds."""
    return simulate(30_000, 10, 6)
