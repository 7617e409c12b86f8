"""What can go wrong with a request. Each class is one stable problem type, and its message gives cause and remedy."""

import re
from typing import ClassVar, Self


class ProblemError(Exception):
    """The base of the errors that a caller can mend."""

    status: ClassVar[int]
    slug: ClassVar[str]
    title: ClassVar[str]

    def document(self) -> dict[str, str | int]:
        """The error as an RFC 9457 problem document."""
        kind = f"urn:fairdiag:problem:{self.slug}"
        return {"type": kind, "title": self.title, "status": self.status, "detail": str(self)}


class UnauthenticatedError(ProblemError):
    status, slug, title = 401, "unauthenticated", "No valid key"


class ForbiddenError(ProblemError):
    status, slug, title = 403, "forbidden", "The key lacks a scope"


class NotFoundError(ProblemError):
    status, slug, title = 404, "not-found", "Not found"


class UnknownLearnerError(ProblemError):
    status, slug, title = 404, "unknown-learner", "Unknown learner"


class MethodNotAllowedError(ProblemError):
    status, slug, title = 405, "method-not-allowed", "Method not allowed"


class ConflictError(ProblemError):
    status, slug, title = 409, "conflict", "In conflict with what is stored"


class TooLargeError(ProblemError):
    status, slug, title = 413, "too-large", "Past a limit"

    @classmethod
    def unpacked(cls, max_bytes: int) -> Self:
        return cls(f"Unpacked, the file is over the limit of {max_bytes:,} bytes. Upload it in parts.")


class InvalidRequestError(ProblemError):
    status, slug, title = 422, "invalid-request", "Invalid request"


class UnreadableFileError(ProblemError):
    status, slug, title = 422, "unreadable-file", "The file cannot be read"


class MissingColumnError(UnreadableFileError):
    """The file may still be readable in another layout."""


class CannotTrainError(ProblemError):
    status, slug, title = 422, "cannot-train", "The data cannot be trained on"


class RateLimitedError(ProblemError):
    status, slug, title = 429, "rate-limited", "Too many requests"


class InternalError(ProblemError):
    status, slug, title = 500, "internal", "Internal error"


class UnavailableError(ProblemError):
    status, slug, title = 503, "unavailable", "The database cannot be used"


class StorageFullError(ProblemError):
    status, slug, title = 507, "storage-full", "A disk is full"


def for_commands(message: str) -> str:
    """With the API's options spelled as the commands take them: `pass_mark=5` is `--pass-mark 5`."""

    def flag(found: re.Match[str]) -> str:
        name, value = found[1].replace("_", "-"), found[2]
        return {"true": f"`--{name}`", "false": f"`--no-{name}`"}.get(value, f"`--{name} {value}`".replace(" `", "`"))

    return re.sub(r"`([a-z_]+)=([^`]*)`", flag, message)


def printable(text: str) -> str:
    """Users' text with no control character for a terminal, or for the direction of a page's text, to act on."""
    return "".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in text)
