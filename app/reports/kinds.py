"""What a version's report says differently for response logs and for records."""

from collections.abc import Callable
from dataclasses import dataclass

from app.reports.page import Document, Intervals, Part, ReportTable
from app.reports.wording import number


@dataclass(frozen=True)
class KindWording:
    """Both functions take the summary of the pseudo-groups, where there is one."""

    people: str
    decile_of: str
    groups_are: Callable[[Document | None], str]
    groups_section: Callable[[Document, Document | None], list[Part]]
    """It takes the version's figures first."""
    limit: str


def sides_of(figures: Document) -> dict[str, Document]:
    """The held-out figures that a page sets side by side, by their headings."""
    if "base_held_out" not in figures:
        return {"This version": figures["held_out"]} if figures.get("held_out") else {}
    return {"Base version": figures["base_held_out"], "Fair fields": figures["held_out"]}


def _learner_groups_are(groups: Document | None) -> str:
    by_ability = groups and groups["ability_correlation"] >= 0.5
    return "mostly weaker and stronger learners" if by_ability else "inferred from answers"


def _learner_groups(figures: Document, groups: Document | None) -> list[Part]:
    parts = list[Part]()
    if groups:
        parts.append(
            f"These are the {len(groups['sizes'])} groups of learners that the base version treats most differently. "
            f"Their correlation with ability is {groups['ability_correlation']:.2f}. They are not demographic groups."
        )
        rows = [
            [f"Group {at}", f"{size:,}", f"{ability:+.2f}"]
            for at, (size, ability) in enumerate(zip(groups["sizes"], groups["mean_ability"], strict=True))
        ]
        parts.append(ReportTable("Groups", ["Group", "Learners", "Mean ability (standard deviations)"], rows))
    if sides := sides_of(figures):
        header = ["Group", *(f"{name}: {label} answers" for label in ("wrong", "right") for name in sides)]
        means = list(zip(*(side["group_means"] for side in sides.values()), strict=True))
        names = [f"Group {at}" for at in range(len(means))] if len(sides) > 1 else ["Weaker half", "Stronger half"]
        rows = [[names[at], *(number(side[label]) for label in (0, 1) for side in row)] for at, row in enumerate(means)]
        title = "Mean predicted chance on held-out answers. L_fair is its variance between groups"
        parts.append(ReportTable(title, header, rows))
    return parts


def _record_groups(figures: Document, groups: Document | None) -> list[Part]:
    parts = list[Part]()
    if groups:
        parts.append(
            f"{len(groups['sizes'])} overlapping groups were made from the features. They are not demographic groups."
        )
    if not (drivers := figures.get("drivers")):
        return parts
    widest = list({row["name"]: row for row in (*drivers["widest_before"], *drivers["widest_after"])}.values())
    fair = "base_held_out" in figures
    sides = {"Base version": "before", "This version": "after"} if fair else {"This version": "before"}
    rates = {"true_positive_rate_gap": "true positive rate", "false_positive_rate_gap": "false positive rate"}
    for key, rate in rates.items() if widest else ():
        series = {name: [{"value": row[side][key]} for row in widest] for name, side in sides.items()}
        caption = f"Each group's {rate} less that of everyone else."
        parts.append(Intervals(caption, f"Gap in {rate}", [row["name"] for row in widest], series))
    header = ["Group", "Held-out records", *(f"{name}: gap in {rate}" for rate in rates.values() for name in sides)]
    gaps = [(side, key) for key in rates for side in sides.values()]
    rows = [
        [row["name"], f"{row['held_out_size']:,}", *(number(row[side][key], "+.3f") for side, key in gaps)]
        for row in widest
    ]
    ties = [
        [head["name"], ", ".join(f"{tie['column']} ({tie['attention']:.0%})" for tie in head["ties"]) or "none"]
        for head in drivers["proxies"]
    ]
    return [
        *parts,
        ReportTable("The widest gaps", header, rows),
        ReportTable("Likely proxies", ["Group", "Features that attention ties to it"], ties, 2),
    ]


KINDS = {
    "responses": KindWording(
        people="learners",
        decile_of="ability",
        groups_are=_learner_groups_are,
        groups_section=_learner_groups,
        limit="Weaker and stronger learners get different predictions from any model that works, so L_fair is just as "
        "large where no real group is at a disadvantage. Under the default method, learners keep their order and "
        "their ability.",
    ),
    "records": KindWording(
        people="records",
        decile_of="the base version's chance",
        groups_are=lambda _: "made from the records' own columns",
        groups_section=_record_groups,
        limit="Fair training helps a real group only as far as the features carry it. It can also reorder people.",
    ),
}
