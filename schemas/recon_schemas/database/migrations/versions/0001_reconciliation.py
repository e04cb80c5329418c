"""Keys, files, results and decisions."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "key_checks", sa.Column("name", sa.Text, primary_key=True), sa.Column("digest", sa.Text, nullable=False)
    )
