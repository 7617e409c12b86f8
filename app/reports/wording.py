"""The figures and the sentences that several reports share."""

from collections.abc import Callable

from app.reports.page import Document

UNDEFINED = "n/a"
AUC_SCALE = "where 0.5 is guessing and 1 is perfect"
METRICS = {
    "eo": "EO",
    "neo": "NEO",
    "f_cd": "F_CD",
    "demographic_parity": "Demographic parity",
    "equalized_odds_sum": "Equalized odds (sum)",
}
MEANINGS = (
    "EO is the gap between groups in how often a success is predicted as one, and NEO the same for failures. F_CD is "
    "how much the predictions widen (+) or narrow (-) the groups' real gap. Demographic parity is the gap in how often "
    "success is predicted. Among several groups, a gap is the widest between any two."
)
NO_RANKING_CHANGE = (
    "Fair training narrows gaps in error rates at a threshold. It does not close any gap in what people know or "
    "achieve, and a narrow gap does not make a use of the model fair."
)


def number(value: float | str | None, form: str = ".3f") -> str:
    return UNDEFINED if value is None else format(value, form)


def interval(estimate: Document, form: str = ".3f") -> str:
    if estimate["value"] is None:
        return "cannot be judged"
    return f"{estimate['value']:{form}} ({estimate['low']:{form}} to {estimate['high']:{form}})"


def cell(key: str, form: str = ".3f") -> Callable[[Document], str]:
    """For a column of a table: each item's `key`, formatted."""
    return lambda item: number(item.get(key), form)
