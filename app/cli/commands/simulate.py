"""`fairdiag simulate`."""

from pathlib import Path

import typer

from app.cli.commands import options
from app.cli.commands.local import PANEL
from app.cli.commands.options import Given, option, taking

cli = typer.Typer()

TEST, CANDIDATES = "The test", "Candidates"


@cli.command(rich_help_panel=PANEL)
@taking(
    options.LOG,
    settings=option(Path, "JSON, as POST /sessions takes. Options override it.", TEST),
    max_exercises=option(int, "The test stops at this length: 20.", TEST),
    min_exercises=option(int, "It does not stop on precision or a decision before this.", TEST),
    target_standard_error=option(float, "Stop once the standard error is this low.", TEST),
    cut_score=option(float, "The ability that passes.", TEST),
    confidence=option(float, "How sure a pass or a fail must be: 0.95.", TEST),
    concepts=option(list[str], "A concept to measure. Repeat it.", TEST),
    quotas=option(list[str], "CONCEPT=2:5, =2: or =:5, for least and most. Repeat it.", TEST),
    allowed_exercises=option(list[str], "Ask only these. Repeat it.", TEST),
    excluded_exercises=option(list[str], "Never ask these. Repeat it.", TEST),
    max_exposure=option(float, "The largest share who may see one exercise.", TEST),
    candidates=option(int, "How many sit the test: 1000.", CANDIDATES),
    ability_mean=option(float, "If not that of the version's cohort.", CANDIDATES),
    ability_sd=option(float, "If not that of the version's cohort.", CANDIDATES),
    replay=option(Path, "A response log, whose learners answer as they did.", CANDIDATES),
    together=option(int, "How many take each step at the same instant: 1.", CANDIDATES),
    stateless=option(bool, "Control exposure with no counts, as the stateless call does.", CANDIDATES),
    seed=option(int, "The same seed gives the same report.", CANDIDATES),
)
def simulate(given: Given, bundle: options.Bundle, as_json: options.Json = False, html: options.Html = None) -> None:
    """Try an adaptive test's settings on simulated or replayed candidates: its length, error, exposure and overlap."""
    from app.startup import running

    with running():
        from app.cli.local.simulation import simulate_test

        simulate_test(bundle, given, html=html, as_json=as_json)
