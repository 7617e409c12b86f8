from itertools import groupby

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.cognitive.attempts import Attempts

ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.booleans(), st.integers(0, 4)), max_size=25)


def plain_encounters(rows, keep, timed):
    kept = {}
    for pair, in_a_row in groupby(sorted(rows, key=lambda row: (row[0], row[3] * timed)), key=lambda row: row[:2]):
        if keep == "latest" or pair not in kept:
            kept[pair] = next(in_a_row)[2]
    return sorted((*pair, correct) for pair, correct in kept.items())


@settings(derandomize=True, max_examples=300, deadline=None)
@given(ROWS, st.sampled_from(["first", "latest"]), st.booleans())
def test_encounters_follow_the_stated_rule(rows, keep, timed):
    columns = [np.array([row[i] for row in rows], kind) for i, kind in enumerate(("i4", "i4", "?", "i8"))]
    found = Attempts(*columns[:3], columns[3] if timed else None).encounters(keep)
    assert list(zip(found.learner, found.exercise, found.correct, strict=True)) == plain_encounters(rows, keep, timed)
