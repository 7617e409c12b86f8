"""The report of `fairdiag compare`."""

from collections.abc import Sequence

from app.reports.coverage import coverage_section, join_account, left_out, qualified
from app.reports.page import (
    Columns,
    Curves,
    Document,
    Finding,
    Part,
    Report,
    ReportSection,
    ReportTable,
    Series,
    Style,
    Tone,
)
from app.reports.wording import MEANINGS, METRICS, NO_RANKING_CHANGE, UNDEFINED, cell, number

GAP = "Gap between real groups (mean of EO and NEO)"
NEGLIGIBLE = 0.001
REACH = {"at_budget": "at the budget", "within_budget": "within it", "over_budget": "over it"}
LIMITS = [
    NO_RANKING_CHANGE,
    "A gap is a distance, so noise alone keeps it above 0, most of all where groups are small or many. The splits "
    "share their people, so their standard error understates how far another cohort could differ.",
    "To pick a method from this page is to pick by these attributes. Audit the choice on other people.",
]


def compare_page(found: Document) -> Report:
    """From the document that `--json` prints."""
    methods = [method for method in found["methods"] if not method["error"]]
    base, source = methods[0], found["source"]
    failed = [
        f"{_name(one)} could not run: {one['error']}" for one in (*found["methods"], *found["sweeps"]) if one["error"]
    ]
    sections = [
        ReportSection("Accuracy against gap", [*_trade_off(methods, found), *failed]),
        coverage_section(found["attributes"], found["people"], found["least_group"], " in a split's test rows"),
        ReportSection("By attribute", [MEANINGS, *(_by_attribute(name, methods) for name in base["attributes"])]),
        ReportSection("The challenging test", _challenging(methods)),
        ReportSection("Pseudo-groups and real groups", _agreement(found["pseudo_groups"])),
        *([ReportSection("Sweeps", _sweeps(found["sweeps"]))] if found["sweeps"] else []),
        ReportSection("Data", join_account(found["join"])),
        ReportSection("What this does not show", LIMITS),
    ]
    subtitle = (
        f"{source['rows']:,} {source['kind']}, backbone {', '.join(dict.fromkeys(found['backbones']))}, means over "
        f"random 80/20 splits ({len(found['seeds'])}), judged on true attributes: {', '.join(base['attributes'])}"
    )
    first, *rest = _answers(methods, found["reference"])
    answers = [qualified(first, left_out(found["attributes"], found["join"]["skipped_columns"])), *rest]
    return Report(f"Methods compared on {source['file']}", subtitle, answers, sections)


def _name(method: Document, key: str = "name") -> str:
    return str(method[key]) + (f" on {method['attribute']}" if method["attribute"] else "")


def _answers(methods: Sequence[Document], reference: str) -> list[Finding]:
    base = methods[0]
    text = f"Under the base model, error rates differ between real groups by {100 * base['gap']:.1f} points on average."
    answers = [Finding("How wide are the gaps?", f"{text} Its AUC is {base['auc']:.3f}.")]
    if ours := next((one for one in methods if one["name"] in ("default", reference)), None):
        text = (
            f"With no attribute, it takes that gap to {100 * ours['gap']:.1f} points and AUC to {ours['auc']:.3f}, and "
            f"reorders {number(ours['reordered'], '.1%')} of pairs of people."
        )
        tone: Tone = "good" if ours["gap"] < 0.9 * base["gap"] else "care"
        answers.append(Finding("What does the default do?", text, tone))
    rivals = [one for one in methods[1:] if not one["attribute"] and one["name"] not in ("default", reference)]
    if rivals and "reference_gap" in base:
        ahead = [
            f"{one['name']} ({100 * one['gap']:.1f} points against {100 * one['reference_gap']:.1f})"
            for one in rivals
            if all(seed["gap"] < seed["reference_gap"] - NEGLIGIBLE for seed in one["by_seed"])
        ]
        text = (
            f"At the same AUC, these do in every split: {', '.join(ahead)}."
            if ahead
            else "At the same AUC, none that needs no attribute leaves a narrower gap in every split."
        )
        answers.append(Finding("Does another method do better?", text, "care" if ahead else "good"))
    return answers


def _series(method: Document, name: str, *, notes: bool = False) -> Series:
    curve = method["curve"]
    labels = [f"{point['value']:g}" for point in curve] if notes else []
    style: Style = "points" if not method["setting"] else "dashed" if method["attribute"] else "line"
    return Series(name, [point["auc"] for point in curve], [point["gap"] for point in curve], style, labels)


