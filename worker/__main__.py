"""`python -P -m worker`, which is what `fairdiag worker` and `fairdiag serve` start."""

import sys

from app.background import give_way
from app.startup import running

with running() as settings:
    if supervised := "--supervised" in sys.argv:
        give_way()
    from worker.main import work

    work(settings, supervised=supervised)
