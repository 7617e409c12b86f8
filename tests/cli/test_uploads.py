import pytest

from app.cli.client.kinds import read_responses
from app.cli.client.uploads import as_parquet
from app.problems import UnreadableFileError
from tests.support.files import read, rows_of

NEW = {"options": {}, "rows": 0}


def test_the_upload_command_sends_a_matrix_with_its_times(tmp_path):
    (path := tmp_path / "wide.csv").write_text("id,sat_on,q1,q2,lunch\nb,2024-03-01,1,,1\na,2024-03-02 09:00,0,1,0\n")
    options = {"layout": "wide", "time": "sat_on", "exclude": "lunch"}
    outgoing = read_responses(path, dict(options), NEW)
    sent, whole = read(as_parquet(outgoing.columns), **outgoing.query), read(path.read_text(), **options)
    assert (rows_of(sent), sent.time.tolist()) == (rows_of(whole), whole.time.tolist())
    assert sent.stated.tolist() == [True, True, False]
    assert outgoing.left_out == {"ignored_columns": ["lunch"], "unanswered": 1}


def test_the_upload_command_does_not_get_round_the_maxima(tmp_path):
    (path := tmp_path / "log.csv").write_text("user,item,score,max_score\na,e,1,10\n")
    with pytest.raises(UnreadableFileError, match="maximum other than 1"):
        read_responses(path, {}, NEW)
