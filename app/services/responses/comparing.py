"""Two versions of a model, side by side on a stored log."""

from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.linking.comparison import Comparison, compare
from app.problems import InvalidRequestError
from app.services.auth.principal import Principal
from app.services.datasets import catalogue
from app.services.registry.loaded import Loaded
from app.services.responses.logs import read_log
from app.storage.database import Database


def compare_versions(
    database: Database, principal: Principal, first: Loaded, second: Loaded, dataset: str | None
) -> Comparison:
    """On the dataset as it stands now: the one that is named, or else that of one of the versions."""
    one, other = first.responses.model, second.responses.model
    if (name := dataset or second.dataset or first.dataset) is None:
        raise InvalidRequestError("Neither version has a dataset. Name one to compare them on, with `dataset=`.")
    with database.read() as connection:
        if (row := catalogue.find_dataset(connection, principal, name))["kind"] != "responses":
            raise InvalidRequestError(f"Dataset `{name}` holds records. Name a response log.")
        log = read_log(connection, row["id"], row["sequence"])
    return compare(one, other, Cohort.of(log, repeats=other.repeats))
