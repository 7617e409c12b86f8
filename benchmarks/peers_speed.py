"""The core's speed beside EduCDM, catsim and fairlearn, in process and on one thread."""

import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from app.core.cognitive.adaptive.candidates import simulated
from app.core.cognitive.adaptive.rules import Rules
from app.core.cognitive.adaptive.sittings import sit
from app.core.cognitive.adaptive.step import AdaptiveTest
from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.linking.scale import Normal
from app.core.evaluation.audit.auditor import RESAMPLES, Auditor
from app.core.evaluation.audit.inputs import Attribute
from app.core.progress import ignore
from app.core.tabular import pipeline
from app.core.tabular.data.table import Categorical, Numeric, Records
from benchmarks import adaptive, backbones, records, records_data
from benchmarks.common import against, run_peer, table
from tests.support.cohorts import predicted_cohort

PREDICTIONS = 200_000
PEER_RESAMPLES = 2

Rows = Iterator[Sequence[object]]


def section(options: Namespace) -> Iterator[str]:
    yield "## Beside EduCDM, catsim and fairlearn"
    yield "Both sides are called in process, from arrays. Times are CPU time on one thread."
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield from _comparisons(options.data, options.peers)
    finally:
        torch.set_num_threads(threads)


def _comparisons(data: Path, peers: str) -> Iterator[str]:
    yield "### Backbones beside EduCDM"
    yield (
        "Both train on 80% of timss2011_aut. EduCDM runs at its default learning rates with batches of 256, and MIRT "
        "has eight dimensions. It stops after five epochs without gain or at 150, and its evaluation is not timed. "
        "Tuning it would narrow the gap. fairdiag's time is one whole fit and the scoring of every learner."
    )
    header = ["Backbone", "EduCDM's best AUC", "Its time to within 0.001", "fairdiag's AUC", "Its time", "Speed-up"]
    yield table(header, beside_educdm(data, peers))
    yield "### An adaptive step beside catsim"
    yield (
        f"The time is for scoring one answer and choosing one exercise, in tests of {adaptive.LENGTH} on a 2PL bank. "
        "Both get the same simulated candidates and answers, and set up their test once. catsim uses "
        "`MaxInfoSelector` and `NumericalSearchEstimator` at their defaults. That estimator has no prior, while "
        "fairdiag's prior is the true one here. Errors are root mean squares, in standard deviations of ability."
    )
    yield table(
        ["Bank", "Candidates", "catsim", "Its error", "fairdiag", "Its error", "Speed-up"], beside_catsim(peers)
    )
    yield "### Records beside fairlearn"
    yield (
        "Each is one 80/20 split. [The records page](records-method.md#measured-figures) defines the gaps, and has "
        "fairdiag's means over five splits. Its pipeline includes `auto` and the search for alpha, and has no "
        "attribute. ExponentiatedGradient runs over LightGBM with its defaults, the equalized-odds constraint and the "
        "true attribute. The speed-up is the pipeline's over it, and the base model's over LightGBM."
    )
    yield table(["Data", "Method", "Time", *records.FIGURES, "Speed-up"], beside_reductions(data, peers))
    yield "### The audit beside fairlearn"
    yield (
        f"Both start from {PREDICTIONS:,} predictions in two groups. fairdiag gives all five gaps with intervals, and "
        "each group's AUC and calibration. It resamples people, from four sums each. fairlearn's `MetricFrame` gives "
        f"three rates and resamples rows. It is timed on the data and {PEER_RESAMPLES} resamples, which cost the same "
        f"each, and that time is scaled to {RESAMPLES:,} resamples."
    )
    header = ["Predictions", "fairdiag", "fairlearn, as timed", "Scaled", "Speed-up", "EO by each"]
    yield table(header, beside_metric_frame(peers))


def beside_educdm(data: Path, peers: str) -> Rows:
    split, names = backbones.Split.at_random(data / "timss2011_aut"), ("irt", "mirt", "ncdm")
    cohort, test = Cohort.of(split.log, split.q_pairs), split.test
    q_matrix = np.zeros((len(cohort.exercise_ids) + 1, len(cohort.q_matrix.concept_ids)), np.float32)
    q_matrix[cohort.q_matrix.exercise, cohort.q_matrix.concept] = 1
    train, held_out = (np.stack([side.learner, side.exercise, side.correct]) for side in (split.log.attempts, test))
    arrays = {"train": train, "test": held_out, "q_matrix": q_matrix, "learners": len(cohort.learner_ids)}
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda name: run_peer(peers, "run_educdm.py", name, **arrays), names))
    torch.optim.Adam([torch.zeros(1)])  # as for the peer: the first optimiser imports much of torch
    for name, epochs in zip(names, runs, strict=True):
        best = max(reached for _, reached in epochs)
        theirs = next(seconds for seconds, reached in epochs if reached >= best - 0.001)
        own, started = Cohort.of(split.log, split.q_pairs), time.process_time()
        backbone = BACKBONES[name].fit(own.responses, own.q_matrix, ignore)
        learners, ours = backbone.infer(own.responses), time.process_time() - started
        logits = backbone.logits(learners, torch.as_tensor(test.learner), torch.as_tensor(test.exercise))
        reached = backbones.auc(logits.numpy(), test.correct)
        ratio = f"{theirs / ours:,.0f}x" if reached >= best else "AUC not reached"
        yield f"`{name}`", f"{best:.4f}", f"{theirs:.1f} s", f"{reached:.4f}", f"{ours:.2f} s", ratio


