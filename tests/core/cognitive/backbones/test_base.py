"""A backbone with the three parts and nothing else works everywhere but in a link."""

from dataclasses import dataclass

import numpy as np
import pytest

from app.core.cognitive.adaptive.candidates import simulated
from app.core.cognitive.adaptive.rules import Rules
from app.core.cognitive.adaptive.sittings import sit
from app.core.cognitive.adaptive.step import AdaptiveTest
from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.backbones.irt.backbone import Irt
from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.fairness.registry import METHODS
from app.core.cognitive.likelihoods.right_or_wrong import RIGHT_OR_WRONG
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import fair_train, infer_groups, pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer


@dataclass
class Opaque(Backbone):
    """A 2PL that does not show its slopes."""

    name = "opaque"
    likelihood = RIGHT_OR_WRONG

    hidden: Irt
    q_matrix: object

    @classmethod
    def fit(cls, responses, q_matrix, progress, start=None):
        return cls(Irt.fit(responses, q_matrix, progress), q_matrix)

    @classmethod
    def from_tensors(cls, tensors, q_matrix):
        return cls(Irt.from_tensors(tensors, q_matrix), q_matrix)

    def tensors(self):
        return self.hidden.tensors()

    def infer(self, responses):
        return self.hidden.infer(responses)

    def profile(self, responses, concepts=None):
        return self.hidden.profile(responses, concepts)

    def readings(self, responses, concepts):
        return self.hidden.readings(responses, concepts)

    def latent(self, states, learner, exercise, left_out):
        return self.hidden.latent(states, learner, exercise, left_out)

    def latent_curves(self, ability):
        return self.hidden.latent_curves(ability)


@pytest.mark.parametrize("method", METHODS)
def test_it_is_trained_fairly_scored_and_sat(method, monkeypatch):
    monkeypatch.setitem(BACKBONES, Opaque.name, Opaque)
    truth = simulate(150, 12, 12, concepts=2)
    cohort = Cohort.of(truth.log, truth.q_pairs)
    base = pretrain(cohort, backbone=Opaque.name, link_to=pretrain(cohort, backbone="irt").model)
    assert not base.link.linked
    assert "slopes and intercepts" in base.link.reason
    made = fair_train(base.model, cohort, infer_groups(base.model, cohort).group, method=method, alpha=2)
    scorer = ResponseScorer(ResponseModel.from_bytes(made.model.to_bytes()))
    found = scorer.diagnose(cohort.responses, rows=made.rows)
    assert np.corrcoef(found.fair_share_right[:, 0], truth.ability)[0, 1] > 0.7
    assert np.isnan(scorer.exercise_table.slope).all()
    (sitting,) = sit(AdaptiveTest(scorer, Rules(max_exercises=5)), simulated(scorer, 1))
    assert len(sitting.answers) == 5
