"""The report of `fairdiag audit`."""

from app.reports.coverage import coverage_section, join_account, left_out, qualified
from app.reports.page import Curves, Document, Finding, Intervals, Part, Report, ReportSection, ReportTable, Series
from app.reports.wording import AUC_SCALE, MEANINGS, METRICS, NO_RANKING_CHANGE, cell, interval

GROUP_COLUMNS = {
    "Group": cell("name", ""),
    "People": cell("people", ","),
    "Successes": cell("share_right"),
    "Predicted successes": cell("positive_rate"),
    "True positive rate": cell("true_positive_rate"),
    "False positive rate": cell("false_positive_rate"),
    "AUC": cell("auc"),
    "Mean chance": cell("mean_probability"),
    "Calibration error": cell("calibration_error"),
}
LIMITS = [
    "The intervals allow for which people happen to be in the data, not for a sample that is unlike everyone else. "
    "Each stands alone, so among many attributes one may leave out 0 by chance.",
    "Groups that differ in how well they do have different error rates even under a model that is right about "
    f"everyone. A gap is no proof of bias. {NO_RANKING_CHANGE}",
    "Predictions of rows that the model was trained on look better than those that it will make in use.",
]
MOST_CURVES = 6
LEAST_IN_BIN = 20


def audit_page(found: Document) -> Report:
    """From the document that `--json` prints."""
    source, attributes = found["source"], found["attributes"]
    unjudged = left_out(attributes, found["join"]["skipped_columns"])
    answers = [
        qualified(_widest(attributes), unjudged),
        _change(found) if "base" in found else _accuracy(found),
        gate_answer(found) if "gate" in found else _coverage(found),
    ]
    judged = f"The decision that is judged is {source['decision']}."
    if source["probability"]:
        judged += f" AUC and calibration are of column {source['probability']}."
    if source["rows_without_truth"]:
        judged += f" {source['rows_without_truth']:,} rows have no truth, and are left out."
    sections = [
        ReportSection("Gaps between real groups", _overview(found)),
        coverage_section(attributes, found["people"], found["least_group"]),
        *(ReportSection(name, _attribute(entry)) for name, entry in attributes.items()),
        ReportSection("Data", [*join_account(found["join"]), judged]),
        ReportSection("What this does not show", LIMITS),
    ]
    against = f", against {source['base']}" if source["base"] else ""
    size = (
        f"{found['predictions']:,} predictions for {found['people']:,} people, judged on their true attributes{against}"
    )
    return Report(f"Audit of {source['predictions']}", size, answers, sections)


def _overview(found: Document) -> list[Part]:
    attributes = found["attributes"]
    parts: list[Part] = [f"{MEANINGS} In brackets are 95% intervals, from {found['resamples']:,} resamples of people."]
    for metric in ("eo", "neo"):
        series = {"base": [one["base"][metric] for one in attributes.values()]} if "base" in found else {}
        series["audited"] = [one[metric] for one in attributes.values()]
        name = METRICS[metric]
        parts.append(Intervals(f"{name}, with 95% intervals. 0 is no gap.", name, list(attributes), series))
    return parts


def _error_rate_gaps(attributes: Document, key: str | None = None) -> list[tuple[str, str, Document]]:
    pairs = ((name, m, (entry[key] if key else entry)[m]) for name, entry in attributes.items() for m in ("eo", "neo"))
    return [pair for pair in pairs if pair[2]["value"] is not None]


def _widest(attributes: Document) -> Finding:
    question, gaps = "Are groups treated alike?", _error_rate_gaps(attributes)
    if not gaps:
        return Finding(question, "That cannot be judged: no attribute has two groups with enough to go on.", "care")
    if not (clear := [gap for gap in gaps if gap[2]["significant"]]):
        most = 100 * max(gap["high"] for *_, gap in gaps)
        return Finding(
            question,
            f"No gap in error rates stands out from chance, but gaps of up to {most:.1f} points cannot be ruled out.",
            "good" if most <= 5 else "care",
        )
    name, metric, gap = max(clear, key=lambda found: found[2]["value"])
    text = (
        f"Not entirely. Error rates differ by {', '.join(dict.fromkeys(name for name, *_ in clear))}. "
        f"The widest gap is by {name}: {'successes' if metric == 'eo' else 'failures'} are recognised "
        f"{100 * gap['value']:.1f} points more often in one group than in another "
        f"({100 * gap['low']:.1f} to {100 * gap['high']:.1f})."
    )
    return Finding(question, text, "care")


def _accuracy(found: Document) -> Finding:
    text = f"{found['accuracy']:.1%} of the decisions are right."
    if found["auc"] is not None:
        text += f" AUC is {found['auc']:.3f}, {AUC_SCALE}."
    return Finding("How accurate is it?", text)


