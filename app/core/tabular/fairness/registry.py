"""The table of fairness methods for records."""

from app.core.tabular.fairness.interactions import ALL_PARTS, Parts

METHODS = {"fairint": ALL_PARTS, "penalty": Parts(reconstructor=False, detection=False, interaction_constraint=False)}
DEFAULT_METHOD = "fairint"
