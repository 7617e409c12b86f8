"""Short training, for the tests that ask what a version for records holds and not how good it is."""

from contextlib import contextmanager
from unittest.mock import patch

from app.core.tabular import optimisation
from app.core.tabular.fairness import correction


@contextmanager
def brief_training():
    with patch.multiple(correction, DETECTOR_STEPS=10, SOLVER_STEPS=5), patch.object(optimisation, "MOST_ROUNDS", 4):
        yield
