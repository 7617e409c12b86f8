"""Answers can be corrected, a session holds no copy of the log, and an alias knows the version that it named before."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("response_packs", sa.Column("stated", sa.LargeBinary(), nullable=True))
    op.add_column("datasets", sa.Column("removals", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("limits", sa.JSON(none_as_null=True), nullable=True))
    op.create_table(
        "idempotent_calls",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_idempotent_calls")),
    )
    op.create_index(op.f("ix_idempotent_calls_created_at"), "idempotent_calls", ["created_at"])
    op.add_column("sessions", sa.Column("history_sequence", sa.Integer(), nullable=True))
    _point_sessions_at_the_log(op.get_bind())
    op.drop_column("sessions", "history")
    op.add_column("aliases", sa.Column("previous_version", sa.Integer(), nullable=True))
    _find_previous_versions(op.get_bind())


def _point_sessions_at_the_log(connection: sa.Connection) -> None:
    """A session's history was its learner's rows in the uploads that were published when it began."""
    begun = sa.text(
        "SELECT sessions.id, sessions.learner_id, sessions.created_at, versions.dataset_id FROM sessions "
        "JOIN versions ON versions.id = sessions.version_id WHERE CAST(sessions.history AS TEXT) <> '[]'"
    ).columns(created_at=MOMENT)
    point = sa.text(
        "UPDATE sessions SET history_sequence = (SELECT max(uploads.sequence) FROM response_packs "
        "JOIN uploads ON uploads.id = response_packs.upload_id WHERE response_packs.dataset_id = :dataset_id "
        "AND response_packs.learner_id = :learner_id AND uploads.time <= :time) WHERE id = :id"
    )
    for session in connection.execute(begun).all():
        start = session.created_at.replace(tzinfo=session.created_at.tzinfo or UTC)
        time = (start - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
        connection.execute(point, {**session._asdict(), "time": time})


def _find_previous_versions(connection: sa.Connection) -> None:
    """From the audit trail. A job or an import that gave `live` its first fair version made no release to undo."""
    events = sa.text(
        "SELECT models.id AS model_id, action, key_id, key_name, details FROM audit_events "
        "JOIN models ON models.name = audit_events.model AND models.created_at <= audit_events.created_at "
        "WHERE action IN ('move-alias', 'import') ORDER BY audit_events.id"
    ).columns(details=sa.JSON())
    last: dict[tuple[int, str], dict[str, int]] = {}
    for event in connection.execute(events).all():
        if event.action == "import":
            # It is recorded after the move that it caused, and no other move can name its version before then.
            if last.get((event.model_id, "live"), {}).get("version") == event.details["version"]:
                del last[event.model_id, "live"]
        elif event.key_id is not None or not event.key_name.startswith("job "):
            last[event.model_id, event.details["alias"]] = event.details
    point = sa.text("UPDATE aliases SET previous_version = :previous WHERE model_id = :model_id AND name = :name")
    for (model_id, name), move in last.items():
        connection.execute(point, {"previous": move["previous_version"], "model_id": model_id, "name": name})
