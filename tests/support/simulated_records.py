"""Simulated records with a hidden group, for tests and demonstrations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from app.core.tabular.data.table import Categorical, Column, FeatureTable, Numeric, Records


@dataclass(frozen=True)
class Simulated:
    """Records, and the truth that a model is not told."""

    records: Records
    hidden: NDArray[np.bool_]
    chance: NDArray[np.float64]


def simulate(count: int, *, disadvantage: float = 2.0, merit: float = 0.8, seed: int = 0) -> Simulated:
    """Students who pass or fail. The log odds of a hidden 40% are lower by `disadvantage`.

    A standard deviation of `grade` raises the log odds by `merit`.

    `district` and `commute` betray the hidden group, and have no effect of their own. `grade`, `attendance` (a tenth
    of it missing) and `course` have an effect, and do not depend on the group. `locker` is noise.
    """
    random = np.random.default_rng(seed)
    hidden, skill, attendance = random.random(count) < 0.4, random.normal(size=count), random.beta(5, 2, count)
    course = random.integers(4, size=count, dtype=np.int32)
    district = 2 * (hidden ^ (random.random(count) < 0.08)) + random.integers(2, size=count)
    chance = expit(0.6 + merit * skill + 4 * (attendance - 0.7) + 0.3 * (course - 1.5) - disadvantage * hidden)
    columns: dict[str, Column] = {
        "grade": Numeric((60 + 12 * skill).round(1)),
        "attendance": Numeric(np.where(random.random(count) < 0.1, np.nan, attendance.round(2))),
        "course": Categorical(course, ["arts", "history", "physics", "biology"]),
        "district": Categorical(district.astype(np.int32), ["north", "east", "south", "west"]),
        "commute": Numeric(np.exp(random.normal(2.7 + 0.9 * hidden, 0.4)).round()),
        "locker": Numeric(random.integers(500, size=count).astype(np.float64)),
    }
    records = Records(FeatureTable(columns), random.random(count) < chance, np.arange(count, dtype=np.int64))
    return Simulated(records, hidden, chance)
