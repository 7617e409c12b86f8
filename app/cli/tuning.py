"""What keeps a command from spending longer on starting and ending than on its work."""

import atexit
import gc
import sys

# Arrow and httpx load these wherever they are installed, and a client uses none of them.
UNUSED_BY_CLIENTS = frozenset(("pandas", "trio", "click"))


def collect_seldom() -> None:
    """Imports make many objects that all last to the end, and the collector would walk them again and again."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def hide_unused_libraries() -> None:
    sys.meta_path.insert(0, _Hider())


class _Hider:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in UNUSED_BY_CLIENTS:
            raise ModuleNotFoundError(name=name)
