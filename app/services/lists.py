"""The one type for a list in a request's body."""

from typing import Annotated, TypeVar

from pydantic import Field

T = TypeVar("T")

BoundedList = Annotated[list[T], Field(fail_fast=True)]
"""It is refused at its first bad item, where a plain list builds an error for each. Its field gives `max_length`."""
