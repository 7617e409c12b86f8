import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.cognitive.data.attempts import Attempts

MINUTE = 60 * 10**6
TIMES = st.sampled_from([0, MINUTE, 30 * MINUTE, 60 * MINUTE, 90 * MINUTE + 1]).map(lambda time: time + 10**15)
ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.booleans(), TIMES), max_size=25)


def plain_encounters(rows, keep, timed):
    kept, last = {}, (None, 0)
    for *pair, correct, time in sorted(((*row[:3], row[3] * timed) for row in rows), key=lambda row: (row[0], row[3])):
        is_retry, last = last[0] == pair and time - last[1] <= 30 * MINUTE, (pair, time)
        if tuple(pair) not in kept or keep == "last-attempt" or (keep == "latest" and not is_retry):
            kept[tuple(pair)] = correct
    return sorted((*pair, correct) for pair, correct in kept.items())


@settings(derandomize=True, max_examples=300, deadline=None)
@given(ROWS, st.sampled_from(["first", "latest", "last-attempt"]), st.booleans())
def test_encounters_follow_the_stated_rule(rows, keep, timed):
    columns = [np.array([row[i] for row in rows], kind) for i, kind in enumerate(("i4", "i4", "?", "i8"))]
    found = Attempts(*columns[:3], columns[3] if timed else None).encounters(keep)
    assert list(zip(found.learner, found.exercise, found.correct, strict=True)) == plain_encounters(rows, keep, timed)
