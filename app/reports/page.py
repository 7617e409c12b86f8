"""What a report says, apart from how it is shown. A page and a terminal both show these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Document = Mapping[str, Any]
Tone = Literal["plain", "good", "care", "bad"]
Style = Literal["line", "dashed", "guide", "points", "mark"]

UNDEFINED = "n/a"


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
class Section:
    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    answers: Sequence[Finding]
    sections: Sequence[Section]


def number(value: float | None, form: str = ".3f") -> str:
    return UNDEFINED if value is None else format(value, form)


def interval(estimate: Document, form: str = ".3f") -> str:
    if estimate["value"] is None:
        return "cannot be judged"
    return f"{estimate['value']:{form}} ({estimate['low']:{form}} to {estimate['high']:{form}})"


def join_account(join: Document) -> list[str]:
    """Who is in both files, and who is not."""
    said = [f"{join['joined']:,} people are in both files, joined by {join['by']}."]
    for key, lacking in (("attributes", "are not in the file of attributes"), ("predictions", "have attributes only")):
        if count := join[f"without_{key}"]:
            said.append(f"{count:,} {lacking}, such as {', '.join(join[f'examples_without_{key}'])}.")
    skipped = [f"Column {name} {fault}, and is left out." for name, fault in join["skipped_columns"].items()]
    return [" ".join(said), *skipped]


NO_RANKING_CHANGE = (
    "Fair training narrows gaps in error rates at a threshold. It does not close any gap in what people know or "
    "achieve, and a narrow gap does not make a use of the model fair."
)
