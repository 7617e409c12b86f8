import pytest

from app.settings import Settings
from app.storage import queries
from app.storage.database import Database
from app.storage.schema import versions
from tests.support.records import students, table
from tests.support.service import unique


def test_drift_sees_records_whose_outcomes_have_changed(service):
    name = unique()
    service.call("POST", f"/datasets/{name}/records?label=outcome&positive=pass", content=table(students(2000)))
    service.run_job("pretrain", dataset=name, model=name, backbone="mlp")
    for rows, retrain in (
        (students(1000, seed=2), False),
        ([row | {"outcome": "pass"} for row in students(1000, seed=3)], True),
    ):
        service.call("POST", f"/datasets/{name}/records", content=table(rows))
        assert service.call("GET", f"/models/{name}/drift")["retrain"] == retrain


def test_drift_tells_rare_categories_from_new_ones(service):
    def upload(seed, prefix="rare"):
        rows = students(600, seed)
        rows[::3] = [row | {"district": f"{prefix}-{n % 90}"} for n, row in enumerate(rows[::3])]
        if prefix != "rare":
            rows = [row | {"district": f"{prefix}-{n % 200}"} for n, row in enumerate(rows)]
        service.call("POST", f"/datasets/{name}/records?label=outcome&positive=pass", content=table(rows))

    def drift():
        """The same, without the figure that versions from before 0.3 lack."""
        found = service.call("GET", f"/models/{name}/drift")
        with database.write() as connection:
            connection.execute(row.values(figures={key: figures[key] for key in figures.keys() - {"rarity"}}))
        assert service.call("GET", f"/models/{name}/drift") == found
        with database.write() as connection:
            connection.execute(row.values(figures=figures))
        return found

    name = unique()
    upload(0)
    service.run_job("pretrain", dataset=name, model=name, backbone="mlp")
    assert b"rare-" not in service.client.get(f"/models/{name}/versions/1/bundle").content
    database = Database(Settings(home=service.home, database_url=service.env.get("FAIRDIAG_DATABASE_URL")))
    with database.read() as connection:
        version = queries.versions.numbered(connection, name, 1)
    row, figures = versions.update().filter_by(id=version["id"]), version["figures"]
    for seed in (0, 1):
        upload(seed)
        found = drift()
        assert (found["unknown_share"], found["reasons"]) == (pytest.approx(1 / 3), [])
    upload(2, "new")
    assert "new to the version" in drift()["reasons"][0]
