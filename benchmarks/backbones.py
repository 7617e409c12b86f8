"""Every backbone's accuracy, and how often its intervals hold the truth."""

import csv
import gzip
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.data.attempts import Attempts, Log
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.data.simulation import simulate
from app.core.cognitive.pipeline import pretrain
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.evaluation import accuracy
from benchmarks.common import arguments, print_table
from tests.support.banks import true_mastery

NAMES = (*BACKBONES, "auto")
SETS = ("assist2009", "junyi", "ecpe", "timss2011_aut")
PUBLISHED = {"EduCDM's NCDM, as published": 0.752, "EduCDM's KaNCD, as published": 0.768}
Rows = NDArray[np.str_]


@dataclass(frozen=True)
class Split:
    """A log to train on, and held-out responses. An exercise that the log lacks has the index one past its last."""

    log: Log
    q_pairs: list[tuple[str, str]]
    test: Attempts

    @classmethod
    def of(cls, train: Rows, test: Rows, q_pairs: list[tuple[str, str]]) -> Self:
        learner_ids, exercise_ids = np.union1d(train[:, 0], test[:, 0]), np.unique(train[:, 1])

        def attempts(rows: Rows) -> Attempts:
            known = np.isin(rows[:, 1], exercise_ids)
            exercise = np.where(known, exercise_ids.searchsorted(rows[:, 1]), len(exercise_ids)).astype(np.int32)
            learner = learner_ids.searchsorted(rows[:, 0]).astype(np.int32)
            return Attempts(learner, exercise, rows[:, 2].astype(float) == 1)

        return cls(Log(learner_ids.tolist(), exercise_ids.tolist(), attempts(train)), q_pairs, attempts(test))

    @classmethod
    def at_random(cls, folder: Path) -> Self:
        rows, q_rows = read(folder / "responses.csv.gz"), read(folder / "q_matrix.csv.gz")
        held_out = np.random.default_rng(11).random(len(rows)) < 0.2
        return cls.of(rows[~held_out], rows[held_out], [(exercise, concept) for exercise, concept in q_rows.tolist()])

    @classmethod
    def as_published(cls, folder: Path) -> Self:
        """Like EduCDM's figures, this does not train on the validation file."""
        train, test, items = (read(folder / f"a0910-{name}.csv") for name in ("train", "test", "item"))
        return cls.of(train, test, [(name, str(code)) for name, codes in items.tolist() for code in json.loads(codes)])

    def trained(self, backbone: str) -> tuple[ResponseScorer, Responses]:
        """A scorer, and the evidence of every learner."""
        scorer = ResponseScorer(pretrain(Cohort.of(self.log, self.q_pairs), backbone=backbone).model)
        return scorer, scorer.evidence(self.log.attempts, len(self.log.learner_ids))


def read(path: Path) -> Rows:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return np.array(list(csv.reader(file))[1:])


def auc(score: NDArray[np.float32], correct: NDArray[np.bool_]) -> float:
    return accuracy.auc(score, correct) or 0.0


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}")
    print_table(header, rows)


def copied_learners(split: Split) -> NDArray[np.bool_]:
    """Those who share 20 or more wrong answers with another learner, and agree on 98% of what both answered."""
    sides, shape = (split.log.attempts, split.test), (len(split.log.learner_ids), len(split.log.exercise_ids) + 1)
    known = [side.take(side.exercise < shape[1] - 1) for side in sides]
    learner, exercise, correct = map(
        np.concatenate, zip(*((a.learner, a.exercise, a.correct) for a in known), strict=True)
    )
    right, wrong = (csr_array((mask.astype(np.int32), (learner, exercise)), shape) for mask in (correct, ~correct))
    both_right, both_wrong, shared = ((side @ side.T).toarray() for side in (right, wrong, right + wrong))
    np.fill_diagonal(both_wrong, 0)
    copied: NDArray[np.bool_] = ((both_wrong >= 20) & (both_right + both_wrong >= 0.98 * shared)).sum(1) > 0
    return copied


