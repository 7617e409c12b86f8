"""A dataset that is built one event at a time, beside the same log uploaded whole."""

import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import count

from app.core.cognitive.data.simulation import simulate
from benchmarks import calls, common, load, stores
from benchmarks.common import against, fastest
from tests.support.service import Service, unique

EVENTS, EACH = 100_000, 25


def uses(service: Service, key: str, dataset: str, learners: list[dict[str, object]]) -> list[str]:
    totals, _ = fastest(partial(service.call, "GET", f"/datasets/{dataset}"), 3)
    model = unique()
    trained, _ = fastest(partial(service.run_job, "pipeline", dataset=dataset, model=model, backbone="irt"), 2)
    rate = load.rate(service.port, key, calls.one_by_one("/diagnose", model, learners))
    return [f"{totals * 1e3:.0f} ms", f"{trained:.2f} s", f"{rate:,.0f}"]


def section(options: Namespace) -> Iterator[str]:
    cohort, built, used = simulate(EVENTS // EACH, 244, EACH), [], []
    for store in stores.STORES:
        with stores.service_on(store) as service:
            key, events = stores.key_for(service, "log", "train", "diagnose"), calls.events("events", cohort)
            began, sent = time.perf_counter(), count(1)
            first = len(
                load.run(service.port, key, events, lambda sent=sent: next(sent) > EVENTS // 10, connections=16)
            )
            tenth = (time.perf_counter() - began) * EVENTS / 10 / first
            alone = load.run(service.port, key, events, load.after(1), connections=1)
            load.run(service.port, key, events, lambda: False, connections=16)
            whole = time.perf_counter() - began
            assert service.call("GET", "/datasets/events")["rows"] == EVENTS
            growth = against(whole / tenth, most=12)
            built.append([store, f"{EVENTS / whole:,.0f}", growth, common.percentiles(alone)])
            stores.upload(service, "file", cohort)
            for dataset, how in (("events", "Event by event"), ("file", "As one file")):
                used.append([store, how, *uses(service, key, dataset, calls.with_ids(cohort, 4000))])
    yield "## One event at a time"
    yield (
        f"{EVENTS:,} responses of {EVENTS // EACH:,} learners are each uploaded alone, on 16 connections. Each is on "
        "the disk before it is acknowledged. The target for all of them is at most 12 times the first tenth's time."
    )
    yield common.table(["Store", "Uploads a second", "All / first tenth", "On one connection, p50 / p99"], built)
    yield common.table(["Store", "Uploaded", "Its totals", "`pipeline` with `irt`", "Diagnoses by id, a second"], used)
