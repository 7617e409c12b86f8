"""A version in memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

from app.core.cognitive.adaptive.step import AdaptiveTest
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.tabular.scoring import RecordScorer
from app.problems import InvalidRequestError
from app.services.fields import KindName
from app.services.serving.exercise_index import StoredCodes
from app.services.sessions.settings import keyed_test

TESTS_KEPT = 16


@dataclass(frozen=True, eq=False)
class Loaded:
    """A version that is ready to serve."""

    kind: KindName
    settings: dict[str, Any]
    scorer: object
    model: str
    version: int = 1
    id: int | None = None
    dataset: str | None = None
    dataset_id: int | None = None
    codes: StoredCodes = field(default_factory=StoredCodes)

    @property
    def responses(self) -> ResponseScorer:
        if not isinstance(self.scorer, ResponseScorer):
            raise InvalidRequestError(
                f"Model `{self.model}` is for records. Send it `records` with POST /predict, or a file of them with "
                "`fairdiag export MODEL --predict FILE`."
            )
        return self.scorer

    @cached_property
    def test(self) -> Callable[[bytes], tuple[AdaptiveTest, str]]:
        """`keyed_test`, remembered: checking a test's quotas can take longer than its step."""
        return lru_cache(TESTS_KEPT)(partial(keyed_test, self.responses))

    @property
    def records(self) -> RecordScorer:
        if not isinstance(self.scorer, RecordScorer):
            raise InvalidRequestError(f"Model `{self.model}` is for response logs. Send it `pairs`, not `records`.")
        return self.scorer
