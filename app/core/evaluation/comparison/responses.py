"""The bench for a response log: FairWISA's random 80/20 split of responses."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from app.core.cognitive import pipeline
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.fairness.free_models import free_model_for
from app.core.cognitive.fairness.free_training import Fitted, Loss, fit_free, tuned_prior_weight
from app.core.evaluation.audit.inputs import Attribute, Floats
from app.core.evaluation.comparison.bench import TEST_SHARE, Bench

RANKED_LEARNERS, RANKED_EXERCISES = 1000, 100


class ResponseBench(Bench):
    """After the test rows, its queries pair a sample of learners with a sample of exercises, to rank the learners."""

    def __init__(self, whole: Cohort, backbone: str, budget: float, seed: int) -> None:
        random, device = np.random.default_rng(seed), whole.responses.device
        held_out = torch.as_tensor(random.random(len(whole.responses)) < TEST_SHARE, device=device)
        train, test = whole.responses.select(~held_out), whole.responses.select(held_out)
        self.seed, self.budget, self.cohort = seed, budget, replace(whole, responses=train, time=None)
        self.people, self.person, self.label = train.learner_count, train.learner, train.correct
        self.test_person, self.test_label = test.learner.cpu().numpy(), test.correct.cpu().numpy()
        learners, exercises = (
            test.exercise.new_tensor(random.permutation(count)[:most])
            for count, most in ((self.people, RANKED_LEARNERS), (train.exercise_count, RANKED_EXERCISES))
        )
        self._ranked = len(learners)
        self.learner = torch.cat([test.learner, learners.repeat_interleave(len(exercises))])
        self.exercise = torch.cat([test.exercise, exercises.repeat(len(learners))])
        self.model = pipeline.pretrain(self.cohort, backbone=backbone, seed=seed).model
        self.backbone, self._groups = self.model.backbone.name, dict[tuple[str, int], Tensor]()
        learned = self.model.backbone.infer(train)
        self.base, self.ability = self.model.backbone.logits(learned, self.learner, self.exercise), learned.ability
        self.centres = self.model.backbone.curves(self.base.new_zeros(1))[:, 0]
        self.centre = self.centres[self.exercise]

    def groups(self, solver: str, k: int = 2) -> Tensor:
        """Each learner's pseudo-group."""
        if (solver, k) not in self._groups:
            found = pipeline.infer_groups(self.model, self.cohort, k=k, solver=solver, seed=self.seed)
            self._groups[solver, k] = found.group
        return self._groups[solver, k]

    @cached_property
    def prior_weight(self) -> float:
        """Tuned on a part of the training responses."""
        parts = self.cohort.split(self.model.held_out_share, self.seed)
        return tuned_prior_weight(free_model_for(self.backbone), *parts, self.cohort.q_matrix, self.seed)

    def fitted(self, loss: Loss, prior_weight: float) -> Fitted:
        kind, cohort = free_model_for(self.backbone), self.cohort
        return fit_free(kind, cohort.responses, cohort.q_matrix, loss, seed=self.seed, prior_weight=prior_weight)

    def fit(self, loss: Loss, prior_weight: float | None = None) -> Tensor:
        weight = self.prior_weight if prior_weight is None else prior_weight
        return self.fitted(loss, weight).logits(self.learner, self.exercise)

    def features(self) -> Tensor:
        return torch.stack([self.ability[self.person], self.centres[self.cohort.responses.exercise]], 1)

    def standing(self, chance: Floats) -> Floats:
        return np.asarray(chance[len(self.test_label) :].reshape(self._ranked, -1).mean(1))

    def pseudo_groups(self) -> list[Attribute]:
        solvers = "exact", "gumbel"
        return [Attribute(f"solver {one}", ["0", "1"], self.groups(one).cpu().numpy()) for one in solvers]
