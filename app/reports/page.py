"""What a report says, apart from how it is shown. A page and a terminal both show these."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

Document = Mapping[str, Any]
Columns = Mapping[str, Callable[[Document], str]]
"""By its heading, what gives a column's cell for an item."""
Tone = Literal["plain", "good", "care", "bad"]
Style = Literal["line", "dashed", "guide", "points", "mark"]


@dataclass(frozen=True)
class Finding:
    """For the first screen, in words that need no training."""

    question: str
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class ReportTable:
    """A `folded` one is closed at first on a page, and left out in a terminal."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    folded: bool = False

    @classmethod
    def of(cls, title: str, items: Iterable[Document], columns: Columns, text_columns: int = 1) -> Self:
        return cls(title, list(columns), [[cell(item) for cell in columns.values()] for item in items], text_columns)


@dataclass(frozen=True)
class Series:
    """Points with an undefined coordinate are not drawn."""

    name: str
    x: Sequence[float | None]
    y: Sequence[float | None]
    style: Style = "line"
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Curves:
    caption: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    wide: bool = False
    least_x: float | None = None


@dataclass(frozen=True)
class Intervals:
    """For each name in `series`, a row of estimates (`value`, `low`, `high`), one for each label."""

    caption: str
    x_label: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[Document]]
    wide: bool = False


Part = str | ReportTable | Curves | Intervals


@dataclass(frozen=True)
class ReportSection:
    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    answers: Sequence[Finding]
    sections: Sequence[ReportSection]
