"""All the SQL, with a module for each kind of thing. These check no access, and only `sweeping` commits."""

from app.storage.queries import (
    audit,
    datasets,
    jobs,
    keys,
    models,
    pseudo_groups,
    records,
    responses,
    sessions,
    sweeping,
    uploads,
    versions,
)

__all__ = [
    "audit",
    "datasets",
    "jobs",
    "keys",
    "models",
    "pseudo_groups",
    "records",
    "responses",
    "sessions",
    "sweeping",
    "uploads",
    "versions",
]
