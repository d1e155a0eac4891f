"""Index the fingerprints, admit those of version 3, and keep a record's further files."""

import sqlalchemy as sa
from alembic import op

from gaussmarker.ledger import sketches

revision = "4"
down_revision = "3"

PAGE = 500
# Whoever could use the records is to need no new rights.
_GRANTS = """
SELECT format(
    'GRANT %s ON gaussmarker_files, gaussmarker_sketches TO %s',
    privilege_type,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
)
FROM pg_class, aclexplode(relacl) WHERE oid = 'gaussmarker_records'::regclass
"""


def _record_id() -> sa.Column[str]:
    return sa.Column(
        "record_id",
        sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
        sa.ForeignKey("gaussmarker_records.id", ondelete="CASCADE"),
        primary_key=True,
    )


def upgrade() -> None:
    """New tables leave the records as they are, where new columns would rewrite each of them."""
    connection, signed = op.get_bind(), sa.text("manifest_id IS NOT NULL")
    op.create_table(
        "gaussmarker_files",
        _record_id(),
        sa.Column("file_sha256", sa.Text, primary_key=True),
        sa.Column("pixels_sha256", sa.Text, nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.Column("manifest_id", sa.Text),
        sa.Column("manifest_store", sa.LargeBinary),
    )
    op.create_index("gaussmarker_files_by_pixels", "gaussmarker_files", ["pixels_sha256"])
    op.create_index(
        "gaussmarker_files_by_manifest",
        "gaussmarker_files",
        ["manifest_id"],
        sqlite_where=signed,
        postgresql_where=signed,
    )
    bands = "band_1", "band_2", "band_3"
    columns = (sa.Column(band, sa.Integer, nullable=False) for band in bands)
    index = op.create_table("gaussmarker_sketches", _record_id(), *columns)
    records = sa.table("gaussmarker_records", sa.column("id"), sa.column("fingerprint"))
    query = records.select().execution_options(yield_per=PAGE)
    for page in connection.execute(query).partitions():
        op.bulk_insert(index, list(sketches.rows_of(page)))
    for band in bands:
        op.create_index(f"gaussmarker_by_{band}", "gaussmarker_sketches", [band])
    if connection.dialect.name == "postgresql":
        for grant in connection.scalars(sa.text(_GRANTS)).all():
            connection.exec_driver_sql(grant, execution_options={"no_parameters": True})
