"""`fairdiag audit` and `fairdiag compare`. Both run on this machine alone, so attributes never leave it."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import flags
from app.cli.flags import READING, file_option, option
from app.cli.local import PANEL

cli = typer.Typer()

GROUPS, OUTPUT = "Attributes", "Output"
GATE_FAILED = 3
"""The exit status where a gap is over --max-gap. Bad input has 1, and bad usage has 2."""

Attributes = Annotated[
    Path, file_option("The ids, and a column for each attribute. A sample of people will do.", GROUPS)
]
Chosen = Annotated[list[str] | None, option("Judge only these columns. Repeat it, or use commas.", GROUPS)]
Intersect = Annotated[list[str] | None, option("Also judge these together: gender,language.", GROUPS)]
Bands = Annotated[int | None, option("How many bands a continuous attribute gets: 4.", GROUPS)]
AttributeId = Annotated[str | None, option("The column of ids in the file of attributes.", GROUPS)]
AttributeSheet = Annotated[str | None, option("The same for the file of attributes.", READING)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.", rich_help_panel=OUTPUT)]
Html = Annotated[
    Path | None, typer.Option(help="Also write a page with plots.", dir_okay=False, rich_help_panel=OUTPUT)
]


@cli.command(rich_help_panel=PANEL)
def audit(
    context: typer.Context,
    predictions: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Predictions, or else a bundle.")],
    attributes: Attributes,
    data: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False, help="What a bundle predicts.")] = None,
    base: Annotated[
        Path | None, file_option("Other predictions of the same rows, or another bundle, to set against.")
    ] = None,
    max_gap: Annotated[float | None, option(f"Exit with status {GATE_FAILED} if an EO or NEO is wider.")] = None,
    gate_on: Annotated[str | None, option("What --max-gap limits: value, or the interval's low or high end.")] = None,
    resamples: Annotated[int | None, option("Of the bootstrap: 1000.")] = None,
    seed: Annotated[int | None, option("Of the bootstrap.")] = None,
    attribute: Chosen = None,
    intersect: Intersect = None,
    bands: Bands = None,
    least_group: Annotated[int | None, option("A group of fewer people is too small to judge: 30.", GROUPS)] = None,
    attribute_id: AttributeId = None,
    id: Annotated[str | None, option("The column of learners' or records' ids.", READING)] = None,
    exercise: Annotated[str | None, option("The column of exercise ids.", READING)] = None,
    truth: Annotated[str | None, option("The column of what happened, if not correct or label.", READING)] = None,
    positive: Annotated[str | None, option("Its positive value, if not 1, true or yes.", READING)] = None,
    pass_mark: Annotated[float | None, option("The least score that counts as right.", READING)] = None,
    probability: Annotated[str | None, option("Judge this column of chances, not `predicted`.", READING)] = None,
    threshold: Annotated[float | None, option("Judge the chances at this threshold, not `predicted`.", READING)] = None,
    time: flags.Time = None,
    day_first: flags.DayFirst = None,
    layout: flags.Layout = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    attribute_sheet: AttributeSheet = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Measure the gaps between real groups, with intervals. Give PREDICTIONS, or a BUNDLE and its DATA."""
    from app.startup import running

    with running():
        from app.cli.auditing import audit_files
        from app.cli.findings import showing

        with showing(html, predictions, attributes, data, base, as_json=as_json) as show:
            given = flags.given(context, "predictions", "attributes", "data", "base", "as_json", "html")
            found = audit_files(predictions, attributes, data, base, given)
            from app.reports.audit import audit_page

            show(found, audit_page(found))
    if "gate" in found and not found["gate"]["passed"]:
        raise typer.Exit(GATE_FAILED)


@cli.command(rich_help_panel=PANEL)
def compare(
    context: typer.Context,
    file: flags.File,
    attributes: Attributes,
    methods: Annotated[str | None, option("Which to run beside the base model, with commas between: all.")] = None,
    sweeps: Annotated[str | None, option("k, alpha and, for records, weights; or all. None if not given.")] = None,
    seeds: Annotated[int | None, option("How many random splits: 3.")] = None,
    backbone: Annotated[str | None, option("irt, mirt, ncdm, ...; for records mlp or autoint.")] = None,
    max_relative_auc_loss: Annotated[float | None, option("The loss of AUC at which gaps are compared: 0.025.")] = None,
    attribute: Chosen = None,
    intersect: Intersect = None,
    bands: Bands = None,
    attribute_id: AttributeId = None,
    label: flags.Label = None,
    positive: flags.Positive = None,
    id: flags.IdColumn = None,
    categorical: flags.Categorical = None,
    columns: flags.Columns = None,
    q_matrix: flags.QMatrix = None,
    learner: flags.Learner = None,
    exercise: flags.Exercise = None,
    correct: flags.Correct = None,
    time: flags.Time = None,
    pass_mark: flags.PassMark = None,
    day_first: flags.DayFirst = None,
    layout: flags.Layout = None,
    concept: flags.Concept = None,
    exclude: flags.Exclude = None,
    keep: flags.Keep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    attribute_sheet: AttributeSheet = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Train every method and baseline on FILE, and set their accuracy against their gaps between real groups."""
    from app.startup import running

    with running() as settings:
        from app.cli.comparing import compare_files
        from app.cli.findings import showing
        from app.reports.compare import compare_page

        with showing(html, file, attributes, q_matrix, as_json=as_json) as show:
            found = compare_files(
                settings, file, attributes, flags.given(context, "file", "attributes", "as_json", "html")
            )
            show(found, compare_page(found))
