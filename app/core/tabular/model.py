"""A version's content: encoders, weights and settings. It holds no record and no attribute."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any, Self

import torch
from safetensors import SafetensorError
from torch import Generator, Tensor, nn

from app.core import bundles
from app.core.devices import CPU
from app.core.tabular.backbones.base import WIDTH
from app.core.tabular.backbones.embedding import Embedding
from app.core.tabular.backbones.network import Network
from app.core.tabular.data.encoding import Encoder, Kind
from app.core.tabular.fairness.correction import Correction
from app.core.tabular.fairness.interactions import NO_COLUMN, Detector, Interactions, Parts
from app.core.tabular.fairness.method import FairHead
from app.core.tabular.fairness.published import Published

KIND = "records"
_SETTINGS = ("backbone", "fields", "seed", "held_out_share", "threshold", "trained_with_attributes", "fair")


@dataclass(frozen=True)
class FairPart:
    """What makes a version fair."""

    head: FairHead
    threshold: float
    """The fair chance from which the decision is positive."""


@dataclass(frozen=True)
class RecordModel:
    """A base model or, with `fair`, a fair one. Its weights are on the CPU, wherever it was trained."""

    encoder: Encoder
    network: Network
    seed: int
    held_out_share: float
    fair: FairPart | None = None

    @property
    def backbone(self) -> str:
        return self.network.backbone.name

    @property
    def columns(self) -> dict[str, Kind]:
        """The columns that a prediction needs. Those that did not vary in training are not among them."""
        return {field.name: field.kind for field in self.encoder.fields}

    @property
    def threshold(self) -> float:
        return self.fair.threshold if self.fair else 0.5

    @property
    def trained_with_attributes(self) -> bool:
        return self.fair is not None and self.fair.head.uses_attribute

    def to_bytes(self) -> bytes:
        header = {
            "kind": KIND,
            "backbone": self.backbone,
            "fields": [asdict(field) for field in self.encoder.fields],
            "seed": self.seed,
            "held_out_share": self.held_out_share,
            "threshold": self.threshold,
            "trained_with_attributes": self.trained_with_attributes,
            "fair": _describe(self.fair.head) if self.fair else None,
        }
        sections = {name: module.state_dict() for name, module in self._modules().items()}
        return bundles.pack({**header, "digest": digest(header, sections)}, sections, format=2 if self.fair else 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError unless `data` is a whole bundle of a model for records."""
        try:
            header, sections = bundles.unpack(data, CPU)
            if header.get("kind") != KIND:
                raise ValueError("it holds another kind of model")
            if header["digest"] != digest(header, sections):
                raise ValueError("its checksum does not match")
            model = cls._outline(header)
            sections.pop("calibration", None)  # format 1 has a map from fair chances to plain ones, which nothing uses
            _fill(model._modules(), sections)
        except (ValueError, OverflowError) as error:
            raise _refusal(str(error)) from error
        except (SafetensorError, LookupError, TypeError, AttributeError, RuntimeError) as error:
            raise _refusal("it is damaged, or was made by another program") from error
        return model

    def _modules(self) -> dict[str, nn.Module]:
        fair = {"fair": self.fair.head} if self.fair else {}
        return {"network": self.network, **fair}

    @classmethod
    def _outline(cls, header: dict[str, Any]) -> Self:
        """The model that `header` describes, with weights of the right shapes that are yet to be filled."""
        encoder = Encoder.from_json(header["fields"])
        seed, share, threshold = header["seed"], float(header["held_out_share"]), float(header["threshold"])
        if not (isinstance(seed, int) and 0 < share < 1 and 0 <= threshold <= 1):
            raise ValueError("its settings are out of range")
        network = Network(_blank(encoder), header["backbone"], len(encoder.fields), Generator())
        if header["fair"] is None:
            return cls(encoder, network, seed, share)
        head = _outline_head(header["fair"], encoder, published=bool(header["trained_with_attributes"]))
        return cls(encoder, network, seed, share, FairPart(head, threshold))


def digest(header: dict[str, Any], sections: dict[str, dict[str, Tensor]]) -> str:
    """A checksum of settings and weights, since a flipped bit usually leaves a weight finite. It is no signature."""
    settings = {key: value for key, value in header.items() if key in _SETTINGS}
    checksum = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for section in sorted(sections):
        for name in sorted(sections[section]):
            checksum.update(sections[section][name].numpy().tobytes())
    return checksum.hexdigest()


def _refusal(cause: str) -> ValueError:
    return ValueError(f"This is not a usable bundle of a model for records: {cause.rstrip('.')}. Export it again.")


def _describe(head: FairHead) -> dict[str, Any]:
    interactions = head.detector.interactions if head.detector else None
    return {
        "columns": list(head.columns),
        "own_columns": interactions.own_columns if interactions else [],
        "parts": asdict(interactions.parts) if interactions else None,
    }


def _outline_head(described: dict[str, Any], encoder: Encoder, *, published: bool) -> FairHead:
    count, columns, own_columns = len(encoder.fields), described["columns"], described["own_columns"]
    if not all(type(column) is int and NO_COLUMN <= column < count for column in (*columns, *own_columns)):
        raise ValueError("its fair part names a column that it lacks")
    if not own_columns and not published:
        return Correction(columns, None)
    parts = Parts(**{name: bool(on) for name, on in described["parts"].items()})
    detector = Detector(_blank(encoder), Interactions(count, own_columns, parts, Generator(), deep=published))
    return Published(detector, Generator()) if published else Correction(columns, detector)


def _blank(encoder: Encoder) -> Embedding:
    return Embedding(torch.zeros(encoder.size, WIDTH))


def _fill(modules: dict[str, nn.Module], sections: dict[str, dict[str, Tensor]]) -> None:
    if modules.keys() != sections.keys():
        raise ValueError("its sections do not match its settings")
    for name, module in modules.items():
        expected, found = (
            {key: (tensor.shape, tensor.dtype) for key, tensor in state.items()}
            for state in (module.state_dict(), sections[name])
        )
        if expected != found:
            raise ValueError("its weights do not have the shapes that its settings call for")
        if not all(tensor.isfinite().all() for tensor in sections[name].values()):
            raise ValueError("some of its weights are not finite")
        module.requires_grad_(False).load_state_dict(sections[name])
