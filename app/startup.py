"""What every fairdiag process does as it starts."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from app import logs
from app.core.errors import NoDeviceError, UnsuitableDataError
from app.problems import ProblemError, for_commands, printable
from app.settings import Settings, SetupError
from app.storage.faults import UNREACHABLE, write_fault

WORKER_COMMAND = (sys.executable, "-P", "-m", "worker")  # with -P, a user's own app.py or worker.py shadows nothing


@contextmanager
def running() -> Iterator[Settings]:
    """Sets up logging, gives the settings, and turns what the operator can mend into a message and an exit status."""
    # By default torch's idle threads spin, which on shared cores starves other processes and each other.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ["PYTHONSAFEPATH"] = "1"  # -P, for the processes that multiprocessing starts
    # At Python's 700, a busy server walks all of torch's objects once a second, and calls wait a fifth of that time.
    gc.set_threshold(10_000)
    try:
        settings = _settings()
        logs.set_up(settings.log_format)
        yield settings
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        sys.exit(141)
    except (SetupError, ProblemError, UnsuitableDataError, NoDeviceError, OSError) as error:
        sys.exit(f"fairdiag: {printable(for_commands(str(error)))}")
    except UNREACHABLE as error:
        cause = error.__cause__ or error
        if fault := write_fault(error):
            sys.exit(f"fairdiag: {fault}")
        sys.exit(f"fairdiag: the database cannot be used. Check FAIRDIAG_DATABASE_URL or FAIRDIAG_HOME.\n{cause}")
    except KeyboardInterrupt:
        sys.exit(130)


def _settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"FAIRDIAG_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
        raise SetupError(" ".join(faults)) from None
