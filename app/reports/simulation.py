"""The report of `fairdiag simulate`."""

from app.reports.page import Curves, Document, Finding, Part, Report, ReportSection, ReportTable, Series, Tone
from app.reports.wording import number

REASONS = {
    "standard_error": "It reached the target standard error",
    "decision": "It was sure of a pass or a fail",
    "max_exercises": "It reached its greatest length",
    "bank_exhausted": "No exercise was left to ask",
}
CAP_TOLERANCE = 0.02
MOST_POINTS = 150
MOST_LISTED = 200


def simulation_page(found: Document) -> Report:
    """From the document that `--json` prints."""
    source = found["source"]
    who = f"replayed from {source['replay']}" if source["replay"] else "simulated"
    answers = [_how_long(found), _how_accurate(found), _how_exposed(found)]
    subtitle = f"{source['bundle']} ({source['backbone']}), with {source['candidates']:,} candidates {who}"
    sections = [
        ReportSection("Length", _length(found)),
        ReportSection("Error", _error(found)),
        ReportSection("Exposure", _exposure(found)),
        ReportSection("Settings", [_settings(found)]),
    ]
    return Report("An adaptive test, tried out", subtitle, answers, sections)


def _how_long(found: Document) -> Finding:
    least, most, count = min(found["lengths"]), max(found["lengths"]), found["overall"]["candidates"]
    text = f"{found['overall']['mean_length']:.1f} exercises on average, from {least} to {most}."
    if least == most:
        text = f"{most} exercises for everyone."
    tone: Tone = "plain"
    if empty := found["stop_reasons"].get("bank_exhausted"):
        text, tone = f"{text} {empty / count:.0%} ran out of exercises.", "care"
    aimed = found["settings"]["target_standard_error"] is not None or found["settings"]["cut_score"] is not None
    if aimed and (cut_off := found["stop_reasons"].get("max_exercises")):
        text += f" {cut_off / count:.0%} reached the greatest length before the test was sure enough."
    return Finding("How long is it?", text, tone)


def _how_accurate(found: Document) -> Finding:
    against = "that from all the learner's answers" if found["source"]["replay"] else "the true one"
    text = f"The ability that it finds is typically {found['overall']['error']:.3f} from {against}."
    if decisions := found["decisions"]:
        text += (
            f" {decisions['passed']:.1%} pass. {decisions['wrongly_passed']:.1%} of all candidates pass wrongly, and "
            f"{decisions['wrongly_failed']:.1%} fail wrongly."
        )
    return Finding("How accurate is it?", text)


def _how_exposed(found: Document) -> Finding:
    most, cap = found["max_exposure"], found["settings"]["max_exposure"]
    text = f"The most used one is seen by {most:.1%} of candidates"
    text += ", and no cap is set." if cap is None else f", against a cap of {cap:.1%}."
    if found["overlap"] is not None:
        text += f" Two candidates share {found['overlap']:.0%} of their exercises."
    tone: Tone = "plain" if cap is None else "good" if most <= cap + CAP_TOLERANCE else "care"
    return Finding("Are exercises overused?", text, tone)


def _length(found: Document) -> list[Part]:
    count, lengths, bands = found["overall"]["candidates"], found["lengths"], found["by_ability"]
    every = range(max(min(lengths) - 1, 0), max(lengths) + 2)
    shares = Series("candidates", every, [100 * lengths.get(length, 0) / count for length in every])
    reasons = [[REASONS[name], f"{n:,}", f"{n / count:.1%}"] for name, n in found["stop_reasons"].items()]
    parts: list[Part] = [ReportTable("Why tests stopped", ["Reason", "Candidates", "Share"], reasons)]
    if len(lengths) > 1:
        parts += [
            Curves("How long tests were.", "Exercises", "Candidates (%)", [shares]),
            Curves("Mean length by ability.", "Ability", "Exercises", [_by_ability(bands, "mean_length", "length")]),
        ]
    return parts


def _error(found: Document) -> list[Part]:
    bands, source = found["by_ability"], found["source"]
    if source["replay"]:
        basis = (
            "Each learner is asked only what they answered in the log, and the test is set against their ability from "
            "all those answers. They include the test's own, so the error is smaller than that against the truth, and "
            "much smaller where histories are short."
        )
    else:
        basis = (
            f"Abilities are normal, with mean {source['ability_mean']:.3g} and standard deviation "
            f"{source['ability_sd']:.3g}. Candidates answer as the version says, so real ones will show more error."
        )
    columns = "mean_ability", "mean_length", "error", "bias", "standard_error", "cover"
    forms = ".2f", ".1f", ".3f", "+.3f", ".3f", ".0%"
    named = [("All", found["overall"]), *((f"Band {at}", band) for at, band in enumerate(bands, start=1))]
    rows = [[name, *(number(one[key], form) for key, form in zip(columns, forms, strict=True))] for name, one in named]
    header = ["Candidates", "Ability", "Length", "Error", "Bias", "Standard error", "In 90% interval"]
    errors = [_by_ability(bands, "error", "error"), _by_ability(bands, "standard_error", "standard error reported")]
    ends = [bands[0]["mean_ability"], bands[-1]["mean_ability"]]
    if (target := found["settings"]["target_standard_error"]) is not None:
        errors.append(Series("target", ends, [target] * 2, "guide"))
    bias = [_by_ability(bands, "bias", "bias"), Series("none", ends, [0, 0], "guide")]
    return [
        basis,
        Curves("Root mean square error by ability.", "Ability", "Error", errors),
        Curves("Bias by ability. A short test pulls scores toward the middle.", "Ability", "Bias", bias),
        ReportTable("By bands of ability, of equal size", header, rows),
    ]


def _exposure(found: Document) -> list[Part]:
    shares, cap = list(found["exposure"].values()), found["settings"]["max_exposure"]
    used = len(shares) - found["unused_exercises"]
    places = range(0, min(used + 1, len(shares)), used // MOST_POINTS + 1)
    series = [Series("seen by", [place + 1 for place in places], [100 * shares[place] for place in places])]
    if cap is not None:
        series.append(Series("cap", [1, places[-1] + 1], [100 * cap] * 2, "guide"))
    rows = [[name, f"{share:.1%}"] for name, share in list(found["exposure"].items())[: min(used, MOST_LISTED)]]
    return [
        f"Of the {len(shares):,} exercises that may be asked, {used:,} were.",
        Curves(
            "The share who saw each exercise.", "Exercises, from the most seen", "Candidates (%)", series, wide=True
        ),
        ReportTable("The most seen exercises", ["Exercise", "Seen by"], rows, folded=True),
    ]


def _settings(found: Document) -> Part:
    settings = dict(found["settings"])
    settings["quotas"] = [
        f"{one['concept_id']}={one['minimum']}:{'' if one['maximum'] is None else one['maximum']}"
        for one in settings["quotas"]
    ]
    for name in ("allowed_exercises", "excluded_exercises"):
        settings[name] = settings[name] and f"{len(settings[name]):,} named"
    if settings["cut_score"] is None:
        del settings["confidence"]
    given = {name: value for name, value in settings.items() if value not in (None, [])}
    rows = [[name, ", ".join(value) if isinstance(value, list) else str(value)] for name, value in given.items()]
    return ReportTable("The test", ["Setting", "Value"], rows, text_columns=2)


def _by_ability(bands: list[Document], key: str, name: str) -> Series:
    return Series(name, [band["mean_ability"] for band in bands], [band[key] for band in bands])
