import pytest
import torch

from app.core.cognitive.cohort import Cohort
from app.core.cognitive.simulation import simulate
from app.core.cognitive.training import fair_train, infer_groups, pretrain

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return torch.device(request.param)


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
