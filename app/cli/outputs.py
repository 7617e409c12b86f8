"""Files that commands write."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.problems import InvalidRequestError


@contextmanager
def replacing(path: Path, *inputs: Path | str | None) -> Iterator[Path]:
    """A path to write, which takes `path`'s place only if the block ends well. Fails at once where that cannot work."""
    if path.exists() and any(other and Path(other).exists() and path.samefile(other) for other in inputs):
        raise InvalidRequestError(f"{path} is an input of this command. Write to another file.")
    if not path.parent.is_dir():
        raise InvalidRequestError(f"There is no folder {path.parent}. Make it, or write elsewhere.")
    if path.exists() and not path.is_file():  # a device or a pipe
        yield path
        return
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".fairdiag-") as folder:
        yield (draft := Path(folder, path.name))
        draft.replace(path)
