"""`fairdiag simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import flags
from app.cli.evidence import Html, Json
from app.cli.flags import file_option, option
from app.cli.local import PANEL

cli = typer.Typer()

TEST, CANDIDATES = "The test", "Candidates"


@cli.command(rich_help_panel=PANEL)
def simulate(
    context: typer.Context,
    bundle: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `train`, or from a registry.")],
    settings: Annotated[Path | None, file_option("JSON, as POST /sessions takes. Options override it.", TEST)] = None,
    max_exercises: Annotated[int | None, option("The test stops at this length: 20.", TEST)] = None,
    min_exercises: Annotated[
        int | None, option("It does not stop on precision or a decision before this.", TEST)
    ] = None,
    target_standard_error: Annotated[float | None, option("Stop once the standard error is this low.", TEST)] = None,
    cut_score: Annotated[float | None, option("The ability that passes.", TEST)] = None,
    confidence: Annotated[float | None, option("How sure a pass or a fail must be: 0.95.", TEST)] = None,
    concepts: Annotated[list[str] | None, option("A concept to measure. Repeat it.", TEST)] = None,
    quotas: Annotated[list[str] | None, option("CONCEPT=2:5, =2: or =:5, for least and most. Repeat it.", TEST)] = None,
    allowed_exercises: Annotated[list[str] | None, option("Ask only these. Repeat it.", TEST)] = None,
    excluded_exercises: Annotated[list[str] | None, option("Never ask these. Repeat it.", TEST)] = None,
    max_exposure: Annotated[float | None, option("The largest share who may see one exercise.", TEST)] = None,
    candidates: Annotated[int | None, option("How many sit the test: 1000.", CANDIDATES)] = None,
    ability_mean: Annotated[float | None, option("If not that of the version's cohort.", CANDIDATES)] = None,
    ability_sd: Annotated[float | None, option("If not that of the version's cohort.", CANDIDATES)] = None,
    replay: Annotated[
        Path | None, file_option("A response log, whose learners answer as they did.", CANDIDATES)
    ] = None,
    together: Annotated[int | None, option("How many take each step at the same instant: 1.", CANDIDATES)] = None,
    stateless: Annotated[
        bool | None, option("Control exposure with no counts, as the stateless call does.", CANDIDATES)
    ] = None,
    seed: Annotated[int | None, option("The same seed gives the same report.", CANDIDATES)] = None,
    learner: flags.Learner = None,
    exercise: flags.Exercise = None,
    correct: flags.Correct = None,
    time: flags.Time = None,
    pass_mark: flags.PassMark = None,
    day_first: flags.DayFirst = None,
    layout: flags.Layout = None,
    header: flags.Header = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Try an adaptive test's settings on simulated or replayed candidates: its length, error, exposure and overlap."""
    from app.startup import running

    with running():
        from app.cli.simulating import simulate_test

        given = flags.given(context, "bundle", "settings", "replay", "as_json", "html")
        simulate_test(bundle, settings, replay, given, html=html, as_json=as_json)
