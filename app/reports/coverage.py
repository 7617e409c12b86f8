"""Who was not judged, in words, for `fairdiag audit` and `fairdiag compare`.

`attributes` gives each attribute's `without_value` and `not_judged`.
"""

from collections.abc import Sequence

from app.core.evaluation.audit.rates import LEAST_WITH_LABEL
from app.reports.page import Document, Finding, Part, ReportSection, ReportTable

REASONS = {
    "no_predictions": "no predictions",
    "too_small": "too small",
    "too_few_positives": "too few successes for EO",
    "too_few_negatives": "too few failures for NEO",
}
MOST_NAMED = 3


def left_out(attributes: Document, skipped_columns: Document) -> str:
    """For the first screen. It is empty if everyone was judged."""
    groups = sorted(_groups(attributes), key=lambda pair: -pair[1]["people"])
    lacking = sorted(((entry["without_value"], name) for name, entry in attributes.items()), reverse=True)
    said = [
        _some([f"{_people(count)} with no value of {name}" for count, name in lacking if count]),
        _some([f"{name} = {one['group']} ({_people(one['people'])}, {_why(one)})" for name, one in groups]),
        _some([f"column {name}, which {fault}" for name, fault in skipped_columns.items()]),
    ]
    return f"Not judged: {'; '.join(filter(None, said))}." if any(said) else ""


def qualified(answer: Finding, unjudged: str) -> Finding:
    """Good news is only half of it while someone was not judged."""
    if not unjudged:
        return answer
    return Finding(answer.question, f"{answer.text} {unjudged}", "care" if answer.tone == "good" else answer.tone)


def coverage_section(attributes: Document, people: int, least_group: int, among: str = "") -> ReportSection:
    lacking = [
        [name, f"{entry['without_value']:,}", f"{entry['without_value'] / people:.1%}"]
        for name, entry in attributes.items()
        if entry["without_value"]
    ]
    groups = [[name, one["group"], _why(one), f"{one['people']:,}"] for name, one in _groups(attributes)]
    parts: list[Part] = [
        f"A group needs {least_group} people{among}, and {LEAST_WITH_LABEL} with a success to be part of EO, or with a "
        "failure for NEO. Those who are not in the file of attributes count as having no value."
        if lacking or groups
        else "Nobody, for the attributes that are shown: everyone has a value, and every group was judged.",
        ReportTable("People with no value", ["Attribute", "People", "Of all"], lacking),
        ReportTable("Groups that were not judged", ["Attribute", "Group", "Why", "People"], groups, 3),
    ]
    return ReportSection("Who was not judged", parts)


def join_account(join: Document) -> list[str]:
    """Who is in both files, and who is not."""
    said = [f"{join['joined']:,} people are in both files, joined by {join['by']}."]
    for key, lacking in (("attributes", "are not in the file of attributes"), ("predictions", "have attributes only")):
        if count := join[f"without_{key}"]:
            said.append(f"{count:,} {lacking}, such as {', '.join(join[f'examples_without_{key}'])}.")
    skipped = [f"Column {name} {fault}, and is left out." for name, fault in join["skipped_columns"].items()]
    return [" ".join(said), *skipped]


def _groups(attributes: Document) -> list[tuple[str, Document]]:
    return [(name, one) for name, entry in attributes.items() for one in entry["not_judged"]]


def _why(group: Document) -> str:
    splits = f" in {group['splits']} of the splits" if "splits" in group else ""
    return REASONS[group["reason"]] + splits


def _people(count: int) -> str:
    return f"{count:,} {'person' if count == 1 else 'people'}"


def _some(items: Sequence[str]) -> str:
    more = [f"{len(items) - MOST_NAMED:,} more such, listed below"] if len(items) > MOST_NAMED else []
    return "; ".join([*items[:MOST_NAMED], *more])
