"""The cost of an exposure cap, adaptive tests of real candidates, a bank's scores beside mirt's, and linking."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from app.core.cognitive.adaptive.candidates import replayed, simulated
from app.core.cognitive.adaptive.rules import Rules
from app.core.cognitive.adaptive.sittings import Outcome, sit
from app.core.cognitive.adaptive.step import AdaptiveTest, evidence_of
from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.data.attempts import Attempts, Log
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.linking.bank import bank_model
from app.core.cognitive.linking.scale import Normal
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.pipeline import pretrain
from app.core.cognitive.scoring.mastery import DiagnosisTable
from app.core.cognitive.scoring.scorer import ResponseScorer
from benchmarks.common import arguments, print_machine, print_table, read_log, run_peer

LENGTH = 20

Rows = Iterator[Sequence[object]]


def main() -> None:
    options = arguments(__doc__).parse_args()
    print_machine()
    print_table(["Bank", "Cap", "Most exposed", "Overlap", "Error"], exposure())
    print_table(["Order", "Exercises", "Error"], replay(options.data))
    print_table(["Prior", "Largest gap to mirt: ability", "Standard error"], scores(options.peers))
    print_table(
        ["Backbone", "Ability, unlinked", "Linked", "Proficiency, unlinked", "Linked", "True gain", "Found"], linking()
    )


def drawn_bank(size: int, prior: Normal, most_guessing: float = 0) -> tuple[ResponseScorer, NDArray[np.float64]]:
    """With its slopes, difficulties and guessing, (exercises, 3)."""
    random = np.random.default_rng(0)
    slope, difficulty = random.lognormal(0.2, 0.3, size), random.standard_normal(size)
    guessing, ids = random.uniform(0, most_guessing, size), [f"{index:05}" for index in range(size)]
    scorer = ResponseScorer(bank_model(ids, slope, -slope * difficulty, guessing, prior))
    return scorer, np.column_stack([slope, difficulty, guessing])


def rms(found: ArrayLike, truth: ArrayLike) -> str:
    return f"{np.sqrt(np.mean(np.square(np.subtract(found, truth)))):.3f}"


def exposure() -> Rows:
    ways = {"none": (None, 1, True), "0.25": (0.25, 1, True), "0.25, 100 at once": (0.25, 100, True)}
    for size in (100, 500):
        scorer, _ = drawn_bank(size, Normal())
        for name, (cap, together, counted) in (ways | {"0.25, no counts": (0.25, 1, False)}).items():
            test = AdaptiveTest(scorer, Rules(max_exercises=LENGTH, max_exposure=cap))
            found = Outcome.of(test, sit(test, simulated(scorer, 2000), together=together, counted=counted))
            yield size, name, f"{found.max_exposure:.3f}", f"{found.overlap:.2f}", f"{found.overall.error:.3f}"


def replay(data: Path) -> Rows:
    """200 real candidates who were left out of training, against their ability from all 100 answers."""
    log = read_log(data / "medical_admission" / "responses.csv.gz")
    rest = log.attempts.take(log.attempts.learner >= 200)
    training = Log(log.learner_ids[200:], log.exercise_ids, replace(rest, learner=rest.learner - 200))
    scorer, random = ResponseScorer(pretrain(Cohort.of(training), backbone="irt").model), np.random.default_rng(0)
    candidates = list(replayed(scorer, replace(log, attempts=log.attempts.take(log.attempts.learner < 200)), 200)[0])
    truth = [one.ability for one in candidates]
    for length in (10, 20):
        test = AdaptiveTest(scorer, Rules(max_exercises=length))
        yield "adaptive", length, rms([one.last.ability for one in sit(test, candidates)], truth)
    for length in (20, 35):
        sheets = [[(at, one.correct[at]) for at in random.permutation(100)[:length]] for one in candidates]
        yield "random", length, rms([test.step(sheet).ability for sheet in sheets], truth)


def scores(peers: str) -> Rows:
    """A 3PL bank of 30 exercises, and 200 candidates."""
    for prior in (Normal(), Normal(0.5, 1.3)):
        scorer, items = drawn_bank(30, prior, 0.25)
        sheets = np.array([one.correct for one in simulated(scorer, 200)])
        peer = run_peer(peers, "score_mirt.py", items=items, correct=sheets, prior=np.array([prior.mean, prior.sd]))
        found = [scorer.diagnose(scorer.evidence(evidence_of(list(enumerate(sheet))), 1)) for sheet in sheets]
        own = np.array([(one.ability[0], one.ability_standard_error[0]) for one in found]).T
        gaps = np.abs(own - [peer["ability"], peer["standard_error"]]).max(1)
        yield f"N({prior.mean:g}, {prior.sd:g}^2)", *(f"{gap:.1e}" for gap in gaps)


def linking() -> Rows:
    """The mean change, with the mean of its size, for the same answers to the 70 exercises that both versions have."""
    truth = simulate(9000, 130, 130, concepts=6, concept_spread=0.4)
    everything, random = truth.log.attempts, np.random.default_rng(0)
    # Choosing learners with a chance that rises as exp(0.55 x ability), up to a limit, moves the mean by about 0.5.
    tilt = np.exp(0.55 * truth.ability[2500:])
    stronger = 2500 + np.flatnonzero(random.random(len(tilt)) < tilt / np.exp(1.25))

    def log_of(learners: NDArray[np.intp], exercises: NDArray[np.intp], share: float) -> Log:
        kept = np.isin(everything.learner, learners) & np.isin(everything.exercise, exercises)
        own = everything.take(kept & (random.random(len(kept)) < share))
        places = (
            learners.searchsorted(own.learner).astype(np.int32),
            exercises.searchsorted(own.exercise).astype(np.int32),
        )
        ids = [truth.log.learner_ids[at] for at in learners], [truth.log.exercise_ids[at] for at in exercises]
        return Log(*ids, Attempts(*places, own.correct))

    def diagnosed(model: ResponseModel) -> DiagnosisTable:
        scorer = ResponseScorer(model)
        return scorer.diagnose(scorer.evidence(scorer.reindexed(probe.attempts, probe.exercise_ids), 500), [])

    def change(after: NDArray[np.float32], before: NDArray[np.float32]) -> str:
        return f"{np.mean(after - before):+.3f} ({np.abs(after - before).mean():.3f})"

    hardest, easier = map(np.sort, np.split(truth.intercept.argsort(), [30]))
    old = Cohort.of(log_of(np.arange(2000), easier, 0.4), truth.q_pairs)
    new = Cohort.of(log_of(stronger, np.union1d(easier[30:], hardest), 0.4), truth.q_pairs)
    probe, gain = (
        log_of(np.arange(2000, 2500), easier[30:], 0.3),
        truth.ability[stronger].mean() - truth.ability[:2000].mean(),
    )
    for name in BACKBONES:
        first = pretrain(old, backbone=name).model
        made = pretrain(new, backbone=name, link_to=first)
        before, both = diagnosed(first), [diagnosed(replace(made.model, scale=first.scale)), diagnosed(made.model)]
        abilities = [change(after.ability, before.ability) for after in both]
        shares = [change(after.share_right, before.share_right) for after in both]
        yield f"`{name}`", *abilities, *shares, f"{gain:.2f}", f"{made.model.scale.cohort.mean:.2f}"


if __name__ == "__main__":
    main()
