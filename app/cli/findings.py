"""A command's findings, as JSON or tables on standard output and as a page in a file."""

import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from rich import box, table
from rich.console import Console
from rich.text import Text

from app.cli.outputs import replacing
from app.problems import printable
from app.reports.page import Page, Table

MOST_ROWS = 25
PIPED_WIDTH = 200


@contextmanager
def showing(html: Path | None, *inputs: Path | None, as_json: bool) -> Iterator[Callable[[dict[str, Any], Page], None]]:
    """A page that cannot be written fails before the work, not after it."""
    with replacing(html, *inputs) if html else nullcontext() as target:

        def show(document: dict[str, Any], page: Page) -> None:
            if target:
                from app.reports.html import render  # matplotlib takes longer to load than most audits take

                target.write_text(render(page), encoding="utf-8")
            if as_json:
                print(json.dumps(document, indent=2, allow_nan=False))
            else:
                _print(page)

        yield show


def _print(page: Page) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a group's name may be outside the terminal's encoding
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    for answer in page.answers:
        console.print(Text.assemble((f"{answer.question} ", "bold"), printable(answer.text)))
    for section in page.sections:
        console.print(Text(f"\n{printable(section.title)}", "bold underline"))
        for part in section.parts:
            if isinstance(part, str):
                console.print(Text(printable(part)))
            elif isinstance(part, Table) and part.rows and not part.folded:
                console.print(_table(part))


def _table(part: Table) -> table.Table:
    more = f"and {len(part.rows) - MOST_ROWS:,} more: see --json or --html" if len(part.rows) > MOST_ROWS else None
    shown = table.Table(title=Text(printable(part.title)), caption=more, box=box.SIMPLE_HEAD, title_justify="left")
    for at, name in enumerate(part.header):
        shown.add_column(Text(printable(name)), justify="left" if at < part.text_columns else "right", overflow="fold")
    for row in part.rows[:MOST_ROWS]:
        shown.add_row(*(Text(printable(cell)) for cell in row))
    return shown
