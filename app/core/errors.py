"""What the core raises for input that it cannot use."""


class UnsuitableDataError(ValueError):
    """The data cannot support what was asked. The message gives the cause and the remedy."""


class NoDeviceError(RuntimeError):
    """The device that was asked for is not there."""
