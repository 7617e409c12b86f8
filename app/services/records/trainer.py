"""The three steps on a table of records."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray

from app.core.progress import Progress
from app.core.tabular import pipeline
from app.core.tabular.backbones.registry import BACKBONES
from app.core.tabular.data.holdout import require_records
from app.core.tabular.data.table import Records
from app.core.tabular.fairness.groups import Group, membership
from app.core.tabular.fairness.interactions import Parts
from app.core.tabular.fairness.registry import DEFAULT_METHOD, METHODS
from app.core.tabular.model import RecordModel
from app.core.tabular.new_categories import Rarity
from app.core.tabular.scoring import RecordScorer
from app.services.records.forms import core_records
from app.services.registry.models import Draft
from app.services.training.requests import FairOptions, GroupOptions, PretrainOptions
from app.services.training.trainer import Groups, Trainer, budget_of, fair_draft
from app.storage import queries
from app.storage.database import Connection, Row
from app.tables.readers.records import Layout


class RecordTrainer(Trainer):
    kind = "records"
    choices: ClassVar[Mapping[str, Sequence[object]]] = {
        "backbone": ("auto", *BACKBONES),
        "method": tuple(METHODS),
        "solver": (),
        "repeats": (),
        "half_life": (),
        "fix_old_exercises": (),
    }

    def __init__(self, records: Records, ids: list[str], layout: Layout, device: torch.device) -> None:
        self.records, self.ids, self.layout, self.device = records, ids, layout, device

    @classmethod
    def check_data(cls, connection: Connection, dataset: Row, options: PretrainOptions) -> None:
        require_records(dataset["rows"])

    @classmethod
    def load(
        cls, connection: Connection, dataset_id: int, sequence: int, settings: Mapping[str, Any], device: torch.device
    ) -> Self:
        dataset = queries.datasets.with_id(connection, dataset_id)
        records, ids = core_records(queries.records.up_to(connection, dataset_id, sequence))
        return cls(records, ids, Layout.model_validate(dataset and dataset["options"]), device)

    @staticmethod
    def scorer(content: bytes) -> RecordScorer:
        return RecordScorer(RecordModel.from_bytes(content))

    def pretrain(self, options: PretrainOptions, progress: Progress, live: Draft | None = None) -> Draft:
        made = pipeline.pretrain(
            self.records, backbone=options.backbone, seed=options.seed, device=self.device, progress=progress
        )
        settings = {
            "backbone": made.selection.backbone,
            "backbone_reason": made.selection.reason,
            "seed": options.seed,
            **self.layout.model_dump(include={"label", "positive", "classes", "id"}),
            "features": made.model.columns,
            "trained_with_attributes": False,
        }
        figures = {
            "data": {"records": len(self.records), "positives": int(self.records.label.sum())},
            "held_out": asdict(made.held_out),
            "rarity": asdict(Rarity.of(made.model, [self.records])),
            "backbone_trials": [asdict(trial) for trial in made.selection.candidates],
            "drivers": asdict(made.drivers),
        }
        return Draft(self.kind, False, settings, figures, made.model.to_bytes())

    def infer_groups(self, base: Draft, options: GroupOptions, progress: Progress) -> Groups:
        model = RecordModel.from_bytes(base.content)
        found = pipeline.infer_groups(model, self.records, k=options.k, device=self.device, progress=progress)
        return Groups(self.ids, membership(found.groups, self.records.table), {"k": len(found.groups), **asdict(found)})

    def fair_train(self, base: Draft, groups: Groups, options: FairOptions, progress: Progress) -> Draft:
        made = pipeline.fair_train(
            RecordModel.from_bytes(base.content),
            self.records,
            [Group(**group) for group in groups.summary["groups"]],
            method=options.method or DEFAULT_METHOD,
            parts=_parts(options),
            alpha=options.alpha,
            max_relative_auc_loss=budget_of(options),
            device=self.device,
            progress=progress,
        )
        return _draft(base, options, made, k=groups.summary["k"])

    def fair_train_with_attribute(
        self, base: Draft, attribute: NDArray[np.int32], options: FairOptions, progress: Progress
    ) -> Draft:
        """FairInt as published. `attribute` is each record's level, or -1. Only the command line calls this."""
        made = pipeline.fair_train_with_attribute(
            RecordModel.from_bytes(base.content),
            self.records,
            attribute,
            parts=_parts(options),
            device=self.device,
            progress=progress,
            **options.model_dump(include={"alpha"}, exclude_none=True),
        )
        return _draft(base, options, made)


def _parts(options: FairOptions) -> Parts:
    return replace(METHODS[options.method or DEFAULT_METHOD].parts, **dict.fromkeys(options.without, False))


def _draft(base: Draft, options: FairOptions, made: pipeline.RecordFairTrained, **settings: object) -> Draft:
    settings |= {
        "method": options.method or DEFAULT_METHOD,
        "parts": asdict(_parts(options)),
        "alpha_judged_on": made.judged_on,
        "threshold": made.model.threshold,
        "trained_with_attributes": made.model.trained_with_attributes,
    }
    names = ("held_out", "base_held_out", "drivers")
    figures = {name: asdict(getattr(made, name)) for name in names}
    return fair_draft(base, options, made.choice, made.model.to_bytes(), settings, figures)
