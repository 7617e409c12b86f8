"""Progress bars and notes. They go to standard error, and leave standard output to results."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from app.core.progress import Progress
from app.problems import printable

Start = Callable[[str], Progress]


class _Notes(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit, and lose the file that the command is making, as under `2>&1 | head`."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


_console = _Notes(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(text: str) -> None:
    _console.print(printable(text))


def note_names(title: str, names: Sequence[str]) -> None:
    if names:
        note(f"{title}: {', '.join(names)}")


@contextmanager
def bars(*, shown: bool = True) -> Iterator[Start]:
    """Gives a function that ends the last bar, starts one with a name, and gives its callback."""
    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TaskProgressColumn()
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=_console, redirect_stdout=False, disable=not shown
    ) as display:

        def finish() -> None:
            for task in display.task_ids:
                display.update(task, completed=1)

        def start(name: str) -> Progress:
            finish()
            task = display.add_task(name, total=1)
            return lambda done: display.update(task, completed=min(done, 0.99))

        yield start
        finish()
