"""The types of fields that many requests share."""

from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from app.storage.paging import MAX_ID
from app.tables.options import NO_NUL
from app.tables.parsing.ids import MAX_ID_LENGTH

T = TypeVar("T")

MAX_BATCH = 10_000


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


def _usable(name: str) -> str:
    if not name.isprintable() or name != name.strip() or name in (".", "..") or "/" in name or "@" in name:
        raise ValueError("a name is printable text with no `/`, no `@` and no space at either end")
    return name


def _not_a_number(name: str) -> str:
    if name.isdecimal():
        raise ValueError("an alias cannot be a number, which would name a version")
    return name


Name = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_usable)]
AliasName = Annotated[Name, AfterValidator(_not_a_number)]
KindName = Literal["responses", "records"]
Number = Annotated[int, Field(ge=1, le=MAX_ID)]
Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ID_LENGTH, pattern=NO_NUL)]
BoundedList = Annotated[list[T], Field(fail_fast=True)]
"""It is refused at its first bad item, where a plain list builds an error for each. Its field gives `max_length`."""
