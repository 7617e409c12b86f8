"""Each job's time and memory at one size and at ten times that."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from app.core.cognitive.data.simulation import simulate
from benchmarks import common, jobs, stores
from benchmarks.common import against
from tests.support.service import Service
from tests.support.simulated_records import simulate as simulate_records

FACTOR = 10
MOST_TIME, MOST_MEMORY = 12, 10
DATASET = "scaled"
KINDS = ("pretrain", "group-inference", "fair-train")
LOG_BACKBONES = ("irt", "mirt", "concept", "ncdm", "auto")


@dataclass(frozen=True)
class Shape:
    title: str
    unit: str
    size: int
    """The smaller of the two."""
    backbones: tuple[str, ...]
    upload: Callable[[Service, int], None]


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: int


def wide_bank(service: Service, responses: int) -> None:
    stores.upload(service, DATASET, simulate(responses // 100, 50_000, 100, concepts=300, concept_spread=0.5))


def long_histories(service: Service, responses: int) -> None:
    stores.upload(service, DATASET, simulate(responses // 5000, 6000, 5000, concepts=100, concept_spread=0.5))


def records(service: Service, count: int) -> None:
    jobs.upload_records(service, DATASET, simulate_records(count).records)


SHAPES = (
    Shape("A bank of 50,000 exercises in 300 concepts", "responses", 200_000, LOG_BACKBONES, wide_bank),
    Shape("Learners with 5,000 responses each", "responses", 200_000, LOG_BACKBONES, long_histories),
    Shape("Records of six columns", "records", 100_000, ("mlp", "autoint", "auto"), records),
)


def section(options: Namespace) -> Iterator[str]:
    yield "## Ten times the data"
    yield (
        "Each job runs once through the queue on SQLite, on simulated data of two sizes. A larger log has more "
        "learners and the same bank. Memory is the worker's peak resident size, libraries included, and each size "
        f"gets a new worker that runs the jobs in the table's order. The targets are at most {MOST_TIME}x the time "
        f"and {MOST_MEMORY}x the memory. Time can grow more slowly than the data: some work depends only on the "
        "bank, some takes a sample, and networks stop when their held-out loss does."
    )
    auto_rows = []
    for shape in SHAPES:
        sizes, costs = (shape.size, shape.size * FACTOR), []
        for size in sizes:
            with stores.service_on("SQLite") as service:
                shape.upload(service, size)
                costs.append(found := dict(run_jobs(service, shape.backbones)))
                seconds = {backbone: found[backbone, "pretrain"].seconds for backbone in shape.backbones}
                auto_rows.append([shape.title, f"{size:,}", *jobs.auto_cells(service, DATASET, "auto", seconds)])
        yield f"### {shape.title}"
        header = ["Backbone", "Job", *(f"{size:,} {shape.unit}" for size in sizes), "Time", "Memory"]
        yield common.table(header, (row(*key, costs[0][key], costs[1][key]) for key in costs[0]))
    yield "### `auto` on these shapes"
    yield common.table(["Data", "Size", *jobs.AUTO_HEADER], auto_rows)


def run_jobs(service: Service, backbones: tuple[str, ...]) -> Iterator[tuple[tuple[str, str], Cost]]:
    """The three jobs of each backbone, for a model of its name."""
    for backbone in backbones:
        fields: dict[str, object] = {"dataset": DATASET, "backbone": backbone}
        for kind in KINDS:
            with common.peak_memory(service.worker().pid) as memory:
                seconds, result = jobs.timed(service, kind, model=backbone, **fields)
            fields = {"base_version": result["version"]} if kind == "pretrain" else result
            yield (backbone, kind), Cost(seconds, max(memory))


def row(backbone: str, kind: str, small: Cost, large: Cost) -> list[str]:
    return [
        f"`{backbone}`",
        f"`{kind}`",
        *(f"{cost.seconds:.2f} s, {cost.memory / 1e9:.2f} GB" for cost in (small, large)),
        against(large.seconds / small.seconds, most=MOST_TIME),
        against(large.memory / small.memory, most=MOST_MEMORY),
    ]
