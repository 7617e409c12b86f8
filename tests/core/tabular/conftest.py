import pytest

from app.core.tabular.pipeline import fair_train, fair_train_with_attribute, infer_groups, pretrain
from tests.support.simulated_records import simulate


@pytest.fixture(scope="session")
def past():
    return simulate(6000, seed=1)


@pytest.fixture(scope="session")
def few(past):
    return past.records.take(slice(500))


@pytest.fixture(scope="session")
def future():
    return simulate(30_000, seed=2)


@pytest.fixture(scope="session")
def base(past, device):
    return pretrain(past.records, device=device)


@pytest.fixture(scope="session")
def grouping(base, past, device):
    return infer_groups(base.model, past.records, device=device)


@pytest.fixture(scope="session")
def fair(base, past, grouping, device):
    return fair_train(base.model, past.records, grouping.groups, device=device)


@pytest.fixture(scope="session")
def penalty(base, past, grouping, device):
    return fair_train(base.model, past.records, grouping.groups, method="penalty", device=device)


@pytest.fixture(scope="session")
def published(base, past, device):
    return fair_train_with_attribute(base.model, past.records, past.hidden.astype(int), device=device)


@pytest.fixture(params=["base", "fair", "penalty", "published"])
def version(request, base, fair, penalty, published):
    return {"base": base, "fair": fair, "penalty": penalty, "published": published}[request.param]
