"""The tables. `migrations/` builds them, and a test holds the two together."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

from app.clock import now

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, and PostgreSQL answers in the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


def _entity(name: str, *columns: Column[Any] | UniqueConstraint) -> Table:
    """A table whose ids are never used twice, so that what is cached under one cannot go stale."""
    created_at = Column("created_at", Moment, nullable=False, default=now)
    return Table(
        name, metadata, Column("id", Integer, primary_key=True), *columns, created_at, sqlite_autoincrement=True
    )


def _owner(name: str, target: str, *, primary_key: bool = False, index: bool = False) -> Column[int]:
    return Column(
        name, ForeignKey(f"{target}.id", ondelete="CASCADE"), nullable=False, primary_key=primary_key, index=index
    )


def _chunks(name: str, owner: str) -> Table:
    position = Column("position", Integer, primary_key=True)
    data = Column("data", LargeBinary, nullable=False)
    return Table(name, metadata, _owner("owner_id", owner, primary_key=True), position, data)


api_keys = _entity(
    "api_keys",
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("scopes", JSON, nullable=False),
    Column("datasets", JSON(none_as_null=True)),  # each of these is null for no limit
    Column("models", JSON(none_as_null=True)),
    Column("expires_at", Moment),
    Column("requests_per_minute", Integer),
)

audit_events = _entity(
    "audit_events",
    Column("action", Text, nullable=False),
    Column("key_id", Integer),
    Column("key_name", Text, nullable=False),
    Column("request_id", Text),
    Column("dataset", Text),
    Column("model", Text, index=True),
    Column("details", JSON, nullable=False),
)

datasets = _entity(
    "datasets",
    Column("name", Text, unique=True),  # null while a deleted dataset's rows are being removed
    Column("kind", Text, nullable=False),
    Column("options", JSON, nullable=False),
    Column("sequence", Integer, nullable=False, default=0),  # of the last change; 0 until there is one
    Column("rows", BigInteger, nullable=False, default=0),  # an answer that was sent again counts once
    Column("removals", Integer, nullable=False, server_default="0"),  # counts erasures and uploads taken back
)

uploads = _entity(
    "uploads",
    _owner("dataset_id", "datasets"),
    Column("sequence", Integer, index=True),  # null while it is being written, and unseen until then
    Column("touched_at", Moment),  # of the last write; null once it is given up
    Column("time", BigInteger),  # microseconds since 1970, for attempts that have no time of their own
    Column("idempotency_key", Text),  # hashed
    Column("digest", Text),  # of its rows; null once some are erased
    Column("receipt", JSON),
    Column("options", JSON(none_as_null=True)),  # what the dataset remembered after it, if it changed that
    Column("erased", Integer, nullable=False, default=0),  # of the receipt's rows
    Column("exercises", LargeBinary),  # the distinct int32 ids from `exercises` that its responses have
    Column("concepts", JSON(none_as_null=True)),  # the (exercise id, concept id) pairs of its column of concepts
    UniqueConstraint("dataset_id", "idempotency_key"),
)

exercises = _entity(
    "exercises",
    _owner("dataset_id", "datasets"),
    Column("name", Text, nullable=False),
    UniqueConstraint("dataset_id", "name"),
)

# One row for each learner in each upload. The arrays are little-endian, with one entry for each attempt.
response_packs = Table(
    "response_packs",
    metadata,
    Column("dataset_id", Integer, primary_key=True),
    Column("learner_id", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    Column("upload_id", Integer, primary_key=True, index=True),  # a foreign key would be checked for every row
    Column("exercises", LargeBinary, nullable=False),  # int32 ids from `exercises`
    Column("correct", LargeBinary, nullable=False),  # one byte, 0 or 1
    Column("scores", LargeBinary),  # float64; null where they were given as right or wrong
    Column("times", LargeBinary),  # int64 microseconds since 1970; null where none were given
    # One byte: 1 where the time was given with a time of day. Null where `times` is, and in packs of schema 0002.
    Column("stated", LargeBinary),
)

uploaded_packs = response_packs.join(uploads, response_packs.c.upload_id == uploads.c.id)

# Runs of an upload's records, as Arrow IPC. `position` is the number of the upload's records before the run.
record_chunks = _chunks("record_chunks", "uploads")

q_matrices = _entity(
    "q_matrices",
    _owner("dataset_id", "datasets", index=True),
    Column("sequence", Integer, nullable=False),
    Column("exercises", Integer, nullable=False),
    Column("concepts", Integer, nullable=False),
)
q_matrix_chunks = _chunks("q_matrix_chunks", "q_matrices")

models = _entity(
    "models",
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("last_version", Integer, nullable=False, default=0),
)

versions = _entity(
    "versions",
    _owner("model_id", "models"),
    Column("version", Integer, nullable=False),
    Column("fair", Boolean, nullable=False),
    Column("dataset_id", ForeignKey("datasets.id", ondelete="SET NULL"), index=True),
    Column("data_intact", Boolean, nullable=False, default=True),  # false once an upload that it saw is taken back
    Column("lineage", JSON, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("figures", JSON, nullable=False),
    UniqueConstraint("model_id", "version"),
)
version_chunks = _chunks("version_chunks", "versions")

learner_parameters = Table(
    "learner_parameters",
    metadata,
    _owner("version_id", "versions", primary_key=True),
    Column("learner_id", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),  # float32
)

aliases = Table(
    "aliases",
    metadata,
    _owner("model_id", "models", primary_key=True),
    Column("name", Text, primary_key=True),
    Column("version_id", ForeignKey("versions.id"), nullable=False, index=True),
    Column("provisional", Boolean, nullable=False),  # `live` on a base version that nobody chose
    Column("previous_version", Integer),  # the number that it named before someone last moved it
)

pseudo_groups = _entity(
    "pseudo_groups",
    _owner("model_id", "models", index=True),
    _owner("dataset_id", "datasets", index=True),
    Column("base_version", Integer, nullable=False),
    Column("job_id", Integer, nullable=False),
    Column("summary", JSON, nullable=False),
)

# Runs of a matrix's rows, sorted by id. `position` is the number of rows before the run.
pseudo_group_rows = Table(
    "pseudo_group_rows",
    metadata,
    _owner("matrix_id", "pseudo_groups", primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("ids", JSON, nullable=False),
    Column("groups", LargeBinary, nullable=False),  # for each id, one bit for each group
)

jobs = _entity(
    "jobs",
    Column("request", JSON, nullable=False),
    Column("model", Text, nullable=False),
    Column("dataset", Text, nullable=False),
    Column("dataset_id", Integer, nullable=False),
    Column("dataset_sequence", Integer, nullable=False),  # the last change that the job sees
    Column("status", Text, nullable=False, index=True),
    Column("step", Text),
    Column("progress", Double, nullable=False, default=0.0),
    Column("attempt", Integer, nullable=False, default=0),  # rises with each claim, and guards each write
    Column("deaths", Integer, nullable=False, default=0),
    Column("due_at", Moment, nullable=False),  # when a queued job is announced again, or a running one's lease ends
    Column("result", JSON(none_as_null=True)),
    Column("error", Text),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Column("limits", JSON(none_as_null=True)),  # the `datasets` and `models` of the key that submitted it
)

idempotent_calls = Table(
    "idempotent_calls",
    metadata,
    Column("key", Text, primary_key=True),  # hashed, as is the request
    Column("request", Text, nullable=False),
    Column("result", JSON),
    Column("created_at", Moment, nullable=False, default=now, index=True),
)

workers = Table(
    "workers",
    metadata,
    Column("host", Text, primary_key=True),
    Column("pid", Integer, primary_key=True),
    Column("seen_at", Moment, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("version_id", ForeignKey("versions.id"), nullable=False, index=True),
    Column("learner_id", Text, index=True),
    Column("settings", JSON, nullable=False),
    Column("answers", JSON, nullable=False),
    Column("next_exercise_id", Text),
    Column("stop_reason", Text),
    Column("passed", Boolean),
    Column("pass_probability", Double),
    Column("expires_at", Moment, index=True),  # null once it is over
    Column("created_at", Moment, nullable=False, default=now),
    Column("history_sequence", Integer),  # it starts from the learner's rows up to this upload, and copies none
)

exposures = Table(
    "exposures",
    metadata,
    _owner("version_id", "versions", primary_key=True),
    Column("test", Text, primary_key=True),
    Column("exercise_id", Text, primary_key=True),
    Column("times", BigInteger, nullable=False),
)
