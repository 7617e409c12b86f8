"""`python -P -m worker`, which is what `fairdiag worker` and `fairdiag serve` start."""

import sys

from app.startup import running

with running() as settings:
    from worker.main import work

    work(settings, supervised="--supervised" in sys.argv)
