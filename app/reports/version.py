"""The report of one version. It needs no attribute, and so says nothing about real groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from app.reports.html import render
from app.reports.kinds import KINDS, sides_of
from app.reports.page import Columns, Curves, Document, Part, Report, ReportSection, ReportTable, Series
from app.reports.verdict import answers
from app.reports.wording import NO_RANKING_CHANGE, cell, number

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
EXERCISE_COLUMNS: Columns = {
    "Exercise": cell("exercise_id", ""),
    "Concepts": lambda one: ", ".join(one["concepts"]),
    "Flags": lambda one: ", ".join(flag for flag in ("suspect", "thin") if one[flag]),
    "Responses": cell("response_count", ","),
    "Share right": cell("share_right", ".2f"),
    "Slope": cell("slope", ".2f"),
    "Difficulty": cell("difficulty", ".2f"),
    "Infit": cell("infit", ".2f"),
}
MOST_EXERCISES = 500
NO_REAL_GROUP = (
    "No figure here is about gender, ethnicity or any other real group. Gaps between pseudo-groups are no evidence "
    "of bias, and closing them is no proof of fairness. Whoever holds true attributes can check with fairdiag audit."
)
SAME_DATA = (
    "The held-out rows come from the same data as the rest, and helped to choose the settings. New data may do worse."
)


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
    figures, kind = version["figures"], KINDS[version["kind"]]
    parts: dict[str, list[Part]] = {
        "Accuracy and fairness": _trade_off(version),
        "Calibration": _calibration(figures, kind.decile_of),
        "Pseudo-groups": kind.groups_section(figures, pseudo_groups),
        "Exercises": _exercises(exercises or []),
        "Features": _features(version),
        "Data and lineage": _lineage(version),
        "What the figures do not show": [NO_REAL_GROUP, kind.limit, NO_RANKING_CHANGE, SAME_DATA],
    }
    title, made = f"{version['model']}, version {version['version']}", str(version["created_at"])[:10]
    subtitle = f"{'Fair' if version['fair'] else 'Base'} version, for {version['kind']}, made {made}"
    sections = [ReportSection(name, own) for name, own in parts.items() if own]
    return Report(title, subtitle, answers(version, kind, pseudo_groups), sections)


def _trade_off(version: Document) -> list[Part]:
    figures, settings, parts = version["figures"], version["settings"], list[Part]()
    if not (sides := sides_of(figures)):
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
        aucs, l_fairs = ([point[key] for point in points] for key in ("auc", "l_fair"))
        series = [
            Series("alphas tried", aucs, l_fairs, "line", notes),
            Series("this version", [chosen["auc"]], [chosen["l_fair"]], "mark"),
        ]
        if budget := settings.get("max_relative_auc_loss"):
            least = (1 - budget) * points[0]["auc"]
            series.append(Series(f"budget: {budget:.1%} of AUC", [least, least], [0, points[0]["l_fair"]], "guide"))
        parts.append(Curves("Lower and further right is better. Labels give alpha.", "AUC", FIGURES["l_fair"], series))
    if settings.get("alpha_judged_on", "held_out") != "held_out":
        parts.append("Too few rows were held out to choose alpha on, so the curve also rests on training rows.")
    rows = [[title, *(number(side[key], ".4f") for side in sides.values())] for key, title in FIGURES.items()]
    return [*parts, ReportTable(f"On {figures['held_out']['count']:,} held-out rows", ["Figure", *sides], rows)]


def _calibration(figures: Document, order: str) -> list[Part]:
    if not (sides := sides_of(figures)):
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
    caption = "Mean predicted chance, against the share that succeeded."
    return [said, Curves(caption, f"Decile of {order}", "Chance of success", series)]


def _exercises(exercises: Sequence[Document]) -> list[Part]:
    if not exercises:
        return []
    suspect, thin = ([one for one in exercises if one[flag]] for flag in ("suspect", "thin"))
    return [
        f"Of {len(exercises):,} exercises, {len(suspect):,} are suspect: abler learners do no better on them, which "
        f"often means a wrong answer key. {len(thin):,} are thin: they have too few responses to say much.",
        _exercise_table("Suspect exercises", suspect, folded=len(suspect) > 20),
        _exercise_table("All exercises", exercises, folded=True),
    ]


def _exercise_table(title: str, exercises: Sequence[Document], *, folded: bool) -> ReportTable:
    title += f": the first {MOST_EXERCISES}" if len(exercises) > MOST_EXERCISES else ""
    return replace(ReportTable.of(title, exercises[:MOST_EXERCISES], EXERCISE_COLUMNS, 3), folded=folded)


def _features(version: Document) -> list[Part]:
    if not isinstance(features := version["settings"].get("features"), Mapping):
        return []
    return [ReportTable("The columns that it reads", ["Feature", "Type"], _facts(features), 2, len(features) > 20)]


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
