"""Jobs timed as users run them, from submission to success."""

import io
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.csv

from app.core.tabular.data.table import Numeric, Records
from benchmarks import common
from tests.support.service import Service, unique

AUTO_TARGET = 1.5
AUTO_HEADER = ("`auto`", "It chose", "The slowest that it tried", "Ratio")


def upload_records(service: Service, name: str, records: Records) -> None:
    columns = {
        column: pa.array(own.values, from_pandas=True)
        if isinstance(own, Numeric)
        else pa.array(own.levels).take(pa.array(own.codes, mask=own.codes < 0))
        for column, own in records.table.columns.items()
    }
    pyarrow.csv.write_csv(pa.table({**columns, "label": records.label.astype(int)}), file := io.BytesIO())
    options = {"label": "label", "positive": "1", "keep": ",".join(columns)}
    service.call("POST", f"/datasets/{name}/records", params=options, content=file.getvalue())


def timed(service: Service, kind: str, **fields: object) -> tuple[float, dict[str, Any]]:
    """The seconds that a job takes, and its result."""
    return common.fastest(partial(service.run_job, kind, **fields), 1)


def pretraining_time(service: Service, dataset: str, backbone: str, repeats: int = 1) -> tuple[float, str]:
    """The least time of a `pretrain` job, each for a new model so that none is linked, and the last one's name."""
    models = [unique() for _ in range(repeats)]
    runs = [timed(service, "pretrain", dataset=dataset, model=model, backbone=backbone)[0] for model in models]
    return min(runs), models[-1]


def auto_cells(service: Service, dataset: str, model: str, seconds: dict[str, float], repeats: int = 1) -> list[str]:
    """For `AUTO_HEADER`. `auto` made `model`, and `seconds` has its time and those of backbones already timed."""
    version = service.call("GET", f"/models/{model}/versions/1")
    tried = [trial["backbone"] for trial in version["figures"]["backbone_trials"]]
    times = {name: seconds.get(name) or pretraining_time(service, dataset, name, repeats)[0] for name in tried}
    slowest = max(times, key=times.__getitem__)
    return [
        f"{seconds['auto']:.1f} s",
        f"`{version['settings']['backbone']}`",
        f"`{slowest}`, {times[slowest]:.1f} s",
        common.against(seconds["auto"] / times[slowest], most=AUTO_TARGET),
    ]
