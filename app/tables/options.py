"""Options that every reader takes."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from app.tables.table import fold

_TEXT = r"^[^\x00]*$"

ColumnName = Annotated[str, Field(max_length=200, pattern=_TEXT)]
Names = Annotated[str, Field(max_length=30_000, pattern=_TEXT)]
Encoding = Annotated[
    ColumnName | None, Field(description="Needed only where the file is not UTF-8, UTF-16 or Windows-1252.")
]


class FileOptions(BaseModel):
    """These describe one file, so no dataset remembers them."""

    model_config = ConfigDict(extra="forbid")

    encoding: Encoding = None
    sheet: ColumnName | None = Field(None, description="Needed only where several sheets of a workbook could be meant.")


def named(names: str | None) -> dict[str, str]:
    """Column names that are separated by commas, by their folded forms."""
    return {fold(name): name.strip() for name in (names or "").split(",") if name.strip()}
