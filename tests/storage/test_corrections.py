"""Corrections, against a plain reading of their rule, through uploads, taking them back and erasures."""

import io
import random
from collections import Counter

import pytest

from app.services.auth.principal import Principal
from app.services.datasets import catalogue, removal, uploads
from app.services.privacy import erasure
from app.services.responses import logs
from app.services.responses.recount import Recount
from app.services.responses.uploads import ResponseQuery, add_responses
from app.storage.schema import response_packs
from tests.support.service import as_csv

NOON, LATER, MIDNIGHT, DATE = "2026-09-01T12:00:00Z", "2026-09-01T12:05:00Z", "2026-09-01T00:00:00Z", "2026-09-01"


ME = Principal.operator("test")


def add(database, *files, **options):
    """Each file's (`replaced`, `duplicates`). Several share a transaction."""
    texts = (as_csv(rows, "learner_id,exercise_id,score,timestamp").encode() for rows in files)
    sent = [uploads.Upload(ME, "d", io.BytesIO(text), ResponseQuery(pass_mark=2, **options), 10**8) for text in texts]
    return [(receipt.replaced, receipt.duplicates) for receipt in add_responses(database, sent)]


def stored(database, sequence=10**6):
    """The count of rows, and the log as training reads it."""
    with database.read() as connection:
        dataset = catalogue.find_dataset(connection, ME, "d")
        log = logs.read_log(connection, dataset["id"], sequence)
    found = zip(log.attempts.learner, log.attempts.exercise, log.attempts.correct, strict=True)
    return dataset["rows"], [(log.learner_ids[u], log.exercise_ids[e], bool(correct)) for u, e, correct in found]


def plainly(files):
    """The same from the rule, and the last file's counts."""
    answers, counts = [], Counter()
    for rows in files:
        earlier, counts = [(at, tuple(answer)) for at, answer in enumerate(answers)], Counter()
        free, unpaired = [(at, row) for at, row in earlier if row[3] not in (DATE, "")], []
        for row in rows:
            if same := next((one for one in free if one[1] == row), None):
                free.remove(same)
                counts["duplicates"] += 1
            else:
                unpaired.append(row)
        for row in unpaired:
            if other := next((one for one in free if (*one[1][:2], one[1][3]) == (*row[:2], row[3])), None):
                free.remove(other)
                answers[other[0]] = row
                counts["replaced"] += 1
            elif row[3] not in (DATE, "") and row in [old for _, old in earlier]:
                counts["duplicates"] += 1
            else:
                answers.append(row)
        for at, old in free:  # where an upload has only other scores for a moment, none of the earlier ones stands
            sent = [row for row in rows if (*row[:2], row[3]) == (*old[:2], old[3])]
            if sent and not any(row in sent for _, row in earlier):
                answers[at] = sent[-1]
    log = [(learner, exercise, score >= 2) for learner, exercise, score, _ in sorted(answers, key=lambda row: row[0])]
    return (len(log), log), (counts["replaced"], counts["duplicates"])


@pytest.mark.parametrize("small_rows", [5000, 0], ids=["in one transaction", "in several"])
def test_any_run_of_uploads_and_removals_leaves_what_the_rule_says(database, monkeypatch, small_rows):
    monkeypatch.setattr(uploads, "SMALL_ROWS", small_rows)
    monkeypatch.setattr(database, "scrub", lambda: None)
    draw, files, sequence = random.Random(small_rows), {}, 0
    cells = ("abc", "xy", (0, 2, 3), (NOON, NOON, LATER, MIDNIGHT, DATE, ""))
    for _ in range(60):
        if (action := draw.random()) < 0.25 and len(files) > 1:
            removal.take_back(database, ME, "d", number := draw.choice([*files]))
            del files[number]
        elif action < 0.35 and files:
            erasure.erase(database, ME, "d", [gone := draw.choice("abc")])
            files = {number: [row for row in rows if row[0] != gone] for number, rows in files.items()}
        else:
            batch = [
                [tuple(map(draw.choice, cells)) for _ in range(draw.randint(1, 8))] for _ in range(draw.randint(1, 2))
            ]
            expected = [plainly([*files.values(), *batch[: at + 1]])[1] for at in range(len(batch))]
            assert add(database, batch[0], dry_run=True) == expected[:1]
            assert add(database, *batch) == expected
            files |= dict(enumerate(batch, sequence + 1))
            sequence += len(batch)
        assert stored(database) == plainly(files.values())[0]


def test_a_regrade_reaches_every_copy_of_an_answer(database):
    add(database, [("a", "x", 0, NOON), ("a", "y", 3, NOON)] * 2)
    assert add(database, [("a", "x", 3, NOON)]) == [(1, 0)]
    assert stored(database) == (4, [("a", "x", True), ("a", "y", True)] * 2)


def test_a_job_sees_the_scores_of_its_time_and_a_duplicate_outlives_its_original(database):
    assert [add(database, [("a", "x", score, NOON)]) for score in (0, 0, 3)] == [[(0, 0)], [(0, 1)], [(1, 0)]]
    assert [stored(database, sequence)[1] for sequence in (2, 3)] == [[("a", "x", False)], [("a", "x", True)]]
    for number in (3, 1):
        removal.take_back(database, ME, "d", number)
        assert stored(database) == (1, [("a", "x", False)])


@pytest.mark.parametrize(
    ("meanwhile", "counts", "rows"),
    [
        (lambda database: add(database, [("b", "x", 0, NOON), ("c", "x", 0, NOON)]), (1, 1), 3),
        (lambda database: removal.take_back(database, ME, "d", 1), (0, 0), 2),
        (lambda database: erasure.erase(database, ME, "d", ["a"]), (0, 0), 1),
    ],
    ids=["an upload", "taking back", "an erasure"],
)
def test_a_large_upload_counts_what_changed_before_it_took_the_lock(database, monkeypatch, meanwhile, counts, rows):
    def count_and_be_overtaken(*arguments):
        monkeypatch.undo()
        found = Recount.__call__(*arguments)
        meanwhile(database)
        return found

    add(database, [("a", "x", 0, NOON)])
    monkeypatch.setattr(uploads, "SMALL_ROWS", 0)
    monkeypatch.setattr(Recount, "__call__", count_and_be_overtaken)
    assert add(database, [("a", "x", 3, NOON), ("b", "x", 0, NOON)]) == [counts]
    count, log = stored(database)
    assert count == len(log) == rows


def test_rows_from_before_there_were_corrections_all_stay_and_can_be_corrected(database):
    add(database, [("a", "x", 0, NOON)], [("a", "x", 0, NOON), ("a", "y", 0, NOON)])
    with database.write() as connection:
        connection.execute(response_packs.update().values(stated=None))
    assert add(database, [("a", "y", 3, NOON)]) == [(1, 0)]
    assert stored(database)[1] == [("a", "x", False), ("a", "x", False), ("a", "y", True)]


def test_training_tells_encounters_apart_by_their_uploads_where_there_are_no_timestamps(database):
    add(database, [("a", "x", 0, "")], [("a", "x", 3, "")])
    found = []
    for _ in range(2):
        with database.write() as connection:
            log = logs.read_log(connection, 1, 2)
            connection.exec_driver_sql("UPDATE uploads SET time = time + 1860000000 WHERE sequence = 2")
        found.append((log.attempts.encounters("latest").correct.tolist(), log.stated_times))
    assert found == [([False], False), ([True], False)]
