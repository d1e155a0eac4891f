"""Create the table of records."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    table = "gaussmarker_records"
    op.create_table(
        table,
        sa.Column(
            "id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True
        ),
        sa.Column("key_id", sa.Text, nullable=False),
        sa.Column("scheme", sa.Text, nullable=False),
        sa.Column("payload", sa.LargeBinary, nullable=False),
        sa.Column("serial", sa.LargeBinary),
        sa.Column("code", sa.LargeBinary, nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("settings", sa.Text, nullable=False),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("height", sa.Integer, nullable=False),
        sa.Column("file_sha256", sa.Text, nullable=False),
        sa.Column("pixels_sha256", sa.Text, nullable=False),
        sa.Column("prompt", sa.Text),
        sa.Column("fields", sa.Text, nullable=False),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.LargeBinary, nullable=False),
    )
    op.create_index("gaussmarker_by_size", table, ["key_id", "width", "height", "code"])
    op.create_index("gaussmarker_by_code", table, ["code", "key_id", "created"])
    op.create_index("gaussmarker_by_pixels", table, ["pixels_sha256", "created"])
    op.create_index("gaussmarker_by_payload", table, ["payload", "created"])
    op.create_index("gaussmarker_by_key", table, ["key_id", "created"])
    op.create_index("gaussmarker_by_time", table, ["created", "id"])
