"""The report of one version. It needs no attribute, and so says nothing about real groups."""

from collections.abc import Mapping, Sequence

from app.reports.html import render
from app.reports.page import (
    NO_RANKING_CHANGE,
    Curves,
    Document,
    Intervals,
    Part,
    Report,
    ReportTable,
    Section,
    Series,
    number,
)
from app.reports.verdict import answers

FIGURES = {
    "auc": "AUC",
    "accuracy": "Share of right decisions",
    "log_loss": "Log loss",
    "calibration_error": "Calibration error",
    "positive_rate": "Share predicted positive",
    "l_fair": "L_fair, between pseudo-groups",
}
RULES = {
    "given": "It was asked for.",
    "budget": "It is the strongest that keeps the AUC within the budget.",
    "no_further_gain": "A stronger one gained too little.",
    "largest": "It is the strongest that is tried, and is within the budget.",
    "too_few_held_out": "Too little was held out to verify a budget, so it is a cautious fixed value.",
    "nothing_to_gain": "The base version's L_fair is already near 0.",
}
MOST_EXERCISES = 500


def version_report(
    version: Document, pseudo_groups: Document | None = None, exercises: Sequence[Document] | None = None
) -> str:
    """The page, from the version, its pseudo-group summary and its exercises, each as the API gives it in JSON."""
    try:
        return render(version_page(version, pseudo_groups, exercises))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        if version["lineage"].get("job") is not None:
            raise
        # An imported bundle's figures are whatever its maker wrote.
        return render(version_page({**version, "figures": {}}, None, exercises))


def version_page(version: Document, pseudo_groups: Document | None, exercises: Sequence[Document] | None) -> Report:
    figures, responses = version["figures"], version["kind"] == "responses"
    sections = {
        "Accuracy and fairness": _trade_off(version),
        "Calibration": _calibration(figures, "ability" if responses else "the base version's chance"),
        "Pseudo-groups": (_learner_groups if responses else _record_groups)(figures, pseudo_groups),
        "Exercises": _exercises(exercises or []),
        "Features": _features(version),
        "Data and lineage": _lineage(version),
        "What the figures do not show": _limits(responses),
    }
    subtitle = (
        f"{'Fair' if version['fair'] else 'Base'} version, for {version['kind']}, made "
        f"{str(version['created_at'])[:10]}"
    )
    title = f"{version['model']}, version {version['version']}"
    return Report(
        title,
        subtitle,
        answers(version, pseudo_groups),
        [Section(name, parts) for name, parts in sections.items() if parts],
    )


def _sides(figures: Document) -> dict[str, Document]:
    if "base_held_out" not in figures:
        return {"This version": figures["held_out"]} if figures.get("held_out") else {}
    return {"Base version": figures["base_held_out"], "Fair fields": figures["held_out"]}


def _trade_off(version: Document) -> list[Part]:
    figures, settings, parts = version["figures"], version["settings"], list[Part]()
    if not (sides := _sides(figures)):
        return []
    if "alpha" in settings:
        parts.append(
            f"The weight of fairness, alpha, is {settings['alpha']:.3g}. {RULES.get(settings['alpha_rule'], '')}"
        )
    if (base := figures.get("base_held_out")) and base["auc"] is not None:
        trials, own = sorted(figures.get("alpha_trials", []), key=lambda trial: trial["alpha"]), figures["held_out"]
        # The trials may have been judged on other rows than the version, so the mark goes on their own curve.
        chosen = next((trial for trial in trials if trial["alpha"] == settings.get("alpha")), own)
        points = trials if len(trials) > 1 else [base | {"alpha": 0}, own | {"alpha": settings["alpha"]}]
        notes = [f"{point['alpha']:g}" if point["alpha"] * 2 % 1 == 0 else "" for point in points]
        series = [
            Series(
                "alphas tried", [point["auc"] for point in points], [point["l_fair"] for point in points], "line", notes
            ),
            Series("this version", [chosen["auc"]], [chosen["l_fair"]], "mark"),
        ]
        if budget := settings.get("max_relative_auc_loss"):
            least = (1 - budget) * points[0]["auc"]
            series.append(Series(f"budget: {budget:.1%} of AUC", [least, least], [0, points[0]["l_fair"]], "guide"))
        parts.append(
            Curves(
                "Lower and further right is better. Labels give alpha.", "AUC", "L_fair, between pseudo-groups", series
            )
        )
    if settings.get("alpha_judged_on", "held_out") != "held_out":
        parts.append("Too few rows were held out to choose alpha on, so the curve also rests on training rows.")
    rows = [[title, *(number(side[key], ".4f") for side in sides.values())] for key, title in FIGURES.items()]
    return [*parts, ReportTable(f"On {figures['held_out']['count']:,} held-out rows", ["Figure", *sides], rows)]


