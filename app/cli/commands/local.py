"""The commands that run on this machine alone, with the service's core. So attributes never leave it."""

import sys
from typing import Any

import click

from app.cli.commands import options
from app.cli.commands.base import Section
from app.cli.commands.options import GROUPS, INPUT, LOGS, OUTPUT, READING, RECORDS, option

TEST, CANDIDATES = "The test", "Candidates"
GATE_FAILED = 3
"""The exit status where a gap is over --max-gap. Bad input has 1, and bad usage has 2."""

group = Section(help="On files, with no service")


@group.command()
@options.file
@option("--out", OUTPUT, "The bundle to write.", required=True)
@option("--base-out", OUTPUT, "Also write the base version here.")
@options.training
@option("--alpha", float, "The weight of L_fair. It is chosen if not given.")
@option("--method", str, "fairwisa; for records fairint or penalty.")
@option("--k", int, "The number of pseudo-groups.")
@option("--seed", int, "The same data and seed give the same bundle.")
@options.training_data
@option("--solver", str, "How groups are inferred: exact or gumbel.", LOGS)
@option("--repeats", str, "Which attempts count: encounters, first, latest or last-attempt.", LOGS)
@option("--half-life", str, "Of a response's weight: auto, none, or a number of later responses.", LOGS)
@option(
    "--without",
    str,
    "Switch off reconstructor, detection, interaction_constraint or prediction_constraint.",
    RECORDS,
    multiple=True,
)
@option("--attributes", INPUT, "For records: train FairInt as published, on one true attribute.", GROUPS)
@options.attribute_reading
def train(**given: Any) -> None:
    """Train a fair model on a response log or on records."""
    from app.startup import running

    with running() as settings:
        from app.cli.local.training import train_bundle

        train_bundle(settings, **given)


@group.command()
@options.bundle
@options.file
@options.out
@option("--pairs", INPUT, "Predict these pairs of learner and exercise, given FILE.", LOGS)
@options.log
@options.no_header
def predict(**given: Any) -> None:
    """Predict each record of FILE or, if FILE is a response log, diagnose each of its learners."""
    from app.startup import running

    with running():
        from app.cli.local.prediction import predict_file

        predict_file(**given)


@group.command()
@click.argument("predictions", type=INPUT, help="Predictions, or else a bundle.")
@click.argument("data", type=INPUT, required=False, help="What a bundle predicts.")
@options.json
@options.html
@option("--base", INPUT, "Other predictions of the same rows, or another bundle, to set against.")
@option("--max-gap", float, f"Exit with status {GATE_FAILED} if an EO or NEO is wider.")
@option("--gate-on", str, "What --max-gap limits: value, or the interval's low or high end.")
@option("--resamples", int, "Of the bootstrap: 1000.")
@option("--seed", int, "Of the bootstrap.")
@options.true_groups
@option("--least-group", int, "A group of fewer people is too small to judge: 30.", GROUPS)
@option("--id", str, "The column of learners' or records' ids.", READING)
@option("--exercise", str, "The column of exercise ids.", READING)
@option("--truth", str, "The column of what happened, if not correct or label.", READING)
@option("--positive", str, "Its positive value, if not 1, true or yes.", READING)
@option("--pass-mark", float, "The least score that counts as right.", READING)
@option("--probability", str, "Judge this column of chances, not `predicted`.", READING)
@option("--threshold", float, "Judge the chances at this threshold, not `predicted`.", READING)
@options.reading
@options.log_layout
@options.no_header
def audit(**given: Any) -> None:
    """Measure the gaps between real groups, with intervals. Give PREDICTIONS, or a BUNDLE and its DATA."""
    from app.startup import running

    with running():
        from app.cli.local.audit import audit_files

        if not audit_files(**given):
            sys.exit(GATE_FAILED)


@group.command()
@options.file
@options.json
@options.html
@option("--methods", str, "Which to run beside the base model, with commas between: all.")
@option("--sweeps", str, "k, alpha and, for records, weights; or all. None if not given.")
@option("--seeds", int, "How many random splits: 3.")
@option("--backbone", str, "irt, mirt, ncdm, ...; for records mlp or autoint.")
@option("--max-relative-auc-loss", float, "The loss of AUC at which gaps are compared: 0.025.")
@options.true_groups
@options.training_data
def compare(**given: Any) -> None:
    """Train every method and baseline on FILE, and set their accuracy against their gaps between real groups."""
    from app.startup import running

    with running() as settings:
        from app.cli.local.comparison import compare_files

        compare_files(settings, **given)


@group.command()
@options.bundle
@options.json
@options.html
@option("--settings saved", INPUT, "JSON, as POST /sessions takes. Options override it.", TEST)
@option("--max-exercises", int, "The test stops at this length: 20.", TEST)
@option("--min-exercises", int, "It does not stop on precision or a decision before this.", TEST)
@option("--target-standard-error", float, "Stop once the standard error is this low.", TEST)
@option("--cut-score", float, "The ability that passes.", TEST)
@option("--confidence", float, "How sure a pass or a fail must be: 0.95.", TEST)
@option("--concepts", str, "A concept to measure. Repeat it.", TEST, multiple=True)
@option("--quotas", str, "CONCEPT=2:5, =2: or =:5, for least and most. Repeat it.", TEST, multiple=True)
@option("--allowed-exercises", str, "Ask only these. Repeat it.", TEST, multiple=True)
@option("--excluded-exercises", str, "Never ask these. Repeat it.", TEST, multiple=True)
@option("--max-exposure", float, "The largest share who may see one exercise.", TEST)
@option("--candidates", int, "How many sit the test: 1000.", CANDIDATES)
@option("--ability-mean", float, "If not that of the version's cohort.", CANDIDATES)
@option("--ability-sd", float, "If not that of the version's cohort.", CANDIDATES)
@option("--replay", INPUT, "A response log, whose learners answer as they did.", CANDIDATES)
@option("--together", int, "How many take each step at the same instant: 1.", CANDIDATES)
@option("--stateless/--no-stateless", bool, "Control exposure with no counts, as /next-exercise does.", CANDIDATES)
@option("--seed", int, "The same seed gives the same report.", CANDIDATES)
@options.log
def simulate(**given: Any) -> None:
    """Try an adaptive test's settings on simulated or replayed candidates: its length, error, exposure and overlap."""
    from app.startup import running

    with running():
        from app.cli.local.simulation import simulate_test

        simulate_test(**given)
