"""From a command's options to the models that the API's options also go through, and to the files that they name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic import BaseModel, ValidationError

from app.core.cognitive.data.attempts import Attempts, Log
from app.problems import InvalidRequestError, MissingColumnError, UnreadableFileError
from app.tables.readers.logs.options import ResponseOptions
from app.tables.readers.logs.responses import ResponseFile
from app.tables.readers.q_matrix import Pairs, QMatrixFile, QMatrixOptions

M = TypeVar("M", bound=BaseModel)

NOT_A_LOG = "For records, give --label."
MAX_BYTES = 2**31 - 1  # Arrow's text columns hold no more


def take(given: dict[str, Any], model: type[M]) -> M:
    """Removes the model's options from `given`."""
    try:
        return model.model_validate({name: given.pop(name) for name in model.model_fields if name in given})
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"{_flag(str(name))}: " for name in fault["loc"][:1])
        raise InvalidRequestError(f"{place}{fault['msg'].removeprefix('Value error, ')}.") from None


def refuse_rest(given: dict[str, Any], kind: str, advice: str = "") -> None:
    """For once every option that applies has been taken."""
    if given:
        raise InvalidRequestError(f"{_flag(next(iter(given)))} does not apply to {kind}. {advice}".strip())


@contextmanager
def opened(path: Path, lacking: str = "") -> Iterator[BinaryIO]:
    """A fault starts with the file's name, as a command may read several. `lacking` is said of a missing column."""
    try:
        with path.open("rb") as file:
            yield file
    except UnreadableFileError as error:
        advice = lacking if isinstance(error, MissingColumnError) else ""
        raise UnreadableFileError(f"{path.name}: {error} {advice}".strip()) from None


def take_q_matrix(given: dict[str, Any]) -> Pairs:
    """Those of --q-matrix, which shares the log's encoding and separator."""
    if "q_matrix" not in given:
        return []
    options = take({name: given[name] for name in ("encoding", "separator") if name in given}, QMatrixOptions)
    with opened(given.pop("q_matrix")) as file:
        return QMatrixFile.read(file, options, max_bytes=MAX_BYTES).pairs


def read_log(path: Path, options: ResponseOptions, lacking: str = "") -> tuple[Log, ResponseFile]:
    """The log, and all else that was found in its file."""
    with opened(path, lacking) as file:
        found = ResponseFile.read(file, options, ResponseOptions(), max_bytes=MAX_BYTES)
    attempts = Attempts(found.learner, found.exercise, found.correct, found.times_or_now())
    return Log(found.learner_ids, found.exercise_ids, attempts), found


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
