"""The table of kinds, and a bundle with its own."""

from pathlib import Path

from app.cli.local.kinds.base import LocalKind
from app.cli.local.kinds.records import LocalRecords
from app.cli.local.kinds.responses import LocalResponses
from app.services.kinds import load
from app.services.registry.bundles import read_bundle
from app.services.registry.loaded import Loaded

LOCAL_KINDS: dict[str, LocalKind] = {"responses": LocalResponses(), "records": LocalRecords()}


def load_bundle(path: Path) -> tuple[LocalKind, Loaded]:
    with path.open("rb") as file:
        loaded = load(read_bundle(file), path.stem)
    return LOCAL_KINDS[loaded.kind], loaded
