from tests.support.commands import fairdiag, folder, write

__all__ = ["fairdiag", "folder", "write"]
