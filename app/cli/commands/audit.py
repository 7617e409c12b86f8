"""`fairdiag audit` and `fairdiag compare`. Both run on this machine alone, so attributes never leave it."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.commands import options
from app.cli.commands.local import PANEL
from app.cli.commands.options import FOR_GROUPS, FOR_READING, Given, option, taking

cli = typer.Typer()

GATE_FAILED = 3
"""The exit status where a gap is over --max-gap. Bad input has 1, and bad usage has 2."""

Attributes = Annotated[
    Path,
    typer.Option(
        help="The ids, and a column for each attribute. A sample of people will do.",
        exists=True,
        dir_okay=False,
        rich_help_panel=FOR_GROUPS,
    ),
]
GROUPS = options.ATTRIBUTES | {
    "intersect": option(list[str], "Also judge these together: gender,language.", FOR_GROUPS)
}


@cli.command(rich_help_panel=PANEL)
@taking(
    GROUPS,
    options.READING,
    options.LOG_LAYOUT,
    options.NO_HEADER,
    base=option(Path, "Other predictions of the same rows, or another bundle, to set against."),
    max_gap=option(float, f"Exit with status {GATE_FAILED} if an EO or NEO is wider."),
    gate_on=option(str, "What --max-gap limits: value, or the interval's low or high end."),
    resamples=option(int, "Of the bootstrap: 1000."),
    seed=option(int, "Of the bootstrap."),
    least_group=option(int, "A group of fewer people is too small to judge: 30.", FOR_GROUPS),
    id=option(str, "The column of learners' or records' ids.", FOR_READING),
    exercise=option(str, "The column of exercise ids.", FOR_READING),
    truth=option(str, "The column of what happened, if not correct or label.", FOR_READING),
    positive=option(str, "Its positive value, if not 1, true or yes.", FOR_READING),
    pass_mark=option(float, "The least score that counts as right.", FOR_READING),
    probability=option(str, "Judge this column of chances, not `predicted`.", FOR_READING),
    threshold=option(float, "Judge the chances at this threshold, not `predicted`.", FOR_READING),
)
def audit(
    given: Given,
    predictions: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Predictions, or else a bundle.")],
    attributes: Attributes,
    data: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False, help="What a bundle predicts.")] = None,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Measure the gaps between real groups, with intervals. Give PREDICTIONS, or a BUNDLE and its DATA."""
    from app.startup import running

    with running():
        from app.cli.local.audit import audit_files
        from app.cli.output.findings import showing
        from app.cli.output.progress import note
        from app.reports.audit import audit_page, gate_answer

        base = given.pop("base", None)
        with showing(html, predictions, attributes, data, base, as_json=as_json) as show:
            found = audit_files(predictions, attributes, data, base, given)
            show(found, audit_page(found))
        if as_json and "gate" in found and (verdict := gate_answer(found)).tone == "care":
            note(f"{verdict.question} {verdict.text}")  # or a pipeline's log would show only that it passed
    if "gate" in found and not found["gate"]["passed"]:
        raise typer.Exit(GATE_FAILED)


@cli.command(rich_help_panel=PANEL)
@taking(
    GROUPS,
    options.TRAINING_DATA,
    methods=option(str, "Which to run beside the base model, with commas between: all."),
    sweeps=option(str, "k, alpha and, for records, weights; or all. None if not given."),
    seeds=option(int, "How many random splits: 3."),
    backbone=option(str, "irt, mirt, ncdm, ...; for records mlp or autoint."),
    max_relative_auc_loss=option(float, "The loss of AUC at which gaps are compared: 0.025."),
)
def compare(
    given: Given, file: options.File, attributes: Attributes, as_json: options.Json = False, html: options.Html = None
) -> None:
    """Train every method and baseline on FILE, and set their accuracy against their gaps between real groups."""
    from app.startup import running

    with running() as settings:
        from app.cli.local.comparison import compare_files
        from app.cli.output.findings import showing
        from app.reports.compare import compare_page

        with showing(html, file, attributes, given.get("q_matrix"), as_json=as_json) as show:
            found = compare_files(settings, file, attributes, given)
            show(found, compare_page(found))
