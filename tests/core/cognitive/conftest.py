import pytest

from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import fair_train, infer_groups, pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer


@pytest.fixture(scope="session")
def truth():
    return simulate(3000, 60, 30, concepts=4, seed=1)


@pytest.fixture(scope="session")
def cohort(truth, device):
    return Cohort.of(truth.log, truth.q_pairs, device)


@pytest.fixture(scope="session")
def base(cohort):
    return pretrain(cohort, backbone="irt")


@pytest.fixture(scope="session")
def grouping(base, cohort):
    return infer_groups(base.model, cohort)


@pytest.fixture(scope="session")
def fair(base, cohort, grouping):
    return fair_train(base.model, cohort, grouping.group)


@pytest.fixture(scope="session")
def varied():
    """A cohort whose learners differ by concept. The Q-matrix omits the last five exercises."""
    return simulate(1200, 60, 30, concepts=6, concept_spread=0.7, seed=7)


@pytest.fixture(scope="session")
def varied_cohort(varied, device):
    return Cohort.of(varied.log, varied.q_pairs[:-5], device)


@pytest.fixture(scope="session", params=BACKBONES)
def each_base(request, varied_cohort):
    return pretrain(varied_cohort, backbone=request.param)


@pytest.fixture(scope="session")
def each_scorer(each_base, varied_cohort):
    """A fair version of each backbone, after a round trip through bytes."""
    group = infer_groups(each_base.model, varied_cohort).group
    return ResponseScorer(
        ResponseModel.from_bytes(fair_train(each_base.model, varied_cohort, group, alpha=4).model.to_bytes())
    )


@pytest.fixture(scope="session")
def concept_scorer(varied):
    return ResponseScorer(pretrain(Cohort.of(varied.log, varied.q_pairs), backbone="concept").model)
