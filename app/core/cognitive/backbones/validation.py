"""Predictions that have not seen their own answers, by which a fit is judged."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.data.responses import Responses
from app.core.evaluation import metrics
from app.core.progress import Progress


@dataclass(frozen=True)
class HeldOut:
    """For each held-out response, its predicted log odds and its learner's ability, from their other responses."""

    logits: Tensor
    ability: Tensor
    stronger_half: Tensor  # 1 where the learner is in the abler half of those judged, else 0

    @classmethod
    def of(cls, backbone: Backbone, train: Responses, test: Responses, progress: Progress) -> Self:
        judged = test.starts.diff() > 0
        train, test = train.of_learners(judged), test.of_learners(judged)
        logits, abilities, first = [], [], 0
        for block in train.blocks():
            progress(first / train.learner_count)
            learners, own = backbone.infer(block), test.run(first, first := first + block.learner_count)
            logits.append(backbone.logits(learners, own.learner, own.exercise))
            abilities.append(learners.ability)
        ability = torch.cat(abilities)
        return cls(torch.cat(logits), ability[test.learner], metrics.quantile_bands(ability, 2)[test.learner])

    def figures(self, test: Responses, group: Tensor, threshold: float = 0.5) -> metrics.Figures:
        """With L_fair between the groups of `group`, (responses,)."""
        return metrics.evaluate(self.logits, test.correct, group=group, ability=self.ability, threshold=threshold)


def left_out(backbone: Backbone, responses: Responses, progress: Progress) -> tuple[Tensor, Tensor]:
    """Each learner's ability, and each response's log odds given the learner's other responses.

    A prediction that has seen its own answer looks better than any that is served, and would inflate the fair slopes.
    """
    abilities, logits, done = [], [], 0
    for block in responses.blocks():
        progress(done / responses.learner_count)
        learners = backbone.infer(block)
        abilities.append(learners.ability)
        logits.append(backbone.left_out_logits(learners, block))
        done += block.learner_count
    return torch.cat(abilities), torch.cat(logits)
