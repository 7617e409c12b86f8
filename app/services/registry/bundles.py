"""A version as one file, to move between the command line and a registry. It holds no learner, record or attribute."""

import hashlib
import json
from typing import IO, Any

import torch
from pydantic import BaseModel
from safetensors import SafetensorError

from app.core import bundles
from app.problems import ConflictError, TooLargeError, UnreadableFileError
from app.services.auth import audit_trail, idempotency
from app.services.auth.principal import Principal
from app.services.datasets import catalogue
from app.services.fields import KindName
from app.services.kinds import load
from app.services.registry import models
from app.services.registry.models import Draft, Lineage
from app.storage.database import Connection

MAX_BYTES = 1 << 28

_FAULTS = (SafetensorError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, ArithmeticError)


class _Description(BaseModel):
    kind: KindName
    fair: bool
    settings: dict[str, Any]
    figures: dict[str, Any]


def to_bundle(draft: Draft) -> bytes:
    description = _Description.model_validate(draft, from_attributes=True).model_dump(mode="json")
    content = torch.frombuffer(bytearray(draft.content), dtype=torch.uint8)
    header = {"version": description, "sha256": _digest(description, draft.content)}
    return bundles.pack(header, {"version": {"content": content}})


def read_bundle(file: IO[bytes]) -> Draft:
    """Refuses a bundle that is damaged, or whose content does not load."""
    if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise TooLargeError(f"A bundle is limited to {MAX_BYTES:,} bytes, so this is not one. Check the file.")
    try:
        header, sections = bundles.unpack(data, torch.device("cpu"))
        content = sections["version"]["content"].numpy().tobytes()
        if header["sha256"] != _digest(header["version"], content):
            raise ValueError("the checksum does not match")
        draft = Draft(**dict(_Description.model_validate(header["version"])), content=content)
        load(draft, "")
    except bundles.NewerFormatError as error:
        raise UnreadableFileError(str(error)) from None
    except _FAULTS:
        raise UnreadableFileError(
            "The file is not a fairdiag bundle, or it is damaged. Make it again with `fairdiag train`, or download it "
            "again. For a table of parameters, add `parameterisation`, `scaling`, `prior_mean` and `prior_sd`."
        ) from None
    return draft


def import_version(
    connection: Connection,
    principal: Principal,
    name: str,
    draft: Draft,
    dataset: str | None,
    idempotency_key: str | None,
) -> dict[str, int]:
    """`dataset` is where the version will read learners' responses."""
    row = None if dataset is None else catalogue.find_dataset(connection, principal, dataset)
    if row is not None and row["kind"] != draft.kind:
        raise ConflictError(
            f"Dataset `{dataset}` holds {row['kind']}, and the bundle is for {draft.kind}. Name another."
        )

    def add() -> dict[str, int]:
        made = models.add_version(
            connection, principal, name, draft, Lineage(dataset=dataset), None if row is None else row["id"]
        )
        audit_trail.record(connection, principal, "import", dataset=dataset, model=name, version=made["version"])
        return made

    request = [name, dataset, _digest(draft.settings, draft.content)]
    return dict(idempotency.once(connection, principal, idempotency_key, "import", request, add))


def _digest(description: dict[str, Any], content: bytes) -> str:
    """A flipped bit usually leaves a weight finite. This finds it, and is no signature."""
    return hashlib.sha256(json.dumps(description, sort_keys=True, allow_nan=False).encode() + content).hexdigest()
