import json

import pytest

from app.problems import TooLargeError
from tests.support.files import read


def test_a_small_body_cannot_stand_for_a_huge_matrix():
    rows = [{"learner_id": n, f"e{n % 5000}": 1} for n in range(5000)]
    assert len(read(json.dumps(rows[:50]), layout="wide").correct) == 50
    with pytest.raises(TooLargeError, match="an object for each answer"):
        read(json.dumps(rows), layout="wide")
