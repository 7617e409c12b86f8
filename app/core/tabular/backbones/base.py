"""What a backbone is."""

from typing import ClassVar

from torch import Generator, nn

WIDTH = 8
"""The length of a token's vector."""
HIDDEN = 32
"""The number of features that a backbone ends in."""


class RecordBackbone(nn.Module):
    """Maps the columns' vectors (records, columns, WIDTH) to features (records, HIDDEN)."""

    name: ClassVar[str]

    def __init__(self, columns: int, generator: Generator) -> None:
        super().__init__()
