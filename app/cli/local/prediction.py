"""`fairdiag predict`."""

from pathlib import Path
from typing import Any

from app.cli.local.kinds.registry import load_bundle
from app.cli.output.files import format_of, output
from app.cli.output.progress import bars
from app.tables.formats.writing import as_file


def predict_file(bundle: Path, file: Path, out: Path | None = None, **given: Any) -> None:
    format, (kind, loaded) = format_of(out), load_bundle(bundle)
    with output(out, bundle, file, given.get("pairs")) as target, bars(shown=not target.isatty()) as start:
        target.writelines(as_file(kind.predict(loaded, file, given, start("Predicting")), format))
