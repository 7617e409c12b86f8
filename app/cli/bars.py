"""Progress bars and notes. They go to standard error, and leave standard output to results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from app.core.progress import Progress

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(text: str) -> None:
    """Users' text is shown as text: with no markup, and no control character for the terminal to act on."""
    _console.print("".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in text))


@contextmanager
def bars() -> Iterator[Callable[[str], Progress]]:
    """Gives a function that ends the last bar, starts one with a name, and gives its callback."""
    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TaskProgressColumn()
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=_console, redirect_stdout=False) as shown:

        def finish() -> None:
            for task in shown.task_ids:
                shown.update(task, completed=1)

        def start(name: str) -> Progress:
            finish()
            task = shown.add_task(name, total=1)
            return lambda done: shown.update(task, completed=min(done, 0.99))

        yield start
        finish()
