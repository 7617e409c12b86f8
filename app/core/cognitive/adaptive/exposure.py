"""Keeps each exercise from being seen by more than a share of the candidates.

Each method gives every exercise a *load* for one candidate. Those under 1 may be asked.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RAMP = 0.1  # of the cap
RUN = 64  # consecutive seeds share one shuffle of the bank


@dataclass(frozen=True)
class Usage:
    """The sessions begun so far, and in how many each exercise was asked, whether or not it was answered."""

    sessions: int
    exposures: NDArray[np.integer]  # (exercises,)

    def load(self, cap: float, seed: int) -> NDArray[np.float64]:
        """An exercise closes to more and more candidates as it nears the cap, and to all of them at the cap.

        So sessions that read the same counts at once do not all take an exercise's last free place.
        """
        limit = cap * max(self.sessions, 1) * (1 - RAMP * np.random.default_rng(seed).random(len(self.exposures)))
        return np.asarray(self.exposures / limit)


def load_without_counts(cap: float, seed: int, kind: NDArray[np.intp], pool: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Opens to a candidate the share `cap` of each kind of exercise, so none can be seen more, whoever sits the test.

    Consecutive seeds get consecutive parts of one shuffle, which leaves less to chance than random seeds do.
    """
    random, members = np.random.default_rng(seed // RUN), np.flatnonzero(pool)
    members = random.permutation(members)
    members = members[kind[members].argsort(kind="stable")]
    own = kind[members]
    place = (np.arange(len(own)) - own.searchsorted(own) + random.random()) / np.bincount(own)[own]
    # Rounding can leave a candidate one exercise short. The rest stand in at random, so that no one of them bears that.
    load = 1 + np.random.default_rng([seed, 1]).random(len(pool))
    load[members[(place + seed % RUN * cap) % 1 < cap]] = 0
    return load
