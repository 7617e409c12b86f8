"""Samples of learners, for work whose result stops improving long before a large log is used up."""

from dataclasses import dataclass

import torch
from torch import Tensor

from app.core.cognitive.data.responses import Responses
from app.core.devices import CPU


@dataclass(frozen=True)
class LearnerSample:
    """Some learners with all their responses, numbered afresh."""

    chosen: Tensor  # (all learners,) bool
    responses: Responses
    stands_for: Tensor  # (chosen learners,): one over the chance of being chosen


def sample_learners(responses: Responses, enough: int, *, per_exercise: int, most: int) -> LearnerSample:
    """Learners with about `enough` responses, and more so as to keep about `per_exercise` for each exercise.

    It stops at about `most` responses. Who is chosen depends on what they were asked, never on their answers.
    """
    ones = torch.ones(responses.learner_count, device=responses.device)
    if len(responses) <= enough:
        return LearnerSample(ones.bool(), responses, ones)
    least = enough / len(responses)
    wanted = (per_exercise / responses.outcome_counts().sum(1).clamp_min(1)).clamp_max(1)
    chance = (responses.max_by_learner(wanted) if bool((wanted > least).any()) else 0 * ones).clamp_min(least)
    chance *= min(1.0, most / float(chance @ responses.starts.diff().float()))
    chosen = torch.rand(len(ones), generator=torch.Generator().manual_seed(0), device=CPU).to(ones.device) < chance
    chosen[responses.learner[0]] = True  # a few very long histories must not leave the sample empty
    return LearnerSample(chosen, responses.of_learners(chosen), 1 / chance[chosen])
