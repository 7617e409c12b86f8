"""Models as bytes: one safetensors file, with all that is not a tensor as JSON. Nothing is pickled."""

import json
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

FORMAT = 2
"""The newest that this release reads. 2 is that of a fair version for records."""
_HEADER = "fairdiag.json"

Header = dict[str, Any]
Sections = dict[str, dict[str, Tensor]]


class NewerFormatError(Exception):
    """The bytes are from a later release."""


def pack(header: Header, sections: Sections, *, format: int = 1) -> bytes:
    """One file that holds `header` and named sections of tensors.

    `format` is the oldest that can hold them, so that earlier releases go on reading all that they can.
    """
    tensors = {
        f"{section}/{name}": tensor.detach().cpu().contiguous().clone()
        for section, named in sections.items()
        for name, tensor in named.items()
    }
    text = json.dumps({"format": format, **header}, sort_keys=True).encode()
    return safetensors.torch.save({**tensors, _HEADER: torch.frombuffer(bytearray(text), dtype=torch.uint8)})


def unpack(data: bytes, device: torch.device) -> tuple[Header, Sections]:
    """The header and the sections that `pack` was given."""
    tensors = safetensors.torch.load(data)
    header = json.loads(tensors.pop(_HEADER).numpy().tobytes())
    if header["format"] > FORMAT:
        raise NewerFormatError(f"This model has format {header['format']}, from a newer release. Upgrade fairdiag.")
    sections: Sections = {}
    for key, tensor in tensors.items():
        section, name = key.split("/", 1)
        sections.setdefault(section, {})[name] = tensor.to(device)
    return header, sections
