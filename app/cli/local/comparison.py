"""`fairdiag compare`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic

import torch
from pydantic import BaseModel, Field

from app.cli.inputs import MAX_BYTES, opened, refuse_rest, take
from app.cli.local.attributes import attribute_options, join_attributes, join_records
from app.cli.local.training import response_trainer
from app.cli.output.progress import bars, note
from app.core.alpha import DEFAULT_BUDGET
from app.core.devices import choose_device
from app.core.evaluation.baselines.registry import BASE, RECORDS, RESPONSES, Catalogue
from app.core.evaluation.comparison.bench import B, Informed, Method
from app.core.evaluation.comparison.records import RecordBench
from app.core.evaluation.comparison.responses import ResponseBench
from app.core.evaluation.comparison.run import compare
from app.problems import InvalidRequestError
from app.services.records.forms import core_records, stored_form
from app.services.records.trainer import RecordTrainer
from app.services.training.requests import PipelineOptions
from app.settings import Settings
from app.tables.names import fold
from app.tables.readers.attributes import Joined
from app.tables.readers.records import RecordFile, RecordOptions


class CompareOptions(BaseModel):
    methods: str = "all"
    sweeps: str = ""
    seeds: int = Field(3, ge=1, le=100)
    max_relative_auc_loss: float = Field(DEFAULT_BUDGET, gt=0, le=0.5)


@dataclass(frozen=True)
class Prepared(Generic[B]):
    """Data that has been read and joined. `bench` takes a seed."""

    kind: str
    rows: int
    bench: Callable[[int], B]
    joined: Joined
    catalogue: Catalogue[B]


def compare_files(settings: Settings, path: Path, attributes: Path, given: dict[str, Any]) -> dict[str, Any]:
    options = take(given, CompareOptions)
    prepare = prepare_records if "label" in given else prepare_responses
    data: Prepared[Any] = prepare(
        path, attributes, given, options.max_relative_auc_loss, choose_device(settings.device)
    )
    methods = _chosen(data.catalogue.methods, f"{BASE.name},{options.methods}", "--methods")
    sweeps = _chosen(data.catalogue.sweeps, options.sweeps, "--sweeps")
    with bars() as start:
        found = compare(
            data.bench,
            data.joined.attributes,
            methods,
            sweeps,
            seeds=range(options.seeds),
            reference=data.catalogue.default,
            progress=start("Comparing"),
        )
    return found | {"source": {"file": path.name, "kind": data.kind, "rows": data.rows}, "join": data.joined.account}


def prepare_responses(
    path: Path, attributes: Path, given: dict[str, Any], budget: float, device: torch.device
) -> Prepared[ResponseBench]:
    grouping, model = attribute_options(given), take({"backbone": given.pop("backbone", "irt")}, PipelineOptions)
    learner, cohort = given.get("learner"), response_trainer(path, given, model, device).cohort
    joined = join_attributes(attributes, grouping, learner, cohort.learner_ids)
    return Prepared(
        "responses",
        len(cohort.responses),
        lambda seed: ResponseBench(cohort, model.backbone, budget, seed),
        joined,
        RESPONSES,
    )


def prepare_records(
    path: Path, attributes: Path, given: dict[str, Any], budget: float, device: torch.device
) -> Prepared[RecordBench]:
    grouping, model = attribute_options(given), take({"backbone": given.pop("backbone", "mlp")}, PipelineOptions)
    RecordTrainer.check_options(model)
    reading = take(given, RecordOptions)
    refuse_rest(given, "records")
    with opened(path) as file:
        found = RecordFile.read(file, reading, None, max_bytes=MAX_BYTES)
    joined, person = join_records(attributes, grouping, found)
    judged = {fold(name) for one in joined.attributes for name in one.name.split(" & ")}
    features = {name: values for name, values in found.features.items() if fold(name) not in judged}
    if not features:
        raise InvalidRequestError("Every feature is also an attribute. Choose the attributes with --attribute.")
    if dropped := [*found.ignored, *(name for name in found.features if name not in features)]:
        note(f"Not used as features: {', '.join(dropped)}")
    records, _ = core_records(stored_form(replace(found, features=features)))
    return Prepared(
        "records",
        len(records),
        lambda seed: RecordBench(records, person, model.backbone, budget, seed, device),
        joined,
        RECORDS,
    )


def _chosen(offered: Sequence[Method[B] | Informed[B]], text: str, flag: str) -> list[Method[B] | Informed[B]]:
    names, known = {name.strip() for name in text.split(",")} - {""}, dict.fromkeys(one.name for one in offered)
    if unknown := sorted(names - {*known, "all"}):
        raise InvalidRequestError(f"{flag}: there is no `{unknown[0]}` for this data. Choose from {', '.join(known)}.")
    return [one for one in offered if {one.name, "all"} & names]
