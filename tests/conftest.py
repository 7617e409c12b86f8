import pytest
import torch

from tests.support.servers import running_postgres

pytest.register_assert_rewrite("tests.support.service")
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
