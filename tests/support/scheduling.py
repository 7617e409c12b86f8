"""Which tests run in one of pytest-xdist's processes, and in what order. Starting a service costs more than most do."""

import pytest

# These folders' trained models are shared by their files. Any other file is a group of its own.
WHOLE_FOLDERS = ("tests/core/cognitive/", "tests/core/tabular/")
# The longest groups are handed out first, so that the processes end together.
LONGEST = ("sqlite", "postgresql", "tests/deployment/", *WHOLE_FOLDERS, "tests/api/")


def schedule(items):
    """Keeps each group together, which in a run with one process too starts each store's service only once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    items.sort(key=_place)


def _group(item):
    if "service" in item.fixturenames:
        return item.callspec.params["new_database"]
    file = item.nodeid.partition("::")[0]
    return next((folder for folder in WHOLE_FOLDERS if file.startswith(folder)), file)


def _place(item):
    group = _group(item)
    rank = next((rank for rank, start in enumerate(LONGEST) if group.startswith(start)), len(LONGEST))
    return rank, group, not item.get_closest_marker("on_empty_service")
