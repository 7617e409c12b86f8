"""Backup and restore with each database's own tool."""

import sqlite3
import subprocess
from contextlib import closing

from tests.support.servers import program
from tests.support.service import problem


def test_a_backup_of_a_running_service_restores_whole_and_erasures_can_be_repeated(
    service, new_service, new_database, own, tmp_path
):
    name, url, settings = own[0], service.env.get("FAIRDIAG_DATABASE_URL"), {}
    session, headers = service.call("POST", "/sessions", {"model": name}), service.key("diagnose")
    before = service.diagnose(name, learner_id="u01")
    if url:
        settings["database_url"] = new_database()
        subprocess.run([program("pg_dump"), "--format=custom", "--file", tmp_path / "backup", url], check=True)
        subprocess.run([program("pg_restore"), "--dbname", settings["database_url"], tmp_path / "backup"], check=True)
    else:
        with closing(sqlite3.connect(service.home / "fairdiag.db")) as live:
            live.execute("VACUUM INTO ?", [str(tmp_path / "fairdiag.db")])
    service.call("POST", f"/datasets/{name}/erasures", {"ids": ["u01"]})
    with new_service("--no-worker", home=tmp_path, **settings) as restored:
        request = {"model": name, "learner_id": "u01"}
        assert restored.call("POST", "/diagnose", request, headers=headers) == before
        assert restored.call("GET", f"/sessions/{session['id']}") == session
        restored.call("POST", f"/datasets/{name}/erasures", {"ids": ["u01"]})
        problem(restored.client.post("/diagnose", json=request), 404)
