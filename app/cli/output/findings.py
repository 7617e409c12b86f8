"""A command's findings, as JSON or tables on standard output and as a page in a file."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rich import box, table
from rich.console import Console
from rich.text import Text

from app.cli.output.files import replacing
from app.problems import printable
from app.reports.page import Report, ReportTable

MOST_ROWS = 25
PIPED_WIDTH = 200


@contextmanager
def showing(
    html: Path | None, *inputs: Path | None, as_json: bool
) -> Iterator[Callable[[dict[str, Any], Report], None]]:
    """A page that cannot be written fails before the work, not after it."""
    with ExitStack() as writing:
        target = html and writing.enter_context(replacing(html, *inputs))

        def show(document: dict[str, Any], page: Report) -> None:
            if target:
                from app.reports.html import render  # matplotlib takes longer to load than most audits take

                target.write_text(render(page), encoding="utf-8")
                writing.close()  # the page is in place before printing, which a reader such as `head` may cut short
            try:
                if as_json:
                    print(json.dumps(document, indent=2, allow_nan=False), flush=True)
                else:
                    _print(page)
            except BrokenPipeError:  # what is still buffered would fail again at exit, and change the status
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                raise

        yield show


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which here means bad input."""
        raise BrokenPipeError


def _print(page: Report) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a group's name may be outside the terminal's encoding
    console = _Console(highlight=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    for answer in page.answers:
        console.print(Text.assemble((f"{answer.question} ", "bold"), printable(answer.text)))
    for section in page.sections:
        console.print(Text(f"\n{printable(section.title)}", "bold underline"))
        for part in section.parts:
            if isinstance(part, str):
                console.print(Text(printable(part)))
            elif isinstance(part, ReportTable) and part.rows and not part.folded:
                console.print(_table(part))


def _table(part: ReportTable) -> table.Table:
    more = f"and {len(part.rows) - MOST_ROWS:,} more: see --json or --html" if len(part.rows) > MOST_ROWS else None
    shown = table.Table(title=Text(printable(part.title)), caption=more, box=box.SIMPLE_HEAD, title_justify="left")
    for at, name in enumerate(part.header):
        shown.add_column(Text(printable(name)), justify="left" if at < part.text_columns else "right", overflow="fold")
    for row in part.rows[:MOST_ROWS]:
        shown.add_row(*(Text(printable(cell)) for cell in row))
    return shown
