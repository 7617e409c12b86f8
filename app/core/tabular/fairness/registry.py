"""The table of fairness methods for records."""

from app.core.tabular.fairness.correction import fit_correction
from app.core.tabular.fairness.interactions import ALL_PARTS, Parts
from app.core.tabular.fairness.method import RecordFairMethod

METHODS = {
    "fairint": RecordFairMethod(fit_correction, ALL_PARTS),
    "penalty": RecordFairMethod(
        fit_correction, Parts(reconstructor=False, detection=False, interaction_constraint=False)
    ),
}
DEFAULT_METHOD = "fairint"
