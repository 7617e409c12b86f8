import io
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import func, select, update

from app.services.auth.principal import Principal
from app.services.datasets import catalogue, removal, uploads
from app.services.responses import logs
from app.services.responses.uploads import QMatrixQuery, ResponseQuery, add_responses, set_q_matrix
from app.storage import blobs, queries, schema
from tests.support.service import as_csv

ME = Principal.operator("test")


def add(database, text, name="d", **options):
    upload = uploads.Upload(ME, name, io.BytesIO(text.encode()), ResponseQuery(**options), 10**8)
    return add_responses(database, [upload])[0]


def count(database, table):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_every_attempt_is_kept_with_its_score_and_time_as_given(database):
    add(
        database,
        "learner_id,exercise_id,score,timestamp\na,x,0.7,1700000000.25\nb,y,0.1,1700000005\na,x,0.69,1700000001\n",
        pass_mark=0.7,
    )
    with database.read() as connection:
        pack = connection.execute(select(schema.response_packs).filter_by(learner_id="a")).one()
    assert np.frombuffer(pack.scores, "<f8").tolist() == [0.7, 0.69]
    assert np.frombuffer(pack.times, "<i8").tolist() == [1_700_000_000_250_000, 1_700_000_001_000_000]
    assert pack.correct == b"\1\0"


def test_a_log_reads_back_as_it_stood(database):
    random = np.random.default_rng(0)
    rows = [(f"u{random.integers(7000)}", f"e{random.integers(50)}", int(random.integers(2))) for _ in range(20_000)]
    add(database, as_csv([("other", "e1", 1)]), name="other")
    for part in (rows[:15_000], rows[15_000:], [("late", "late", 1)]):
        add(database, as_csv(part))
    with database.read() as connection:
        log = logs.read_log(connection, catalogue.find_dataset(connection, ME, "d")["id"], 2)
    found = zip(log.attempts.learner, log.attempts.exercise, log.attempts.correct, strict=True)
    assert [(log.learner_ids[u], log.exercise_ids[e], c) for u, e, c in found] == sorted(rows, key=lambda row: row[0])
    assert log.exercise_ids == sorted(log.exercise_ids)


def test_an_upload_that_dies_half_way_is_never_seen_and_is_swept(database, monkeypatch):
    def die(*_):
        raise SystemExit

    add(database, as_csv([("a", "e", 1)]))
    monkeypatch.setattr(uploads, "_publish", die)
    for name in ("d", "new"):
        with pytest.raises(SystemExit):
            add(database, as_csv((f"u{n}", "e", 1) for n in range(6000)), name)
    with database.read() as connection:
        assert catalogue.look_up(connection, ME, "new") is None
        assert queries.responses.count_learners(connection, 1) == 1
    queries.sweeping.sweep_uploads(database)
    assert count(database, schema.response_packs) == 12_001  # they may still be alive
    with database.write() as connection:
        connection.execute(update(schema.uploads).values(touched_at=schema.now() - timedelta(hours=1)))
    queries.sweeping.sweep_uploads(database)
    assert [count(database, table) for table in (schema.response_packs, schema.uploads, schema.datasets)] == [1, 1, 1]


def test_a_deleted_dataset_leaves_no_row(database):
    add(database, as_csv((f"u{n}", "e", 1) for n in range(6000)))
    removal.delete_dataset(database, ME, "d")
    assert not any(
        count(database, table) for table in schema.metadata.tables.values() if table is not schema.audit_events
    )


def test_a_blob_of_several_chunks_reads_back(database):
    data = np.random.default_rng(0).bytes(2 * blobs.CHUNK_BYTES + 5)
    add(database, as_csv([("a", "e", 1)]))
    with database.write() as connection:
        connection.execute(schema.q_matrices.insert().values(id=1, dataset_id=1, sequence=1, exercises=0, concepts=0))
        blobs.put(connection, schema.q_matrix_chunks, 1, data)
        assert blobs.get(connection, schema.q_matrix_chunks, 1) == data


def test_columns_of_concepts_add_to_the_last_q_matrix_without_copying_it(database):
    def tag(exercise, concept):
        add(database, as_csv([("u", exercise, 1, concept)], "learner_id,exercise_id,correct,concept_id"))

    def pairs(sequence):
        with database.read() as connection:
            return queries.datasets.q_pairs(connection, 1, sequence)

    tag("x", "early")
    set_q_matrix(
        database, [uploads.Upload(ME, "d", io.BytesIO(b"exercise_id,concept_id\ny,set\n"), QMatrixQuery(), 99)]
    )
    for exercise, concept in (("y", "ignored"), ("z", "first"), ("z", "second")):
        tag(exercise, concept)
    assert [pairs(sequence) for sequence in (1, 3, 5)] == [
        [("x", "early")],
        [("y", "set")],
        [("y", "set"), ("z", "first")],
    ]
    assert count(database, schema.q_matrices) == 1
    removal.take_back(database, ME, "d", 4)
    assert pairs(5) == [("y", "set"), ("z", "second")]
