"""A version's first screen: what changed, what it cost, and whether to use it."""

from app.core.alpha import DEFAULT_BUDGET
from app.core.cognitive.fairness.registry import METHODS
from app.reports.page import Document, Finding, Tone

USE = "Should you use it?"
OVERSHOOT = 1.2  # of the budget, which a held-out AUC's own noise can explain

FEW = 1000
WEAK_AUC = 0.6
SLIGHT = 0.05


def answers(version: Document, pseudo_groups: Document | None) -> list[Finding]:
    after, before = version["figures"].get("held_out"), version["figures"].get("base_held_out")
    if not after:
        return [
            Finding("What is it?", "An imported version. It was not trained here, and came with no held-out figures."),
            Finding("How accurate is it?", "That is not known."),
            Finding(USE, "Only after an audit (fairdiag audit) has judged its predictions on your own data.", "care"),
        ]
    if not (version["fair"] and before):
        accuracy = f"On data that it had not seen, {after['accuracy']:.1%} of its decisions were right. {_auc(after)}"
        advice = "Yes, where you need accurate chances. It makes no claim of fairness: that takes a fair-train job."
        return [
            Finding("What is it?", "A base version: fitted to predict well, with no fair training."),
            Finding("How accurate is it?", accuracy),
            Finding(USE, *(_doubt(after) or (advice, "good"))),
        ]
    cost = f"Right decisions went from {before['accuracy']:.1%} to {after['accuracy']:.1%}."
    if before["auc"] and after["auc"]:
        cost += f" AUC, where 0.5 is guessing and 1 is perfect, went from {before['auc']:.3f} to {after['auc']:.3f}."
    cost += " Its fair fields are pulled toward the middle, so they can hide who is struggling."
    changed = _changed(version["kind"], _cut(before, after), pseudo_groups)
    return [changed, Finding("What did it cost?", cost), Finding(USE, *_advice(version, before, after))]


def _auc(figures: Document) -> str:
    return "" if figures["auc"] is None else f"Its AUC is {figures['auc']:.3f}, where 0.5 is guessing and 1 is perfect."


def _cut(before: Document, after: Document) -> float:
    """L_fair is a variance, so its root is on the scale of a gap."""
    return float(1 - (after["l_fair"] / before["l_fair"]) ** 0.5) if before["l_fair"] else 0.0


def _changed(kind: str, cut: float, pseudo_groups: Document | None) -> Finding:
    people, groups = "records", "made from the records' own columns"
    if kind == "responses":
        by_ability = pseudo_groups and pseudo_groups["ability_correlation"] >= 0.5
        people, groups = "learners", "mostly weaker and stronger learners" if by_ability else "inferred from answers"
    moved = "hardly changed" if abs(cut) < SLIGHT else f"{'narrowed' if cut > 0 else 'widened'} by {abs(cut):.0%}"
    text = (
        f"The gap in predictions between groups of {people} with the same outcome {moved}. These are pseudo-groups, "
        f"{groups}. They are not demographic groups."
    )
    return Finding("What changed?", text)


def _doubt(figures: Document) -> tuple[str, Tone] | None:
    if figures["auc"] is not None and figures["auc"] < WEAK_AUC:
        return "Not for decisions about people: it predicts little better than guessing. Train on more data.", "bad"
    return None


def _advice(version: Document, before: Document, after: Document) -> tuple[str, Tone]:
    settings = version["settings"]
    audit = "Only an audit on true attributes (fairdiag audit) can show that it helps real groups."
    loss = 1 - after["auc"] / before["auc"] if before["auc"] and after["auc"] else 0
    if doubt := _doubt(after):
        return doubt
    if settings.get("trained_with_attributes"):
        return (
            f"It was trained on a true attribute, whose gap this page cannot show. It lost {loss:.1%} of "
            f"the AUC. {audit}",
            "care",
        )
    if _cut(before, after) < SLIGHT:
        return "It is no better than its base version between these groups, so you may as well use that.", "care"
    if loss > OVERSHOOT * (settings.get("max_relative_auc_loss") or DEFAULT_BUDGET):
        return (
            f"With care: it lost {loss:.1%} of the AUC, which is over the budget. Try a smaller alpha. {audit}",
            "care",
        )
    if settings.get("alpha_rule") == "too_few_held_out" or after["count"] < FEW:
        return f"With care: only {after['count']:,} rows were held out, too few to be sure of its cost. {audit}", "care"
    if settings.get("method") in METHODS and METHODS[settings["method"]].stores_learners:
        return (
            "For study only: it can rank a learner under one who did worse, and has no fair figures for "
            f"new learners. {audit}",
            "care",
        )
    return (
        "Yes, for decisions whose errors should fall evenly. For cut-offs and for teachers, use the plain "
        f"fields. {audit}",
        "good",
    )
