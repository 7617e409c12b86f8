"""Options that every reader takes."""

from collections.abc import Iterable
from typing import Annotated, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from app.problems import UnreadableFileError
from app.tables.names import fold, named

NO_NUL = r"^[^\x00]*$"  # PostgreSQL's text cannot hold one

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


def refuse_absent(options: BaseModel, names: Iterable[str], present: Iterable[str]) -> None:
    """Each of these options lists columns, which must be among those that are `present`."""
    folded = set(map(fold, present))
    for option in names:
        if absent := [name for key, name in named(getattr(options, option)).items() if key not in folded]:
            raise UnreadableFileError(f"`{option}` names column `{absent[0]}`, which the file lacks. Correct it.")
