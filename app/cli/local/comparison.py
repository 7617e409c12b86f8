"""`fairdiag compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from app.cli.inputs import kind_given, take
from app.cli.local.kinds.registry import LOCAL_KINDS
from app.cli.output.findings import showing
from app.cli.output.progress import bars
from app.core.alpha import DEFAULT_BUDGET
from app.core.devices import choose_device
from app.core.evaluation.baselines.registry import BASE
from app.core.evaluation.comparison.bench import B, Informed, Method
from app.core.evaluation.comparison.run import compare
from app.problems import InvalidRequestError
from app.reports.compare import compare_page
from app.settings import Settings


class CompareOptions(BaseModel):
    methods: str = "all"
    sweeps: str = ""
    seeds: int = Field(3, ge=1, le=100)
    max_relative_auc_loss: float = Field(DEFAULT_BUDGET, gt=0, le=0.5)


def compare_files(
    settings: Settings, file: Path, attributes: Path, as_json: bool, html: Path | None = None, **given: Any
) -> None:
    with showing(html, file, attributes, given.get("q_matrix"), as_json=as_json) as show:
        options, kind, device = take(given, CompareOptions), kind_given(given), choose_device(settings.device)
        data = LOCAL_KINDS[kind].read_for_comparison(file, attributes, given, options.max_relative_auc_loss, device)
        methods = _chosen(data.catalogue.methods, f"{BASE.name},{options.methods}", "--methods")
        sweeps = _chosen(data.catalogue.sweeps, options.sweeps, "--sweeps")
        with bars() as start:
            found = compare(
                data.bench,
                data.joined.attributes,
                methods,
                sweeps,
                seeds=range(options.seeds),
                reference=data.catalogue.default,
                progress=start("Comparing"),
            )
        found |= {"source": {"file": file.name, "kind": kind, "rows": data.rows}, "join": data.joined.account}
        show(found, compare_page(found))


def _chosen(offered: Sequence[Method[B] | Informed[B]], text: str, flag: str) -> list[Method[B] | Informed[B]]:
    names, known = {name.strip() for name in text.split(",")} - {""}, dict.fromkeys(one.name for one in offered)
    if unknown := sorted(names - {*known, "all"}):
        raise InvalidRequestError(f"{flag}: there is no `{unknown[0]}` for this data. Choose from {', '.join(known)}.")
    return [one for one in offered if {one.name, "all"} & names]
