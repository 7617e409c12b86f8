"""Logging: one JSON object a line, or plain lines on a terminal. No line holds a learner's id or a request's body."""

import logging
import sys
from contextvars import ContextVar

from pythonjsonlogger.orjson import OrjsonFormatter

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def set_up(format: str) -> None:
    """`format` is `json`, `text`, or `auto` for text on a terminal."""
    handler = logging.StreamHandler()
    if format == "text" or (format == "auto" and sys.stderr.isatty()):
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    else:
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(
            OrjsonFormatter(["levelname", "name", "process", "message"], rename_fields=names, timestamp=True)
        )
    handler.addFilter(_with_request_id)
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for name in ("app", "worker"):
        logging.getLogger(name).setLevel(logging.INFO)


def _with_request_id(record: logging.LogRecord) -> bool:
    if (current := request_id.get()) is not None:
        record.request_id = current
    return True
