"""`fairdiag train`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from app.cli.inputs import kind_given, take
from app.cli.local.kinds.registry import LOCAL_KINDS
from app.cli.output.files import replacing
from app.cli.output.progress import bars, note
from app.core.devices import choose_device
from app.services.registry.bundles import to_bundle
from app.services.registry.models import Draft
from app.services.training.requests import PipelineOptions
from app.settings import Settings

GUARDS = {
    "nothing_to_gain": "The base model treats its pseudo-groups nearly alike, so fair training left it as it is.",
    "too_few_held_out": "There is too little data to verify the budget, so alpha is a small, cautious one.",
}


def train_bundle(settings: Settings, file: Path, out: Path, base_out: Path | None = None, **given: Any) -> None:
    if given.get("half_life") == "none":
        given["half_life"] = None
    options, device = take(given, PipelineOptions), choose_device(settings.device)
    inputs = file, given.get("attributes"), given.get("q_matrix")
    with replacing(out, *inputs) as fair_file, replacing(base_out, *inputs) if base_out else nullcontext() as base_file:
        with bars() as start:
            start("Reading")
            base, fair = LOCAL_KINDS[kind_given(given)].train(file, given, options, device, start)
        fair_file.write_bytes(to_bundle(fair))
        if base_file:
            base_file.write_bytes(to_bundle(base))
    _report(fair)
    note(f"Wrote {out}")


def _report(fair: Draft) -> None:
    before, after, settings = fair.figures["base_held_out"], fair.figures["held_out"], fair.settings
    note(f"Backbone {settings['backbone']}, method {settings['method']}, alpha {settings['alpha']:.3g}")
    if guard := GUARDS.get(settings["alpha_rule"]):
        note(guard)
    if before["auc"] is not None:
        note(f"Held-out AUC: {before['auc']:.4f} before fair training, {after['auc']:.4f} after")
    note(f"L_fair: {before['l_fair']:.5f} before, {after['l_fair']:.5f} after (between pseudo-groups, not real ones)")
    if settings.get("trained_with_attributes"):
        note("It was trained with a true attribute, and says so. The bundle holds none, and predicting needs none.")
