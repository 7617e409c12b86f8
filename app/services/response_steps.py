"""FairWISA's three steps on a stored response log."""

from dataclasses import asdict
from typing import Any

import torch
from numpy import bool_
from numpy.typing import NDArray

from app.core.alpha import DEFAULT_BUDGET
from app.core.cognitive import training
from app.core.cognitive.cohort import Cohort
from app.core.cognitive.model import Model
from app.core.progress import Progress
from app.services.job_requests import FairOptions, GroupOptions, PretrainOptions
from app.services.trainer import Groups, Trained, Trainer


class ResponseTrainer(Trainer):
    kind = "responses"

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        self.device = cohort.responses.device

    def pretrain(self, options: PretrainOptions, progress: Progress) -> Trained:
        made = training.pretrain(self.cohort, backbone=options.backbone, seed=options.seed, progress=progress)
        settings = {"backbone": made.model.backbone.name, "backbone_asked": options.backbone, "seed": options.seed}
        figures = {"data": self._size(made.model), "held_out": asdict(made.held_out)}
        return Trained(made.model.to_bytes(), settings, figures)

    def infer_groups(self, base: bytes, options: GroupOptions, progress: Progress) -> Groups:
        settings: dict[str, Any] = {"k": options.k, "solver": options.solver, "seed": options.seed}
        found = training.infer_groups(Model.from_bytes(base, self.device), self.cohort, progress=progress, **settings)
        summary = {name: value for name, value in vars(found).items() if name != "group"}
        membership = found.group.cpu()[:, None] == torch.arange(options.k)
        return Groups(self.cohort.learner_ids, membership.numpy(), settings | summary)

    def fair_train(self, base: bytes, groups: Groups, options: FairOptions, progress: Progress) -> Trained:
        budget = DEFAULT_BUDGET if options.max_relative_auc_loss is None else options.max_relative_auc_loss
        made = training.fair_train(
            Model.from_bytes(base, self.device),
            self.cohort,
            self._group(groups.ids, groups.membership),
            alpha=options.alpha,
            max_relative_auc_loss=budget,
            progress=progress,
        )
        settings = {
            "method": options.method,
            "k": groups.summary["k"],
            "solver": groups.summary["solver"],
            "alpha": made.choice.alpha,
            "alpha_rule": made.choice.rule,
            "max_relative_auc_loss": budget if options.alpha is None else None,
            "threshold": made.model.threshold,
        }
        figures = {
            "data": self._size(made.model),
            "held_out": asdict(made.held_out),
            "base_held_out": asdict(made.base_held_out),
            "alpha_trials": [asdict(trial) for trial in made.choice.trials],
        }
        return Trained(made.model.to_bytes(), settings, figures)

    def _group(self, ids: list[str], membership: NDArray[bool_]) -> torch.Tensor:
        assert ids == self.cohort.learner_ids, "a matrix's rows are the learners of its base version's data"
        return torch.as_tensor(membership.argmax(1), device=self.device)

    def _size(self, model: Model) -> dict[str, int]:
        return {
            "learners": len(self.cohort.learner_ids),
            "exercises": len(model.exercise_ids),
            "concepts": len(model.backbone.q_matrix.concept_ids),
            "responses": len(self.cohort.responses),
            "repeated_attempts": self.cohort.repeated_attempts,
        }
