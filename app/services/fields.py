"""The names that users give to datasets, models, aliases and keys."""

from typing import Annotated

from pydantic import AfterValidator, Field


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
