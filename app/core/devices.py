"""Where training runs."""

import torch

from app.core.errors import NoDeviceError

CPU = torch.device("cpu")


def choose_device(name: str) -> torch.device:
    """The device for `auto`, `cpu` or `cuda`."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    elif name == "cuda" and not torch.cuda.is_available():
        raise NoDeviceError("The device is set to cuda, but torch finds no GPU. Set FAIRDIAG_DEVICE to auto or cpu.")
    return torch.device(name)
