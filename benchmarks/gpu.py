"""The core's three steps on a GPU, timed and held to the CPU's results: python -m benchmarks.gpu

It needs only torch, numpy, scipy and safetensors. Its exit status is 1 if the results differ.
"""

import argparse
import sys
import time
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import fair_train, infer_groups, pretrain
from app.core.devices import CPU

LEARNERS, EXERCISES, RESPONSES_EACH, CONCEPTS = 550_655, 244, 32, 8  # PISA 2018's size
TARGETS = {"irt": 2, "mirt": 10, "ncdm": 60}  # seconds, at that size
WARM_UP_LEARNERS = 2000
COMPARED_LEARNERS = 2000
# The largest differences that count as agreement. Devices round differently, and the search for alpha can then end a
# step apart.
TOLERANCES = {"AUC": 0.001, "Fair AUC": 0.001, "Chance": 0.005, "Fair chance": 0.01, "Share regrouped": 0.01}


@dataclass(frozen=True)
class Run:
    seconds: float
    figures: dict[str, Tensor]
    group: Tensor

    def differences(self, other: "Run") -> list[float]:
        """In the order of `TOLERANCES`."""
        largest = (float((own - other.figures[name]).abs().max()) for name, own in self.figures.items())
        return [*largest, float((self.group != other.group).double().mean())]


def simulated(learners: int) -> Cohort:
    truth = simulate(learners, EXERCISES, RESPONSES_EACH, concepts=CONCEPTS, concept_spread=0.3)
    return Cohort.of(truth.log, truth.q_pairs)


def run(cohort: Cohort, backbone: str, device: torch.device) -> Run:
    """Timed from arrays in main memory to a version's bytes and the groups there, which waits for the device."""
    attempts, pairs, began = cohort.attempts(), cohort.q_matrix.pairs(cohort.exercise_ids), time.perf_counter()
    responses = Responses.of(attempts, len(cohort.learner_ids), len(cohort.exercise_ids), device)
    moved = replace(cohort, responses=responses, q_matrix=QMatrix.of(pairs, cohort.exercise_ids, device))
    base = pretrain(moved, backbone=backbone)
    group = infer_groups(base.model, moved).group
    fair = fair_train(base.model, moved, group)
    content, group = fair.model.to_bytes(), group.cpu()
    seconds = time.perf_counter() - began
    model, some = ResponseModel.from_bytes(content), cohort.responses.run(0, min(COMPARED_LEARNERS, len(group)))
    logits = model.backbone.logits(model.backbone.infer(some), some.learner, some.exercise)
    assert model.fair is not None
    areas = (torch.tensor(made.held_out.auc) for made in (base, fair))
    chances = logits.sigmoid(), model.fair.logits(logits, some.learner, some.exercise).sigmoid()
    return Run(seconds, dict(zip(TOLERANCES, (*areas, *chances), strict=False)), group)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--learners", type=int, default=LEARNERS, help="the targets apply at the default")
    parser.add_argument("--backbones", nargs="+", choices=TARGETS, default=list(TARGETS))
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    torch.set_flush_denormal(True)  # as the worker does
    device, small, cohort = torch.device(options.device), simulated(WARM_UP_LEARNERS), simulated(options.learners)
    name = "the CPU" if device == CPU else torch.cuda.get_device_name(device)
    print(f"{len(cohort.responses):,} responses on {name}, with torch {torch.__version__}.")
    print("The last five columns are differences from the CPU's results; for chances, the largest.\n")
    header = ["Backbone", "Time", "Target", f"CPU, {torch.get_num_threads()} threads", *TOLERANCES]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    agreed = True
    for backbone in options.backbones:
        run(small, backbone, device)  # loads the device's kernels, as a worker's first job does
        found, reference = run(cohort, backbone, device), run(cohort, backbone, CPU)
        target = f"{TARGETS[backbone]} s, {'met' if found.seconds < TARGETS[backbone] else '**missed**'}"
        cells = [f"`{backbone}`", f"{found.seconds:.2f} s", target if options.learners == LEARNERS else "none"]
        cells.append(f"{reference.seconds:.2f} s")
        for difference, tolerance in zip(found.differences(reference), TOLERANCES.values(), strict=True):
            agreed &= difference <= tolerance
            cells.append(f"{difference:.1e}" if difference <= tolerance else f"**{difference:.1e}, over {tolerance}**")
        print(f"| {' | '.join(cells)} |", flush=True)
    sys.exit(0 if agreed else 1)


if __name__ == "__main__":
    main()
