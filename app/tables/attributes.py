"""True attributes. Only commands that run on the holder's own machine read them."""

from dataclasses import dataclass
from typing import IO, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.problems import UnreadableFileError
from app.tables.features import categories
from app.tables.files import read_table
from app.tables.table import Mask, Role, Wanted, fold


@dataclass(frozen=True)
class AttributeFile:
    """One attribute, by id or else by row."""

    name: str
    values: pa.DictionaryArray
    ids: pa.Array | None

    @classmethod
    def read(cls, file: IO[bytes], name: str | None, id_column: str | None, *, max_bytes: int) -> Self:
        """Without `name`, the file must have just one column beside the ids."""
        roles = {} if id_column is None else {"id": Role([id_column], given=id_column)}
        wanted = Wanted(roles, lambda other: name is None or fold(other) == fold(name), [name] if name else [])
        table = read_table(file, wanted, max_bytes=max_bytes)
        if len(table.others) != 1:
            names = ", ".join(f"`{other}`" for other in (*table.others, *table.ignored))
            raise UnreadableFileError(f"The file of attributes has the columns {names}. Choose one with --attribute.")
        (column,) = table.others.values()
        ids = None if id_column is None else table.columns["id"].levels.take(table.columns["id"].codes)
        return cls(column.name, categories(column), ids)

    def levels(self, ids: pa.Array | None, labelled: Mask) -> NDArray[np.int32]:
        """Each record's level, or -1. The records are the `labelled` rows of their file, and have `ids` or none."""
        if self.ids is not None:
            found = self.values.indices.take(pc.index_in(ids, self.ids))
        elif len(self.values) == len(labelled):
            found = self.values.indices.filter(labelled)
        else:
            raise UnreadableFileError(
                f"The records have {len(labelled):,} rows and the attributes {len(self.values):,}, so they cannot be "
                "joined by row. Give both files an id column, and name it with --id."
            )
        if found.null_count == len(found):
            raise UnreadableFileError(
                f"No record has a value of `{self.name}`. Check that both files have the same ids."
            )
        return np.asarray(found.fill_null(-1), np.int32)
