import os

import pytest
import torch

from tests.support.servers import program, running_postgres

pytest.register_assert_rewrite("tests.support.service")
torch.set_num_threads(1)  # the tests' tensors are small, and servers run beside them


@pytest.fixture(scope="session")
def postgres():
    if not (program("initdb") and program("redis-server")):
        reason = "NOT TESTED ON POSTGRESQL AND REDIS: install both (initdb and redis-server) to run these tests"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_database(request):
    """Gives the URL of an empty database, or None for the embedded one."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else _embedded


def _embedded():
    return None
