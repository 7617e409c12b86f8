"""A running service, as the client commands reach it. This imports little, so that they start quickly."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from app.core.progress import Progress
from app.problems import ProblemError, for_commands, printable

DEFAULT_URL = "http://127.0.0.1:8000"


class RefusedError(Exception):
    """The service answered with a problem, or cannot be asked."""


class Client:
    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        answer = checked(self.http.request(method, path, **arguments))
        return answer.json() if answer.content else None

    def find(self, path: str) -> Any:
        """None if there is no such thing."""
        answer = self.http.get(path)
        return None if answer.status_code == 404 else checked(answer).json()

    def every(self, path: str, **query: object) -> list[Any]:
        """The items of all pages."""
        items, offset = list[Any](), 0
        while offset is not None:
            page = self.call("GET", path, params={**query, "limit": 1000, "offset": offset})
            items, offset = items + page["items"], page["next_offset"]
        return items

    def follow(self, job: dict[str, Any], progress: Progress) -> dict[str, Any]:
        """The job once it has succeeded. Interrupting this leaves it running."""
        while job["status"] in ("queued", "running"):
            progress(job["progress"])
            job = self.call("GET", f"/jobs/{job['id']}", params={"wait": 0.3})
        if job["status"] != "succeeded":
            raise RefusedError(f"Job {job['id']} {'failed: ' + job['error'] if job['error'] else 'was cancelled.'}")
        return job


def segment(name: str) -> str:
    """A name as one part of a path."""
    if name in ("", ".", "..") or "/" in name:
        raise RefusedError("A name cannot be empty or dots, or hold `/`.")
    return quote(name, safe="")


def checked(answer: httpx.Response) -> httpx.Response:
    if answer.is_success:
        return answer
    answer.read()
    if answer.headers.get("content-type") == "application/problem+json":
        raise RefusedError(answer.json()["detail"])
    raise RefusedError(f"The server answered {answer.status_code}, and not as fairdiag does. Check FAIRDIAG_URL.")


@contextmanager
def connected() -> Iterator[Client]:
    """Turns what the user can mend into a message and an exit status."""
    try:
        url = httpx.URL(os.environ.get("FAIRDIAG_URL") or DEFAULT_URL)
        local = url.host in ("127.0.0.1", "localhost", "::1")
        headers = {"Authorization": f"Bearer {_key(local=local)}"}
        # Loading certificates takes longer than all the rest of a start, and plain HTTP needs none.
        verify, timeout = url.scheme != "http", httpx.Timeout(3600, connect=10)
        with httpx.Client(base_url=url, headers=headers, timeout=timeout, verify=verify, trust_env=not local) as http:
            yield Client(http)
    except BrokenPipeError:
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
    except (RefusedError, ProblemError, OSError) as error:
        sys.exit(f"fairdiag: {printable(for_commands(str(error)))}")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        sys.exit(f"fairdiag: the service cannot be reached ({type(error).__name__}). Start it, or set FAIRDIAG_URL.")


def _key(*, local: bool) -> str:
    """This machine's own admin key is never sent to another."""
    if key := os.environ.get("FAIRDIAG_KEY"):
        return key.strip()
    file = Path(os.environ.get("FAIRDIAG_HOME") or "~/.fairdiag").expanduser() / "admin.key"
    if local and (key := os.environ.get("FAIRDIAG_ADMIN_KEY") or (file.read_text() if file.exists() else "")):
        return key.strip()
    raise RefusedError("Set FAIRDIAG_KEY to an API key of the service.")