def degree_of_agreement(scorer: ResponseScorer, evidence: Responses, test: Attempts) -> float:
    """Of two learners who differ on a held-out exercise, how often the one who is right has the higher mastery.

    Pairs are pooled within each concept, and the concepts are averaged.
    """
    mastery, q_matrix = scorer.diagnose(evidence).share_right[:, 1:], scorer.model.backbone.q_matrix
    agreed, pairs = np.zeros((2, mastery.shape[1]))
    for exercise, concept in zip(q_matrix.exercise.tolist(), q_matrix.concept.tolist(), strict=True):
        own = test.take(np.flatnonzero(test.exercise == exercise))
        lead = mastery[own.learner[own.correct], concept, None] - mastery[own.learner[~own.correct], concept]
        agreed[concept] += np.sum(lead > 0)
        pairs[concept] += np.sum(lead != 0)
    return float(np.mean(agreed[pairs > 0] / pairs[pairs > 0]))


def on_public_sets(splits: dict[str, Split]) -> None:
    rows = {name: [f"`{name}`"] for name in NAMES}
    for split in splits.values():
        for name in NAMES:
            scorer, evidence = split.trained(name)
            chance = scorer.predict(evidence, split.test.learner, split.test.exercise).probability
            chosen = f" (`{scorer.model.backbone.name}`)" if name == "auto" else ""
            rows[name].append(f"{auc(chance, split.test.correct):.4f}{chosen}")
    show("AUC on a random fifth", ["Backbone", *splits], rows.values())


def on_published_split(split: Split) -> None:
    copied, test = copied_learners(split), split.test
    single, bank, rows = ~copied[test.learner], np.arange(len(split.log.exercise_ids), dtype=np.int32), []
    for name in NAMES:
        scorer, evidence = split.trained(name)
        chance = scorer.predict(evidence, test.learner, test.exercise).probability
        some = evidence.of_learners(torch.arange(evidence.learner_count) % 10 == 0)
        learner = np.arange(some.learner_count, dtype=np.int32).repeat(len(bank))
        whole_bank = scorer.predict(some, learner, np.tile(bank, some.learner_count)).probability
        gap = np.abs(whole_bank.reshape(-1, len(bank)).mean(1) - scorer.diagnose(some).share_right[:, 0])
        figures = auc(chance, test.correct), auc(chance[single], test.correct[single])
        rows.append(
            [f"`{name}`", *(f"{figure:.3f}" for figure in (*figures, degree_of_agreement(scorer, evidence, test)))]
        )
        rows[-1].append(f"{gap.mean():.3f}, {gap.max():.3f}")
    rows += [[name, f"{figure:.3f}", "", "", ""] for name, figure in PUBLISHED.items()]
    header = ["Backbone", "AUC", "AUC without copied learners", "DOA", "Proficiency gap: mean, largest"]
    show("EduCDM's split of assist2009", header, rows)
    print(f"{copied.sum()} of {len(copied)} learners are copies, with {1 - single.mean():.0%} of the test responses.\n")


def on_simulations() -> None:
    cohorts = {
        "No offsets": simulate(3000, 60, 30, concepts=6),
        "Offsets": simulate(3000, 60, 30, concepts=6, concept_spread=0.6),
        "Offsets, two concepts an exercise": simulate(1500, 300, 200, concepts=6, concepts_each=2, concept_spread=0.8),
    }
    rising, rows = simulate(1000, 400, 200, concepts=6, gain=1), []
    for name in NAMES:
        rows.append([f"`{name}`"])
        for truth in cohorts.values():
            scorer, evidence = Split(truth.log, truth.q_pairs, truth.log.attempts).trained(name)
            found = scorer.diagnose(evidence)
            ability = np.abs(found.ability - truth.ability) / found.ability_standard_error
            mastery = np.abs(found.share_right[:, 1:] - true_mastery(truth)) / found.standard_error[:, 1:]
            rows[-1].append(f"{np.mean(ability < 1.645):.0%}, {np.mean(mastery < 1.645):.0%}")
        scorer, evidence = Split(rising.log, rising.q_pairs, rising.log.attempts).trained(name)
        weighted, equal = (
            scorer.diagnose(e).ability - rising.ability for e in (evidence, replace(evidence, weight=None))
        )
        rows[-1].append(f"{np.linalg.norm(weighted) / np.linalg.norm(equal):.2f}")
    show("Cover of 90% intervals (ability, mastery)", ["Backbone", *cohorts, "Error with recency over without"], rows)


def main() -> None:
    options = arguments(__doc__).parse_args()
    on_public_sets({name: Split.at_random(options.data / name) for name in SETS})
    on_published_split(Split.as_published(options.data / "as_published"))
    on_simulations()


if __name__ == "__main__":
    main()
