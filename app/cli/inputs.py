"""From a command's options to the models that the API's options also go through, and to the files that they name."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic import BaseModel, ValidationError

from app.problems import InvalidRequestError, MissingColumnError, UnreadableFileError
from app.tables.formats.reading import unpacked
from app.tables.readers.q_matrix import Pairs, QMatrixFile, QMatrixOptions

M = TypeVar("M", bound=BaseModel)
Given = dict[str, Any]
"""The options that were given, by the names that the API has for them."""

NOT_A_LOG = "For records, give --label."
MAX_BYTES = 2**31 - 1  # Arrow's text columns hold no more


def kind_given(given: Given) -> str:
    """The kind of data in a file that no dataset or bundle speaks for."""
    return "records" if "label" in given else "responses"


def take(given: Given, model: type[M]) -> M:
    """Removes the model's options from `given`."""
    try:
        return model.model_validate({name: given.pop(name) for name in model.model_fields if name in given})
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"{_flag(str(name))}: " for name in fault["loc"][:1])
        raise InvalidRequestError(f"{place}{fault['msg'].removeprefix('Value error, ')}.") from None


def only(given: Given, model: type[M], what: str, advice: str = "") -> M:
    """The model's options, which must be all that `given` still holds: any other does not apply to `what`."""
    options = take(rest := dict(given), model)
    if rest:
        raise InvalidRequestError(f"{_flag(next(iter(rest)))} does not apply to {what}. {advice}".strip())
    return options


@contextmanager
def opened(path: Path, lacking: str = "") -> Iterator[BinaryIO]:
    """A fault starts with the file's name, as a command may read several. `lacking` is said of a missing column."""
    try:
        with path.open("rb") as file:
            yield file
    except UnreadableFileError as error:
        advice = lacking if isinstance(error, MissingColumnError) else ""
        raise UnreadableFileError(f"{path.name}: {error} {advice}".strip()) from None


def refuse_misread(file: BinaryIO, encoding: str | None) -> None:
    """For a file beside the log. The log's encoding would take UTF-8 for other letters, and alter ids unseen."""
    if encoding is None:
        return
    data = unpacked(file, MAX_BYTES)
    file.seek(0)
    if not data.isascii() and not data.startswith(codecs.BOM_UTF8):
        with suppress(ValueError, LookupError):  # it is not UTF-8, or there is no such encoding, as the reader will say
            if data.decode() != data.decode(encoding, "replace"):
                raise UnreadableFileError(
                    f"It looks like UTF-8, and --encoding {encoding} applies to it as well as to the log. Save it as "
                    f"{encoding}, or as UTF-8 with a byte-order mark (in Excel, CSV UTF-8)."
                )


def take_q_matrix(given: Given) -> Pairs:
    """Those of --q-matrix, which shares the log's encoding and separator."""
    if "q_matrix" not in given:
        return []
    options = take({name: given[name] for name in ("encoding", "separator") if name in given}, QMatrixOptions)
    with opened(given.pop("q_matrix")) as file:
        refuse_misread(file, options.encoding)
        return QMatrixFile.read(file, options, max_bytes=MAX_BYTES).pairs


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