def _trade_off(methods: Sequence[Document], found: Document) -> list[Part]:
    base, budget = methods[0], found["max_relative_auc_loss"]
    least = (1 - budget) * base["auc"]
    series = [_series(one, _name(one)) for one in methods if one["name"] != "default"]
    if own := next((one for one in methods if one["name"] == "default"), None):
        series.append(Series("the default's own choice", [own["auc"]], [own["gap"]], "mark"))
    series.append(Series("the budget", [least, least], [0, base["gap"]], "guide"))
    columns: Columns = {
        "Method": _name,
        "Setting": lambda one: f"{one['setting']} {one['value']:.3g}" if one["setting"] else "",
        "Stops": lambda one: " / ".join(dict.fromkeys(REACH[seed["reach"]] for seed in one["by_seed"])),
        "AUC": cell("auc", ".4f"),
        "Accuracy": cell("accuracy"),
        "Gap": cell("gap", ".4f"),
        "Its standard error": cell("gap_standard_error", ".4f"),
        "Cut": lambda one: f"{1 - one['gap'] / base['gap']:.0%}" if base["gap"] else UNDEFINED,
        f"Gap of {found['reference']} at this AUC": cell("reference_gap", ".4f"),
        "Pairs reordered": cell("reordered", ".1%"),
    }
    caption = "Lower and further right is better. Dashed methods train on a true attribute."
    titles = {one["name"]: one["title"] for one in methods}
    return [
        f"Each method's setting is turned up until it has lost {budget:.1%} of the base model's AUC, or has no "
        "stronger setting. All predict success as often as the base model does. A method that is on an attribute "
        "trains on it.",
        Curves(caption, "AUC", GAP, series, wide=True, least_x=least - budget * base["auc"] / 2),
        ReportTable.of("At equal AUC", methods, columns, 3),
        ReportTable("The methods", ["Name", "Is"], list(titles.items()), 2, folded=True),
    ]


def _by_attribute(attribute: str, methods: Sequence[Document]) -> ReportTable:
    rows = [
        [_name(one), *(number(one["attributes"][attribute][metric], ".4f") for metric in METRICS)] for one in methods
    ]
    return ReportTable(attribute, ["Method", *METRICS.values()], rows, folded=len(methods[0]["attributes"]) > 3)


def _challenging(methods: Sequence[Document]) -> list[Part]:
    keys = "auc", "accuracy", "gap", "f_cd"
    rows = [[_name(one), *(number(one[f"challenging_{key}"], ".4f") for key in keys)] for one in methods]
    return [
        "For each attribute, the test rows are sampled so that all groups succeed equally often, which training did "
        "not see. A model that leans on what sets the groups apart loses more here.",
        ReportTable("Means over the attributes", ["Method", "AUC", "Accuracy", "Gap", "Size of F_CD"], rows),
    ]


def _agreement(found: Sequence[Document]) -> list[Part]:
    columns = {
        "Pseudo-groups": cell("pseudo_groups", ""),
        "Attribute": cell("attribute", ""),
        "Matches": cell("accuracy", ".1%"),
        "If unrelated": cell("chance", ".1%"),
        "Association (0 to 1)": cell("association", ".2f"),
    }
    return [
        "How often a person's pseudo-group matches their real group, under the best naming of the groups. The mixture "
        "holds those who are in the leading group of every attribute, and those who are in the trailing one.",
        ReportTable.of("Agreement", found, columns, 2),
    ]


def _sweeps(sweeps: Sequence[Document]) -> list[Part]:
    plots, tables = list[Part](), list[Part]()
    figures = {"AUC": cell("auc", ".4f"), "Gap": cell("gap", ".4f"), "Pairs reordered": cell("reordered", ".1%")}
    for setting in dict.fromkeys(sweep["setting"] for sweep in sweeps):
        own = {_name(one, "title"): one for one in sweeps if one["setting"] == setting and one["curve"]}
        series = [_series(one, name, notes=True) for name, one in own.items()]
        plots.append(Curves(f"Each point is labelled with its {setting}.", "AUC", "Gap between real groups", series))
        points = [point | {"name": name} for name, one in own.items() for point in one["curve"]]
        columns = {"Method": cell("name", ""), setting: cell("value", "g"), **figures}
        tables.append(ReportTable.of(f"By {setting}", points, columns))
    return plots + tables
