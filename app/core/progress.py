"""The one callback through which the core reports progress and learns of cancellation."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Takes the share of the work that is done. It cancels the work by raising, and may be called from any thread."""


def ignore(done: float) -> None:
    """The callback for callers who neither watch nor cancel."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The callback for a step that takes its parent from `start` to `end`."""
    return lambda done: progress(start + (end - start) * done)
