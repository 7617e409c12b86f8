"""What the core raises for input that it cannot use."""


class UnsuitableDataError(ValueError):
    """The data cannot support what was asked. The message gives the cause and the remedy."""
