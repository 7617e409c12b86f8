"""One module of routes for each kind of thing."""

from app.api.routes import (
    contents,
    datasets,
    exports,
    jobs,
    keys,
    models,
    monitoring,
    pseudo_groups,
    releases,
    serving,
    sessions,
    subjects,
)

# The most frequent calls first, as routes are tried in order.
_MODULES = (
    serving,
    sessions,
    datasets,
    jobs,
    models,
    contents,
    releases,
    exports,
    subjects,
    pseudo_groups,
    keys,
    monitoring,
)
ROUTERS = (*(module.router for module in _MODULES), monitoring.probes)
