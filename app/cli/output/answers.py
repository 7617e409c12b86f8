"""The service's answers, for people or as JSON."""

import json
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from app.cli.output.progress import note
from app.problems import printable

Answer = Mapping[str, Any]


def show(answer: Any, for_people: Callable[[Any], None], as_json: bool) -> None:
    if as_json:
        print(json.dumps(answer, indent=2))
    else:
        for_people(answer)


def receipt(answer: Answer) -> None:
    fields({name: value for name, value in answer.items() if value or name == "rows"})
    if answer.get("version") != answer.get("live_version"):
        note(f"To make it live: fairdiag models {shlex.quote(answer['model'])} --release {answer['version']}")


def diagnosis(answer: Answer) -> None:
    fields({name: value for name, value in answer.items() if name != "concepts"})
    if answer["concepts"]:
        print()
        table(
            answer["concepts"],
            ("concept_id", "mastery", "mastery_standard_error", "fair_mastery", "response_count", "weak"),
        )


def diagnoses(learners: Sequence[str], answer: Answer) -> None:
    names = ("proficiency", "fair_proficiency", "ability", "ability_standard_error", "response_count")
    unknown = {"response_count": "unknown learner"}
    table(
        ({"learner": name, **unknown, **one} for name, one in zip(learners, answer["diagnoses"], strict=True)),
        ("learner", *names),
    )


def jobs(found: Sequence[Answer]) -> None:
    rows = ({**job["request"], **job, "created": job["created_at"][:19] + "Z"} for job in found)
    table(rows, ("id", "kind", "model", "status", "progress", "created"))


def models(found: Sequence[Answer]) -> None:
    table(found, ("name", "kind", "live_version", "aliases"))


def versions(found: Sequence[Answer]) -> None:
    rows = (
        {**one["settings"], **one["lineage"], **one, "held_out_AUC": one["figures"].get("held_out", {}).get("auc")}
        for one in found
    )
    table(rows, ("version", "aliases", "fair", "backbone", "alpha", "held_out_AUC", "dataset"))


def table(rows: Iterable[Answer], names: Sequence[str]) -> None:
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in names:
        shown.add_column(name.replace("_", " "), overflow="fold")
    for row in rows:
        shown.add_row(*(_cell(row.get(name)) for name in names))
    _print(shown)


def fields(answer: Answer) -> None:
    """One line for each field that has something to say."""
    shown = Table.grid(padding=(0, 2))
    for name, value in answer.items():
        if value not in (None, [], {}):
            shown.add_row(name.replace("_", " "), _cell(value))
    _print(shown)


def _print(shown: Table) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # a pipe has no edge to fold at
    console.print(shown)


def _cell(value: object) -> Text:
    return Text(printable(_text(value)))


def _text(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.3f}"
        case dict():
            return ", ".join(f"{name}: {_text(inner)}" for name, inner in value.items() if inner != [])
        case list():
            return ", ".join(map(_text, value))
    return str(value)
