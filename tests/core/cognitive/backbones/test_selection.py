import json
from dataclasses import asdict

import numpy as np
import pytest

from app.core.cognitive.backbones.selection import check_backbone
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.pipeline import pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError


def test_keeps_irt_where_learners_have_one_dimension(cohort):
    found = pretrain(cohort)
    assert found.selection.backbone == found.model.backbone.name == "irt"
    assert [candidate.backbone for candidate in found.selection.candidates] == ["irt", "concept", "mirt-concept"]


def test_takes_offsets_where_they_predict_better_and_says_why(varied_cohort):
    found = pretrain(varied_cohort)
    irt, concept, _ = found.selection.candidates
    assert found.model.backbone.name in ("concept", "mirt-concept")
    assert irt.log_loss - irt.excess == pytest.approx(min(one.log_loss for one in found.selection.candidates))
    assert irt.excess > 2 * irt.excess_standard_error > 0
    assert concept.auc > irt.auc
    assert f"{found.held_out.count:,} held-out" in found.selection.reason
    assert json.loads(json.dumps(asdict(found.selection)))["backbone"] == found.model.backbone.name


@pytest.mark.parametrize("q_matrix", ["none", "a concept for each exercise", "one concept"])
def test_finds_hidden_dimensions_without_a_usable_q_matrix(q_matrix):
    truth = simulate(1500, 40, 40, concepts=3, concept_spread=1)
    pairs = [(name, "all" if q_matrix == "one concept" else name) for name in truth.log.exercise_ids]
    found = pretrain(Cohort.of(truth.log, [] if q_matrix == "none" else pairs))
    irt, mirt = found.selection.candidates
    assert found.model.backbone.name == mirt.backbone == "mirt"
    assert mirt.log_loss < irt.log_loss - 0.01
    scorer = ResponseScorer(found.model)
    for learners in (1, 2):
        evidence = scorer.evidence(truth.log.attempts.take(np.arange(40 * learners)), learners)
        assert scorer.diagnose(evidence).share_right.shape == (learners, 1 + len(scorer.concept_ids))


def test_thousands_of_concepts():
    truth = simulate(200, 4000, 100, concepts=2000, concepts_each=2)
    found = pretrain(Cohort.of(truth.log, truth.q_pairs))
    assert len(found.selection.candidates) == 3
    assert max(candidate.excess for candidate in found.selection.candidates) < 0.005
    scorer = ResponseScorer(found.model)
    assert np.isfinite(scorer.diagnose(scorer.evidence(truth.log.attempts, 200), [5, 1999]).standard_error).all()


@pytest.mark.parametrize("backbone", ["concept", "mirt-concept", "ncdm"])
def test_refuses_a_backbone_that_lacks_its_q_matrix(backbone, truth):
    with pytest.raises(UnsuitableDataError, match=r"needs a Q-matrix.*`auto`"):
        check_backbone(backbone, [], ["e1"])
    with pytest.raises(UnsuitableDataError, match="needs a Q-matrix"):
        pretrain(Cohort.of(truth.log, [("elsewhere", "c")]), backbone=backbone)


def test_refuses_a_q_matrix_of_other_exercises_and_an_unknown_backbone():
    with pytest.raises(UnsuitableDataError, match="shares no exercise"):
        check_backbone("auto", ["7"], ["007"])
    with pytest.raises(UnsuitableDataError, match="Choose one of auto, irt"):
        check_backbone("bert", ["7"], ["7"])
