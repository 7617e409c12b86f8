"""How often the audit's intervals cover the truth."""

import argparse

from app.core.evaluation.audit import gaps
from benchmarks.common import print_machine, print_table
from tests.support.cohorts import coverage

DESIGNS = {  # the groups' sizes, their mean abilities, and each person's number of predictions
    "2 groups of 150, no gap": ([150, 150], [0, 0], 15),
    "2 groups of 150, a gap": ([150, 150], [0, 0.6], 15),
    "groups of 30 and 500, no gap": ([30, 500], [0, 0], 15),
    "6 groups of 40 to 300, no gap": ([40, 60, 100, 150, 200, 300], [0] * 6, 15),
    "4 groups of 200, graded gaps": ([200] * 4, [0, 0.3, 0.6, 0.9], 15),
    "records: groups of 60 and 1,000, no gap": ([60, 1000], [0, 0], 1),
    "records: 2 groups of 1,000, a gap": ([1000, 1000], [0, 0.6], 1),
}


def main(cohorts: int = 1000) -> None:
    rows = (
        [title, *(f"{share:.1%}" for share in coverage(sizes, shifts, cohorts, each=each).values())]
        for title, (sizes, shifts, each) in DESIGNS.items()
    )
    print_table([f"Coverage over {cohorts:,} cohorts", *gaps.METRICS], rows)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_machine()
    main()
