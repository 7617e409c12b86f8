"""An upload keeps its own column of concepts."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("uploads", sa.Column("concepts", sa.JSON(none_as_null=True), nullable=True))
