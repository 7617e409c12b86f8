"""`fairdiag simulate`."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat

from app.cli.inputs import Given, only, take
from app.cli.local.kinds.registry import load_bundle
from app.cli.local.kinds.responses import read_log
from app.cli.output.findings import showing
from app.cli.output.progress import bars
from app.core.cognitive.adaptive.candidates import Candidate, replayed, simulated
from app.core.cognitive.adaptive.sittings import Outcome, sit
from app.core.cognitive.linking.scale import Normal
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.problems import InvalidRequestError
from app.reports.simulation import simulation_page
from app.services.sessions.settings import AdaptiveSettings
from app.services.sessions.shapes import SessionRequest


class Run(BaseModel):
    candidates: int = Field(1000, ge=1, le=1_000_000)
    together: int = Field(1, ge=1)
    stateless: bool = False
    seed: int = Field(0, ge=0)


class Abilities(BaseModel):
    ability_mean: FiniteFloat
    ability_sd: FiniteFloat = Field(ge=0)


def simulate_test(bundle: Path, as_json: bool, html: Path | None = None, **given: Any) -> None:
    saved, replay = given.pop("saved", None), given.pop("replay", None)
    settings, run = _settings(saved, given), take(given, Run)
    kind, loaded = load_bundle(bundle)
    scorer = kind.adaptive_scorer(loaded)
    test = settings.on(scorer)
    with showing(html, bundle, saved, replay, as_json=as_json) as show:
        candidates, count, source = _candidates(scorer, run, replay, given)
        with bars() as start:
            progress = start("Simulating")
            sittings = sit(
                test,
                candidates,
                together=run.together,
                counted=not run.stateless,
                seed=run.seed,
                done=lambda finished: progress(finished / count),
            )
        source |= {"bundle": bundle.name, "backbone": scorer.model.backbone.name, **dict(run), "candidates": count}
        document = {"source": source, "settings": settings.model_dump(), **asdict(Outcome.of(test, sittings))}
        show(document, simulation_page(document))


def _settings(saved: Path | None, given: Given) -> AdaptiveSettings:
    if "quotas" in given:
        given["quotas"] = [_quota(text) for text in given["quotas"]]
    if saved is not None:
        try:
            stored = dict(json.loads(saved.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InvalidRequestError(f"{saved} must hold one JSON object of settings: {error}.") from None
        known = AdaptiveSettings.model_fields
        for name in stored.keys() - SessionRequest.model_fields.keys():
            raise InvalidRequestError(f"{saved} has `{name}`, which is not one of the settings: {', '.join(known)}.")
        given.update({name: stored[name] for name in known if name in stored and name not in given})
    return take(given, AdaptiveSettings)


def _quota(text: str) -> dict[str, Any]:
    if not (parts := re.fullmatch(r"(.+)=(\d*):(\d*)", text, re.DOTALL)):
        raise InvalidRequestError(
            "--quotas takes CONCEPT=LEAST:MOST, such as fractions=2:5. Either number may be absent."
        )
    return {"concept_id": parts[1], "minimum": parts[2] or 0, "maximum": parts[3] or None}


def _candidates(
    scorer: ResponseScorer, run: Run, replay: Path | None, given: Given
) -> tuple[Iterator[Candidate], int, dict[str, Any]]:
    """With how many they are, and where they come from."""
    if replay is not None:
        log, _ = read_log(replay, given, "a replay")
        return *replayed(scorer, log, run.candidates, run.seed), {"replay": replay.name}
    cohort = scorer.model.scale.cohort
    given = {"ability_mean": cohort.mean, "ability_sd": cohort.sd} | given
    asked = only(given, Abilities, "simulated candidates, only to --replay")
    abilities = Normal(asked.ability_mean, asked.ability_sd)
    return simulated(scorer, run.candidates, abilities, run.seed), run.candidates, {"replay": None, **dict(asked)}
