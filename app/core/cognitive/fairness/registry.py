"""The table of fairness methods."""

from app.core.cognitive.fairness.fair_layer import FairLayer
from app.core.cognitive.fairness.method import FairMethod
from app.core.cognitive.fairness.published import PublishedFairWisa

METHODS: dict[str, type[FairMethod]] = {method.name: method for method in (FairLayer, PublishedFairWisa)}
DEFAULT_METHOD = FairLayer.name
