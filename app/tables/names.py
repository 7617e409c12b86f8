"""How columns' names are compared, and listed in options and messages."""

import csv
import io
import re
from collections.abc import Iterable

_SPACING = re.compile(r"[\s_.-]+")


def fold(name: str) -> str:
    """A column's name without letter case or spacing, so that `Learner ID` is `learner_id`."""
    return _SPACING.sub("", name.casefold()) or name.strip()


def split_names(names: str | None) -> list[str]:
    """Column names are separated by commas. One that holds a comma is quoted, as in CSV."""
    return [
        name.strip() for name in next(csv.reader([" ".join((names or "").splitlines())], skipinitialspace=True), [])
    ]


def join_names(names: Iterable[str]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="").writerow(names)
    return text.getvalue()


def named(names: str | None) -> dict[str, str]:
    """By their folded forms."""
    return {fold(name): name for name in split_names(names) if name}


def listed(names: Iterable[str]) -> str:
    shown = [f"`{name[:40]}`" for name in names if name]
    return ", ".join(shown[:12]) + (", ..." if len(shown) > 12 else "")
