"""The commands' pages are made as the command line's own tests run it."""

from tests.cli.conftest import fairdiag, folder, write

__all__ = ["fairdiag", "folder", "write"]