def beside_catsim(peers: str) -> Rows:
    for size, count in ((100, 400), (10_000, 80)):
        scorer, items = adaptive.drawn_bank(size, Normal())
        candidates, test = list(simulated(scorer, count)), AdaptiveTest(scorer, Rules(max_exercises=adaptive.LENGTH))
        truth, sheets = [one.ability for one in candidates], np.array([one.correct for one in candidates])
        peer = run_peer(peers, "run_catsim.py", str(adaptive.LENGTH), items=items[:, :2], correct=sheets)
        began = time.process_time()
        found = [one.last.ability for one in sit(test, candidates, counted=False)]
        seconds = (time.process_time() - began) / (count * adaptive.LENGTH)
        theirs = f"{peer['seconds'] * 1e6:,.0f} us", adaptive.rms(peer["abilities"], truth)
        ours = f"{seconds * 1e6:,.0f} us", adaptive.rms(found, truth)
        yield f"{size:,}", count, *theirs, *ours, against(peer["seconds"] / seconds)


def beside_reductions(data: Path, peers: str) -> Rows:
    for name in records.SETS:
        train, test = records_data.read(data, name).split(records.FIRST_SPLIT)
        started = time.process_time()
        base, pretrained = pipeline.pretrain(train.records).model, time.process_time()
        fair = pipeline.fair_train(base, train.records, pipeline.infer_groups(base, train.records).groups).model
        pairs = (
            ("LightGBM", "lightgbm", "fairdiag's base model", base, pretrained - started),
            ("ExponentiatedGradient", "reduction", "fairdiag's pipeline", fair, time.process_time() - started),
        )
        for their_title, method, title, model, seconds in pairs:
            theirs, figures = _fit_peer(peers, method, train, test)
            yield name, their_title, f"{theirs:.1f} s", *(f"{figure:.3f}" for figure in figures), ""
            ours = (f"{figure:.3f}" for figure in records.judge(model, test))
            yield name, title, f"{seconds:.1f} s", *ours, against(theirs / seconds)


def _fit_peer(
    peers: str, method: str, train: records_data.People, test: records_data.People
) -> tuple[float, list[float]]:
    """The seconds that the peer takes to fit, and its figures."""

    def matrix(own: Records) -> NDArray[np.float64]:
        return np.column_stack([c.values if isinstance(c, Numeric) else c.codes for c in own.table.columns.values()])

    found = run_peer(
        peers,
        "fit_fairlearn.py",
        method,
        features=np.vstack([matrix(train.records), matrix(test.records)]),
        categorical=np.flatnonzero([isinstance(c, Categorical) for c in train.records.table.columns.values()]),
        label=train.records.label.astype(int),
        attribute=train.attribute,
    )
    return found["seconds"], test.judge(np.array(found["chance"]), np.array(found["predicted"]))


def beside_metric_frame(peers: str) -> Rows:
    for title, each in (("25 for each learner", 25), ("One for each record", 1)):
        people = PREDICTIONS // each
        judged, codes = predicted_cohort([people // 2] * 2, [0, 0.5], each, np.random.default_rng(0))
        started = time.process_time()
        ours = Auditor(judged, people).audit([Attribute("group", ["a", "b"], codes)])["attributes"]["group"]
        seconds = time.process_time() - started
        arrays = {"label": judged.label, "predicted": judged.predicted, "group": codes[judged.person]}
        peer = run_peer(peers, "audit_fairlearn.py", str(PEER_RESAMPLES), **arrays)
        scaled = peer["seconds"] * (RESAMPLES + 1) / (PEER_RESAMPLES + 1)
        times = f"{seconds:.2f} s", f"{peer['seconds']:.1f} s", f"{scaled:,.0f} s"
        yield title, *times, f"{scaled / seconds:,.0f}x", f"{ours['eo']['value']:.5f}, {peer['eo']:.5f}"
