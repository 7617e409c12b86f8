import pytest

from app.settings import Settings
from app.storage.database import Database
from app.storage.migrate import migrate


@pytest.fixture
def settings(new_database, tmp_path):
    return Settings(home=tmp_path, database_url=new_database(), broker_url=None)


@pytest.fixture
def database(settings):
    database = Database(settings)
    migrate(database)
    yield database
    database.engine.dispose()
