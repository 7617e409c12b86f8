from contextlib import ExitStack, contextmanager, nullcontext

import pytest
import torch

from app.core.cognitive.data.simulation import simulate
from tests.support.servers import running_postgres, running_redis
from tests.support.service import Service, unique

torch.set_num_threads(1)  # the tests' tensors are small, and servers run beside them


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


def pytest_make_parametrize_id(val, argname):
    """A file's bytes make a long id, and may hold the time, on which parallel workers would disagree."""
    return argname if isinstance(val, bytes) else None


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
def shared_services():
    """Each size's service is started once, in whatever order the tests run."""
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture(scope="session")
def service(new_service, new_database, shared_services):
    stack, running = shared_services
    if new_database not in running:
        running[new_database] = stack.enter_context(new_service(max_upload_bytes=20_000_000))
    return running[new_database]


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
