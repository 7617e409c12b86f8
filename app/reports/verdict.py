"""A version's first screen: what changed, what it cost, and whether to use it."""

from app.core.alpha import DEFAULT_BUDGET
from app.core.cognitive.fairness.registry import METHODS
from app.reports.kinds import KindWording
from app.reports.page import Document, Finding, Tone
from app.reports.wording import AUC_SCALE

USE = "Should you use it?"
AUDIT = "Only an audit on true attributes (fairdiag audit) can show that it helps real groups."
OVERSHOOT = 1.2  # of the budget, which a held-out AUC's own noise can explain

FEW = 1000
WEAK_AUC = 0.6
SLIGHT = 0.05


def answers(version: Document, kind: KindWording, pseudo_groups: Document | None) -> list[Finding]:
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
        cost += f" AUC, {AUC_SCALE}, went from {before['auc']:.3f} to {after['auc']:.3f}."
    cost += " Its fair fields are pulled toward the middle, so they can hide who is struggling."
    changed = _changed(kind.people, kind.groups_are(pseudo_groups), _cut(before, after))
    return [changed, Finding("What did it cost?", cost), Finding(USE, *_advice(version, before, after))]


def _auc(figures: Document) -> str:
    return "" if figures["auc"] is None else f"Its AUC is {figures['auc']:.3f}, {AUC_SCALE}."


def _cut(before: Document, after: Document) -> float:
    """L_fair is a variance, so its root is on the scale of a gap."""
    return float(1 - (after["l_fair"] / before["l_fair"]) ** 0.5) if before["l_fair"] else 0.0


def _changed(people: str, groups: str, cut: float) -> Finding:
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
    loss = 1 - after["auc"] / before["auc"] if before["auc"] and after["auc"] else 0
    if doubt := _doubt(after):
        return doubt
    if settings.get("trained_with_attributes"):
        text = f"It was trained on a true attribute, whose gap this page cannot show. It lost {loss:.1%} of the AUC."
    elif _cut(before, after) < SLIGHT:
        return "It is no better than its base version between these groups, so you may as well use that.", "care"
    elif loss > OVERSHOOT * (settings.get("max_relative_auc_loss") or DEFAULT_BUDGET):
        text = f"With care: it lost {loss:.1%} of the AUC, which is over the budget. Try a smaller alpha."
    elif settings.get("alpha_rule") == "too_few_held_out" or after["count"] < FEW:
        text = f"With care: only {after['count']:,} rows were held out, too few to be sure of its cost."
    elif settings.get("method") in METHODS and METHODS[settings["method"]].stores_learners:
        text = (
            "For study only: it can rank a learner under one who did worse, and has no fair figures for new learners."
        )
    else:
        text = (
            "Yes, for decisions whose errors should fall evenly. For cut-offs and for teachers, use the plain fields."
        )
        return f"{text} {AUDIT}", "good"
    return f"{text} {AUDIT}", "care"
