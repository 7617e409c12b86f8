"""FairWISA's three steps on a response log."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Self

import torch

from app.core.cognitive import pipeline
from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.backbones.selection import check_backbone
from app.core.cognitive.data.cohort import LEAST_LEARNERS, Cohort, is_enough, require_enough
from app.core.cognitive.fairness.registry import DEFAULT_METHOD, METHODS
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.scoring.recency import check_half_life
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.progress import Progress
from app.services.registry.models import Draft
from app.services.responses import logs
from app.services.training.requests import FairOptions, GroupOptions, PretrainOptions
from app.services.training.trainer import Groups, Trainer, budget_of, fair_draft
from app.storage import queries
from app.storage.database import Connection, Row


class ResponseTrainer(Trainer):
    kind = "responses"
    choices: ClassVar[Mapping[str, Sequence[object]]] = {
        "backbone": ("auto", *BACKBONES),
        "k": range(2, 9),
        "method": tuple(METHODS),
        "without": (),
    }

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        self.device = cohort.responses.device

    @classmethod
    def check_data(cls, connection: Connection, dataset: Row, options: PretrainOptions) -> None:
        stored, dataset_id = queries.responses, dataset["id"]
        exercise_ids = list(
            stored.exercise_names(connection, stored.published_exercises(connection, dataset_id)).values()
        )
        size = {"exercises": len(exercise_ids), "responses": dataset["rows"]}
        # Counting all the learners reads the whole log, so that is left to the message.
        if not is_enough(learners=len(stored.learners_after(connection, dataset_id, "", LEAST_LEARNERS)), **size):
            require_enough(learners=stored.count_learners(connection, dataset_id), **size)
        tagged = (exercise for exercise, _ in queries.datasets.q_pairs(connection, dataset_id, dataset["sequence"]))
        check_backbone(options.backbone, tagged, exercise_ids)
        if isinstance(options.half_life, float):
            check_half_life(options.half_life, has_timestamps=stored.has_timestamps(connection, dataset_id))

    @classmethod
    def load(
        cls, connection: Connection, dataset_id: int, sequence: int, settings: Mapping[str, Any], device: torch.device
    ) -> Self:
        q_pairs = queries.datasets.q_pairs(connection, dataset_id, sequence)
        return cls(Cohort.of(logs.read_log(connection, dataset_id, sequence), q_pairs, device, settings["repeats"]))

    @staticmethod
    def scorer(content: bytes) -> ResponseScorer:
        return ResponseScorer(ResponseModel.from_bytes(content))

    def pretrain(self, options: PretrainOptions, progress: Progress, live: Draft | None = None) -> Draft:
        cohort = self.cohort
        made = pipeline.pretrain(
            cohort,
            backbone=options.backbone,
            seed=options.seed,
            half_life=options.half_life,
            link_to=ResponseModel.from_bytes(live.content) if live and options.link else None,
            fix_old_exercises=options.fix_old_exercises,
            progress=progress,
        )
        settings = {
            "backbone": made.selection.backbone,
            "backbone_reason": made.selection.reason,
            "seed": options.seed,
            "repeats": cohort.repeats,
            "half_life": made.recency.half_life,
            "half_life_rule": made.recency.rule,
            "linked": made.link is not None and made.link.linked,
        }
        size = {
            "learners": len(cohort.learner_ids),
            "exercises": len(cohort.exercise_ids),
            "concepts": len(cohort.q_matrix.concept_ids),
            "responses": len(cohort.responses),
            "repeated_attempts": cohort.repeated_attempts,
        }
        figures = {
            "data": size,
            "held_out": asdict(made.held_out),
            "backbone_trials": [asdict(trial) for trial in made.selection.candidates],
            "link": made.link and asdict(made.link),
            "half_life_trials": [asdict(trial) for trial in made.recency.trials],
        }
        return Draft(self.kind, False, settings, figures, made.model.to_bytes())

    def infer_groups(self, base: Draft, options: GroupOptions, progress: Progress) -> Groups:
        settings: dict[str, Any] = {"k": options.k or 2, "solver": options.solver, "seed": options.seed}
        model = ResponseModel.from_bytes(base.content, self.device)
        found = pipeline.infer_groups(model, self.cohort, progress=progress, **settings)
        summary = {name: value for name, value in vars(found).items() if name != "group"}
        membership = found.group.cpu()[:, None] == torch.arange(settings["k"])
        return Groups(self.cohort.learner_ids, membership.numpy(), settings | summary)

    def fair_train(self, base: Draft, groups: Groups, options: FairOptions, progress: Progress) -> Draft:
        assert groups.ids == self.cohort.learner_ids, "a matrix's rows are the learners of its base version's data"
        model = ResponseModel.from_bytes(base.content, self.device)
        made = pipeline.fair_train(
            model,
            self.cohort,
            torch.as_tensor(groups.membership.argmax(1), device=self.device),
            method=options.method or DEFAULT_METHOD,
            alpha=options.alpha,
            max_relative_auc_loss=budget_of(options),
            progress=progress,
        )
        settings = made.settings | {"k": groups.summary["k"], "solver": groups.summary["solver"]}
        figures = {"held_out": asdict(made.held_out), "base_held_out": asdict(made.base_held_out)}
        learners = None if made.rows is None else (self.cohort.learner_ids, made.rows)
        return replace(
            fair_draft(base, options, made.choice, made.model.to_bytes(), settings, figures), learners=learners
        )
