"""The bench for records: an 80/20 split, in which records that share an id stay together."""

from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from app.core.cognitive.fairness.free_training import Loss
from app.core.evaluation.audit.inputs import Attribute, Floats, Indexes
from app.core.evaluation.comparison.bench import TEST_SHARE, Bench
from app.core.progress import ignore
from app.core.tabular import pipeline
from app.core.tabular.backbones.layers import in_blocks
from app.core.tabular.backbones.mlp import Mlp
from app.core.tabular.backbones.selection import fit_network
from app.core.tabular.data.holdout import split
from app.core.tabular.data.sample import Sample
from app.core.tabular.data.table import Records
from app.core.tabular.fairness.groups import LEADING, Group, membership
from app.core.tabular.model import RecordModel
from app.core.tabular.scoring import RecordScorer

OTHER_STREAM = 1 << 32  # of seeds, so that this split is independent of the one that pretraining makes


class RecordBench(Bench):
    """Its queries are the test records."""

    def __init__(
        self, whole: Records, person: Indexes, backbone: str, budget: float, seed: int, device: torch.device
    ) -> None:
        train, test = split(whole, TEST_SHARE, seed + OTHER_STREAM)
        self.seed, self.budget, self.device, self._whole, self._everyone = seed, budget, device, whole, person
        self.train, self.test, self.people = whole.take(train), whole.take(test), int(person.max()) + 1
        self.test_person, self.test_label = person[test], self.test.label
        made = pipeline.pretrain(self.train, backbone=backbone, seed=seed, device=device)
        self.model, self.backbone, self.base = made.model, made.selection.backbone, self.logits(made.model)
        self.centre = self.base.median()
        self.sample = Sample.of(self.train, self.model.encoder, self.groups[:LEADING], device, ignore)
        self.person, self.label = torch.as_tensor(person[train], device=device), self.sample.label

    @cached_property
    def groups(self) -> list[Group]:
        return pipeline.infer_groups(self.model, self.train, device=self.device).groups

    def logits(self, model: RecordModel) -> Tensor:
        """Of the fair output, where there is one."""
        found = RecordScorer(model).predict(self.test.table)
        return torch.as_tensor(found.probability if found.fair_probability is None else found.fair_probability).logit()

    def fit(self, loss: Loss) -> Tensor:
        """The paper's vanilla MLP, trained as the base network is, until `loss` stops falling on held-out records."""
        encoder, tokens = self.model.encoder, self.sample.tokens
        parts = split(self.train, self.model.held_out_share, self.seed)
        fitted, held_out = (torch.as_tensor(rows, device=self.device) for rows in parts)
        network, _ = fit_network(
            Mlp.name,
            encoder,
            tokens[fitted],
            lambda logit, rows: loss(logit, fitted[rows]),
            lambda network: loss(in_blocks(network, tokens[held_out]), held_out).item(),
            seed=self.seed,
        )
        return in_blocks(network, torch.as_tensor(encoder.encode(self.test.table), device=self.device))

    def features(self) -> Tensor:
        return in_blocks(deepcopy(self.model.network.embedding).to(self.device), self.sample.tokens).flatten(1)

    def standing(self, chance: Floats) -> Floats:
        return chance

    def pseudo_groups(self) -> list[Attribute]:
        leading, first = self.groups[:LEADING], np.unique(self._everyone, return_index=True)[1]
        member = membership(leading, self._whole.table)[first].astype(int)
        return [Attribute(group.name, ["0", "1"], member[:, at]) for at, group in enumerate(leading)]