def _calibration(figures: Document, order: str) -> list[Part]:
    if not (sides := _sides(figures)):
        return []
    bands = figures["held_out"]["by_ability_decile"]
    deciles = range(1, len(bands) + 1)
    series = [
        Series(name, deciles, [band["predicted"] for band in side["by_ability_decile"]]) for name, side in sides.items()
    ]
    series.append(Series("What happened", deciles, [band["observed"] for band in bands], "dashed"))
    errors = [100 * (band["predicted"] - band["observed"]) for band in (bands[0], bands[-1])]
    fair = "base_held_out" in figures
    said = (
        f"{'The fair fields, such as fair_probability, are' if fair else 'Predictions are'} off by "
        f"{errors[0]:+.1f} points for the lowest tenth by {order}, and by {errors[1]:+.1f} for the highest."
    )
    if fair:
        said += " So a cut-off, such as help for everyone under 0.4, needs the plain fields: the base version's."
    return [
        said,
        Curves(
            "Mean predicted chance, against the share that succeeded.",
            f"Decile of {order}",
            "Chance of success",
            series,
        ),
    ]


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
    if sides := _sides(figures):
        fair = "base_held_out" in figures
        header = ["Group", *(f"{name}: {label} answers" for label in ("wrong", "right") for name in sides)]
        means = zip(*(side["group_means"] for side in sides.values()), strict=True)
        rows = [
            [
                f"Group {at}" if fair else ("Weaker half", "Stronger half")[at],
                *(number(side[label]) for label in (0, 1) for side in row),
            ]
            for at, row in enumerate(means)
        ]
        parts.append(
            ReportTable(
                "Mean predicted chance on held-out answers. L_fair is its variance between groups", header, rows
            )
        )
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
    sides = (
        {"Base version": "before", "This version": "after"}
        if "base_held_out" in figures
        else {"This version": "before"}
    )
    rates = {"true_positive_rate_gap": "true positive rate", "false_positive_rate_gap": "false positive rate"}
    for key, rate in rates.items() if widest else ():
        series = {name: [{"value": row[side][key]} for row in widest] for name, side in sides.items()}
        caption = f"Each group's {rate} less that of everyone else."
        parts.append(Intervals(caption, f"Gap in {rate}", [row["name"] for row in widest], series))
    header = ["Group", "Held-out records", *(f"{name}: gap in {rate}" for rate in rates.values() for name in sides)]
    rows = [
        [
            row["name"],
            f"{row['held_out_size']:,}",
            *(number(row[side][key], "+.3f") for key in rates for side in sides.values()),
        ]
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


def _exercises(exercises: Sequence[Document]) -> list[Part]:
    if not exercises:
        return []
    suspect, thin = ([one for one in exercises if one[flag]] for flag in ("suspect", "thin"))
    header = ["Exercise", "Concepts", "Flags", "Responses", "Share right", "Slope", "Difficulty", "Infit"]

    def table(title: str, rows: Sequence[Document], *, folded: bool) -> ReportTable:
        cells = [
            [
                one["exercise_id"],
                ", ".join(one["concepts"]),
                ", ".join(flag for flag in ("suspect", "thin") if one[flag]),
                f"{one['response_count']:,}",
                *(number(one[key], ".2f") for key in ("share_right", "slope", "difficulty", "infit")),
            ]
            for one in rows[:MOST_EXERCISES]
        ]
        return ReportTable(
            title + (f": the first {MOST_EXERCISES}" if len(rows) > len(cells) else ""), header, cells, 3, folded
        )

    return [
        f"Of {len(exercises):,} exercises, {len(suspect):,} are suspect: abler learners do no better on them, which "
        f"often means a wrong answer key. {len(thin):,} are thin: they have too few responses to say much.",
        table("Suspect exercises", suspect, folded=len(suspect) > 20),
        table("All exercises", exercises, folded=True),
    ]


def _features(version: Document) -> list[Part]:
    features = version["settings"].get("features")
    return (
        [ReportTable("The columns that it reads", ["Feature", "Type"], _facts(features), 2, len(features) > 20)]
        if isinstance(features, Mapping)
        else []
    )


def _lineage(version: Document) -> list[Part]:
    imported = ["It was imported, so its figures are its maker's."] if version["lineage"].get("job") is None else []
    settings = {name: value for name, value in version["settings"].items() if name != "features"}
    tables = {"Data": version["figures"].get("data", {}), "Lineage": version["lineage"], "Settings": settings}
    return [*imported, *(ReportTable(title, ["Name", "Value"], _facts(facts), 2) for title, facts in tables.items())]


def _facts(facts: Document) -> list[list[str]]:
    def shown(value: object) -> str:
        if isinstance(value, Mapping):
            return ", ".join(f"{name}: {shown(inner)}" for name, inner in value.items())
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    return [[name, shown(value)] for name, value in facts.items() if value is not None]


def _limits(responses: bool) -> list[Part]:
    own = (
        "Weaker and stronger learners get different predictions from any model that works, so L_fair is just as large "
        "where no real group is at a disadvantage. Under the default method, learners keep their order "
        "and their ability."
        if responses
        else "Fair training helps a real group only as far as the features carry it. It can also reorder people."
    )
    return [
        "No figure here is about gender, ethnicity or any other real group. Gaps between pseudo-groups are no evidence "
        "of bias, and closing them is no proof of fairness. Whoever holds true attributes can check with "
        "fairdiag audit.",
        own,
        NO_RANKING_CHANGE,
        "The held-out rows come from the same data as the rest, and helped to choose the settings. "
        "New data may do worse.",
    ]
