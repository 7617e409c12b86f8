"""`python -P -m worker`, which is what `fairdiag worker` and `fairdiag serve` start."""

import os
import sys

from app.startup import running

# By default torch's idle threads spin, which on shared cores starves both the API and each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

with running() as settings:
    from worker.main import work

    work(settings, supervised="--supervised" in sys.argv)
