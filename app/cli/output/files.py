"""Files that commands write."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from app.problems import InvalidRequestError

if TYPE_CHECKING:  # an export needs no Arrow on this side
    from app.tables.formats.writing import Format


@contextmanager
def replacing(path: Path, *inputs: Path | None) -> Iterator[Path]:
    """A path to write, which takes `path`'s place only if the block ends well. Fails at once where that cannot work."""
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise InvalidRequestError(f"{path} is an input of this command. Write to another file.")
    if not path.parent.is_dir():
        raise InvalidRequestError(f"There is no folder {path.parent}. Make it, or write elsewhere.")
    if path.exists() and not path.is_file():  # a device or a pipe
        yield path
        return
    path = path.resolve()  # a link stays, and what it names is replaced
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".fairdiag-") as folder:
        yield (draft := Path(folder, path.name))
        draft.replace(path)


@contextmanager
def output(path: Path | None, *inputs: Path | None) -> Iterator[BinaryIO]:
    """`replacing`, opened, or else standard output."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with replacing(path, *inputs) as draft, draft.open("wb") as file:
        if draft == path:  # a device or a pipe
            yield file
            return
        # Until it is whole the output has no name, so that a killed command leaves no learner's rows behind.
        with tempfile.TemporaryFile(dir=draft.parent) as unnamed:
            yield unnamed
            unnamed.seek(0)
            shutil.copyfileobj(unnamed, file)


def format_of(path: Path | None) -> "Format":
    suffix = path.suffix.lower() if path else ""
    if suffix in (".json", ".jsonl", ".tsv", ".xls", ".gz", ".zip"):
        raise InvalidRequestError(f"--out does not write {suffix}. Name a .csv, .xlsx or .parquet file.")
    formats: dict[str, Format] = {".parquet": "parquet", ".xlsx": "xlsx"}
    return formats.get(suffix, "csv")
