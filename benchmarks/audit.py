"""The audit's speed beside fairlearn's bootstrap, and how often its intervals cover the truth."""

import argparse
import time
from collections.abc import Iterator

import numpy as np
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

from app.core.audit import gaps
from app.core.audit.inputs import Attribute
from app.core.audit.report import RESAMPLES, Auditor
from benchmarks.common import print_machine, print_table
from tests.support.cohorts import coverage, predicted_cohort

PREDICTIONS = 1_000_000
PEER_RESAMPLES = 2
DESIGNS = {  # the groups' sizes, their mean abilities, and each person's number of predictions
    "2 groups of 150, no gap": ([150, 150], [0, 0], 15),
    "2 groups of 150, a gap": ([150, 150], [0, 0.6], 15),
    "groups of 30 and 500, no gap": ([30, 500], [0, 0], 15),
    "6 groups of 40 to 300, no gap": ([40, 60, 100, 150, 200, 300], [0] * 6, 15),
    "4 groups of 200, graded gaps": ([200] * 4, [0, 0.3, 0.6, 0.9], 15),
    "records: groups of 60 and 1,000, no gap": ([60, 1000], [0, 0], 1),
    "records: 2 groups of 1,000, a gap": ([1000, 1000], [0, 0.6], 1),
}


def speed() -> Iterator[list[str]]:
    for title, each in (("40,000 learners x 25", 25), ("1,000,000 records", 1)):
        people = PREDICTIONS // each
        judged, codes = predicted_cohort([people // 2] * 2, [0, 0.5], each, np.random.default_rng(0))
        started = time.process_time()
        ours = Auditor(judged, people).audit([Attribute("group", ["a", "b"], codes)])["attributes"]["group"]
        seconds, started = time.process_time() - started, time.process_time()
        frame = MetricFrame(
            metrics={"tpr": true_positive_rate, "fpr": false_positive_rate, "rate": selection_rate},
            y_true=judged.label.astype(int),
            y_pred=judged.predicted.astype(int),
            sensitive_features=codes[judged.person],
            n_boot=PEER_RESAMPLES,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        )
        peer = time.process_time() - started
        scaled = peer * (RESAMPLES + 1) / (PEER_RESAMPLES + 1)  # it does the same work on the data and on each resample
        both = f"{ours['eo']['value']:.5f}, {frame.difference()['tpr']:.5f}"
        yield [title, f"{seconds:.2f} s", f"{peer:.1f} s", f"{scaled:.0f} s", f"{scaled / seconds:,.0f}x", both]


def main(cohorts: int = 1000) -> None:
    peer = f"fairlearn, {PEER_RESAMPLES} resamples"
    print_table(["Predictions", "fairdiag, 1,000 resamples", peer, "Scaled to 1,000", "Ratio", "EO by each"], speed())
    rows = (
        [title, *(f"{share:.1%}" for share in coverage(sizes, shifts, cohorts, each=each).values())]
        for title, (sizes, shifts, each) in DESIGNS.items()
    )
    print_table([f"Coverage over {cohorts:,} cohorts", *gaps.METRICS], rows)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_machine()
    main()
