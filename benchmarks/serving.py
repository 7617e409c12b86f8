"""Calls a second through HTTP: beside LitServe, and each kind of call beside an inline diagnosis."""

import os
import signal
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx

from app.core.cognitive.data.simulation import Simulation, simulate
from benchmarks import calls, common, load, stores
from benchmarks.common import against
from benchmarks.load import Calls
from tests.support.records import students, table
from tests.support.servers import eventually, free_port
from tests.support.service import Service

LITSERVE_MODES = ("plain", "fast-queue", "batched", "batched fast-queue")
BATCH, PREDICTIONS, ROUNDS = 1000, 10_000, 3


def train(service: Service, cohort: Simulation, bank: Simulation) -> dict[str, str]:
    """What to call each model."""
    stores.upload(service, "cohort", cohort)
    stores.upload(service, "bank", bank)
    service.call("POST", "/datasets/r/records?label=outcome&positive=pass&id=student", content=table(students(5000)))
    names = {}
    for model, dataset, backbone in (
        ("irt", "cohort", "irt"),
        ("auto", "cohort", "auto"),
        ("bank", "bank", "concept"),
        ("records", "r", "auto"),
    ):
        service.run_job("pipeline", dataset=dataset, model=model, backbone=backbone)
        chosen = service.call("GET", f"/models/{model}/versions/1")["settings"]["backbone"]
        names[model] = f"`{chosen}`" + ", which `auto` chose" * (backbone == "auto")
    return names | {"bank": "Large bank"}


def best_rates(*each: Callable[[], float]) -> list[float]:
    """They take turns, so that a slow spell of the machine falls on all."""
    return [max(rates) for rates in zip(*([measure() for measure in each] for _ in range(ROUNDS)), strict=True)]


@contextmanager
def litserve(peers: str, bundle: bytes, key: str, mode: str) -> Iterator[int]:
    """Gives its port."""

    def ready() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", headers={"X-API-Key": key}, trust_env=False).is_success
        return False

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bundle").write_bytes(bundle)
        command = [peers, common.PEERS / "serve_litserve.py", f"{folder}/bundle", str(port := free_port()), key]
        with subprocess.Popen([*command, *mode.split()], start_new_session=True, stdout=subprocess.DEVNULL) as process:
            try:
                eventually(ready)
                yield port
            finally:
                os.killpg(process.pid, signal.SIGKILL)


def beside_litserve(service: Service, key: str, model: str, cohort: Simulation, peers: str) -> Iterator[list[object]]:
    bundle = service.client.get(f"/models/{model}/versions/2/bundle").content
    inline, found = calls.one_by_one("/diagnose", model, calls.with_responses(cohort, 200)), {16: [], 1: []}
    for mode in LITSERVE_MODES:
        with litserve(peers, bundle, key, mode) as port:
            for connections, runs in found.items():
                rates = (partial(load.rate, at, key, inline, connections=connections) for at in (port, service.port))
                runs.append((*best_rates(*rates), mode))
    for connections, runs in found.items():
        theirs, ours, mode = max(runs)
        yield [
            connections,
            f"{ours:,.0f}",
            f"{theirs:,.0f}",
            mode,
            against(ours / theirs, least=3 if connections > 1 else 2.5),
        ]


def single_calls(service: Service, key: str, model: str, cohort: Simulation) -> list[str]:
    kinds = (
        calls.one_by_one("/diagnose", model, calls.with_responses(cohort, 200)),
        calls.one_by_one("/diagnose", model, calls.with_ids(cohort, 5000)),
        calls.sittings(model),
    )
    inline, by_id, step = best_rates(*(partial(load.rate, service.port, key, kind) for kind in kinds))
    recommended = load.rate(service.port, key, calls.one_by_one("/recommend", model, calls.with_ids(cohort, 5000)))
    return [
        f"{inline:,.0f}",
        f"{by_id:,.0f} ({against(by_id / inline, least=0.5)})",
        f"{step:,.0f} ({against(step / inline, least=0.25)})",
        f"{recommended:,.0f}",
    ]


def lists(service: Service, key: str, cohort: Simulation, names: dict[str, str]) -> Iterator[list[str]]:
    def row(what: str, model: str, single: Callable[[], Calls], many: Callable[[], Calls], size: int) -> list[str]:
        rate = partial(load.rate, service.port, key)
        one, listed = best_rates(partial(rate, single), partial(rate, many, connections=1))
        ratio = against(listed * size / one, least=10 if size == BATCH else 50)
        return [what, names[model], f"{one:,.0f}", f"{listed * size:,.0f}", ratio]

    for what, learners in (("inline", calls.with_responses(cohort, BATCH)), ("by id", calls.with_ids(cohort, BATCH))):
        many = calls.in_lists("/diagnose/batch", "auto", "learners", learners, BATCH)
        yield row(f"Diagnoses, {what}", "auto", calls.one_by_one("/diagnose", "auto", learners), many, BATCH)
    for model, field, items in (
        ("auto", "pairs", calls.pairs(cohort, PREDICTIONS)),
        ("records", "records", students(PREDICTIONS, seed=1)),
    ):
        single, many = (calls.in_lists("/predict", model, field, items, size) for size in (1, PREDICTIONS))
        yield row(f"Predictions of {field}", model, single, many, PREDICTIONS)


def section(options: Namespace) -> Iterator[str]:
    cohort = simulate(5000, 244, 30, concepts=9, concept_spread=0.7)
    bank = simulate(200, 50_000, 5000, concepts=300, concept_spread=0.7)
    beside, singles, listed = [], [], []
    for store in stores.STORES:
        with stores.service_on(store) as service:
            names, key = train(service, cohort, bank), stores.key_for(service, "diagnose", "sessions")
            for model in ("irt", "auto") if store == "SQLite" else ():
                beside += ([names[model], *row] for row in beside_litserve(service, key, model, cohort, options.peers))
            for model, own in (("irt", cohort), ("auto", cohort), ("bank", bank)):
                singles.append([store, names[model], *single_calls(service, key, model, own)])
            listed += ([store, *row] for row in lists(service, key, cohort, names))
    yield "## Serving"
    yield (
        "Calls a second to one API process, with a key, a log line for each call, and the load generator on the same "
        f"cores. Each figure is the best of {ROUNDS} runs that take turns with those that it is set against. The fair "
        "versions are of 5,000 simulated learners with 30 responses each, 244 exercises and 9 concepts."
    )
    yield (
        "LitServe runs fairdiag's own validation and scorer, in the fastest of four modes: with and without its fast "
        "queue and its batching. Each call has 30 inline responses. The targets are 3 and 2.5 times its rate."
    )
    yield common.table(["Backbone", "Connections", "fairdiag", "LitServe", "Its mode", "Ratio"], beside)
    yield (
        "On 16 connections, the targets are half the inline rate by `learner_id`, and a quarter for a session's step. "
        "The large bank has 50,000 exercises in 300 concepts. Its logged learners have 5,000 responses each, and its "
        "inline calls still have 30."
    )
    yield common.table(["Store", "Model", "Inline", "By `learner_id`", "Session step", "`/recommend`"], singles)
    yield (
        f"Items a second, as single calls on 16 connections, and as lists of {BATCH:,} learners or {PREDICTIONS:,} "
        "predictions on one. The targets are 10 and 50 times."
    )
    yield common.table(["Store", "Items", "Backbone", "Singly", "In lists", "Ratio"], listed)
