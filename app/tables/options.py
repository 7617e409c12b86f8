"""Options that every reader takes."""

import csv
import io
from collections.abc import Iterable
from typing import Annotated, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from app.problems import UnreadableFileError
from app.tables.table import NO_NUL, fold

ColumnName = Annotated[str, Field(max_length=200, pattern=NO_NUL)]
Names = Annotated[str, Field(max_length=30_000, pattern=NO_NUL)]
Encoding = Annotated[
    ColumnName | None, Field(description="Such as windows-1252, for text that is not UTF-8 and has no byte-order mark.")
]


class FileOptions(BaseModel):
    """These describe one file, so no dataset remembers them."""

    model_config = ConfigDict(extra="forbid")
    shared: ClassVar[bool] = False
    """Whether they were given for another file too, so that this one may have no use for some."""

    encoding: Encoding = None
    sheet: ColumnName | None = Field(None, description="Needed only where several sheets of a workbook could be meant.")


def refuse_unused(options: BaseModel, names: Iterable[str], what: str) -> None:
    """An option that changed nothing would leave its user believing that it had."""
    for name in names:
        if getattr(options, name) not in (None, ""):
            raise UnreadableFileError(f"`{name}` does not apply to {what}. Leave it out.")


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