def _change(found: Document) -> Finding:
    changes = _error_rate_gaps(found["attributes"], "change")
    narrower, wider = sum(gap["high"] < 0 for *_, gap in changes), sum(gap["low"] > 0 for *_, gap in changes)
    text = (
        f"Of {len(changes)} gaps in error rates, {narrower} narrowed, {wider} widened and "
        f"{len(changes) - narrower - wider} did not clearly change. "
        f"Right decisions went from {found['base']['accuracy']:.1%} to {found['accuracy']:.1%}."
    )
    if found["auc_change"]["value"] is not None:
        text += (
            f" AUC went from {found['base']['auc']:.3f} to {found['auc']:.3f}: {interval(found['auc_change'], '+.3f')}."
        )
    if drifted := [name for name, entry in found["attributes"].items() if (entry["change"]["f_cd"]["low"] or 0) > 0]:
        text += f" The predicted gap in success is further from the real one (F_CD) by {', '.join(drifted)}."
    return Finding("What changed from the base?", text, "bad" if wider else "good" if narrower else "plain")


def _coverage(found: Document) -> Finding:
    text = f"{found['join']['joined']:,} of the {found['people']:,} people have a row of attributes."
    fewest = min(entry["people"] for entry in found["attributes"].values())
    if fewest < found["join"]["joined"]:
        text += f" Only {fewest:,} have a value of the attribute that is least filled in."
    return Finding("Who is covered?", text)


def gate_answer(found: Document) -> Finding:
    gate = found["gate"]
    question = f"Is every gap within {gate['max_gap']:g}?"
    unjudged = left_out(found["attributes"], gate["skipped_columns"])
    what = {"value": "estimate", "low": "interval's low end", "high": "interval's high end"}[gate["on"]]
    if gate["passed"]:
        among = "among those who were judged" if unjudged else "on every attribute"
        return qualified(Finding(question, f"Yes, for EO and NEO {among}, going by each {what}.", "good"), unjudged)
    failures = (
        f"{METRICS[one['metric']]} by {one['attribute']} "
        + ("cannot be judged" if one["gap"] is None else f"is {one['gap']:.4f}")
        for one in gate["failures"]
    )
    return qualified(Finding(question, f"No, going by each {what}: {'; '.join(failures)}.", "bad"), unjudged)


def _attribute(entry: Document) -> list[Part]:
    header, rows = ["Metric", "Gap (95% interval)"], [[title, interval(entry[m])] for m, title in METRICS.items()]
    if "base" in entry:
        header = ["Metric", "Base", "Audited", "Change in size (paired)"]
        rows = [
            [title, interval(entry["base"][m]), interval(entry[m]), interval(entry["change"][m], "+.3f")]
            for m, title in METRICS.items()
        ]
    judged = [group for group in entry["groups"] if not group["too_small"]]
    parts: list[Part] = [ReportTable("Gaps", header, rows), ReportTable.of("Groups", judged, GROUP_COLUMNS)]
    largest_first = sorted(judged, key=lambda group: -group["people"])
    if curves := [_calibration(group) for group in largest_first if group["calibration"]]:
        caption = "Calibration of the largest groups. A group above the dotted line does better than predicted."
        series = [*curves[:MOST_CURVES], Series("calibrated", [0, 1], [0, 1], "guide")]
        parts.append(Curves(caption, "Predicted chance", "Share of successes", series))
    return parts + (_exercises(entry["exercises"]) if "exercises" in entry else [])


def _calibration(group: Document) -> Series:
    bins = [one for one in group["calibration"] if one["count"] >= LEAST_IN_BIN]
    return Series(group["name"], [one["predicted"] for one in bins], [one["observed"] for one in bins])


def _exercises(found: Document) -> list[Part]:
    if not found["tests"]:
        return ["No exercise has enough answers from two groups to test whether it works differently by group."]
    rows = [
        [
            flag["exercise_id"],
            f"{'harder' if flag['delta'] < 0 else 'easier'} for {flag['group']}",
            flag["reference"],
            flag["size"],
            interval(flag | {"value": flag["delta"]}, "+.2f"),
        ]
        for flag in found["flagged"]
    ]
    said = (
        f"{len(rows):,} of {found['tests']:,} Mantel-Haenszel tests find that an exercise works differently for "
        "equally able learners of two groups. That is a reason to review the exercise, and says nothing about the "
        "model."
    )
    header = ["Exercise", "Is", "Than for", "Size", "ETS delta"]
    return [said, ReportTable("Exercises to review", header, rows, 4, folded=len(rows) > 25)]
