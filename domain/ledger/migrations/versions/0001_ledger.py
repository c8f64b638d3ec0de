"""The ledger, its keys and holds, and the indexes."""

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Text,
    UniqueConstraint,
)

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "attachments",
        Column("stream", Text(), nullable=False),
        Column("kind", Text(), nullable=False),
        Column("version", Integer(), autoincrement=False, nullable=False),
        Column("sealed", LargeBinary(), nullable=False),
        PrimaryKeyConstraint("stream", "kind", "version"),
    )
    op.create_table(
        "connections",
        Column("org", Text(), nullable=False),
        Column("name", Text(), nullable=False),
        Column("kind", Text(), nullable=False),
        Column("settings", LargeBinary(), nullable=False),
        Column("secrets", LargeBinary(), nullable=False),
        Column("saved_at", Double(), nullable=False),
        Column("refreshing_until", Double(), nullable=False),
        Column("cached_schema", LargeBinary(), nullable=True),
        PrimaryKeyConstraint("org", "name"),
    )
    op.create_table(
        "events",
        Column("stream", Text(), nullable=False),
        Column("version", Integer(), autoincrement=False, nullable=False),
        Column("topic", Text(), nullable=False),
        Column("state", LargeBinary(), nullable=False),
        PrimaryKeyConstraint("stream", "version"),
    )
    op.create_table(
        "holds",
        Column("chain_id", Text(), nullable=False),
        Column("org", Text(), nullable=False),
        Column("import_id", Text(), nullable=False),
        Column("run_id", Text(), nullable=False),
        Column("needs", Text(), nullable=True),
        Column("uses", Text(), nullable=True),
        Column("token", Text(), nullable=True),
        Column("queued_at", Double(), nullable=False),
        Column("due_at", Double(), nullable=False),
        PrimaryKeyConstraint("chain_id"),
        UniqueConstraint("import_id"),
        UniqueConstraint("uses"),
    )
    op.create_index("ix_holds_due_at", "holds", ["due_at"])
    op.create_table(
        "idempotency_keys",
        Column("org", Text(), nullable=False),
        Column("key", Text(), nullable=False),
        Column("request", Text(), nullable=False),
        Column("created_at", Double(), nullable=False),
        Column("claim", Text(), nullable=True),
        Column("claimed_until", Double(), nullable=True),
        Column("reply", LargeBinary(), nullable=True),
        Column("import_id", Text(), nullable=True),
        PrimaryKeyConstraint("org", "key"),
    )
    op.create_index("ix_idempotency_keys_created_at", "idempotency_keys", ["created_at"])
    op.create_index("ix_idempotency_keys_import_id", "idempotency_keys", ["import_id"])
    op.create_table(
        "import_index",
        Column("id", Text(), nullable=False),
        Column("org", Text(), nullable=False),
        Column("fingerprint", Text(), nullable=False),
        Column("opened_at", Double(), nullable=False),
        PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_import_index_fingerprint", "import_index", ["fingerprint"])
    op.create_index("ix_import_index_org_opened", "import_index", ["org", "opened_at"])
    op.create_table(
        "keys",
        Column("owner", Text(), nullable=False),
        Column("wrapped", LargeBinary(), nullable=False),
        PrimaryKeyConstraint("owner"),
    )
    op.create_table(
        "marks",
        Column("scope", BigInteger(), autoincrement=False, nullable=False),
        Column("bucket", BigInteger(), autoincrement=False, nullable=False),
        Column("chain_id", Text(), nullable=False),
        Column("step", Text(), nullable=False),
        Column("version", Integer(), autoincrement=False, nullable=False),
        Column("entries", LargeBinary(), nullable=False),
        PrimaryKeyConstraint("scope", "bucket", "chain_id", "step", "version"),
    )
    op.create_index("ix_marks_chain_version", "marks", ["chain_id", "version"])
    op.create_table(
        "marks_checkpoints",
        Column("chain_id", Text(), nullable=False),
        Column("org", Text(), nullable=False),
        Column("version", Integer(), nullable=False),
        Column("behind", Boolean(), nullable=False),
        PrimaryKeyConstraint("chain_id"),
    )
    op.create_index("ix_marks_checkpoints_behind", "marks_checkpoints", ["behind", "org"])
    op.create_table(
        "removals",
        Column("id", Text(), nullable=False),
        Column("org", Text(), nullable=False),
        Column("stream", Text(), nullable=False),
        Column("what", Text(), nullable=False),
        Column("sealed", LargeBinary(), nullable=True),
        PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "run_index",
        Column("id", Text(), nullable=False),
        Column("chain_id", Text(), nullable=False),
        Column("number", Integer(), nullable=False),
        Column("org", Text(), nullable=False),
        Column("import_id", Text(), nullable=False),
        Column("connection", Text(), nullable=True),
        Column("kind", Text(), nullable=False),
        Column("status", Text(), nullable=False),
        Column("failed", Boolean(), nullable=False),
        Column("queued_at", Double(), nullable=False),
        Column("version", Integer(), nullable=False),
        Column("summary", LargeBinary(), nullable=True),
        PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_run_index_chain_id", "run_index", ["chain_id"])
    op.create_index(
        "ix_run_index_connection_failed_queued",
        "run_index",
        ["connection", "failed", "org", "queued_at", "id"],
    )
    op.create_index("ix_run_index_connection_queued", "run_index", ["connection", "org", "queued_at", "id"])
    op.create_index("ix_run_index_failed_queued", "run_index", ["failed", "org", "queued_at", "id"])
    op.create_index("ix_run_index_import_id_queued", "run_index", ["import_id", "org", "queued_at", "id"])
    op.create_index("ix_run_index_kind_queued", "run_index", ["kind", "org", "queued_at", "id"])
    op.create_index("ix_run_index_org_queued", "run_index", ["org", "queued_at", "id"])
    op.create_index("ix_run_index_status_queued", "run_index", ["status", "org", "queued_at", "id"])
    op.create_table(
        "streams",
        Column("id", Text(), nullable=False),
        Column("kind", Text(), nullable=False),
        Column("org", Text(), nullable=False),
        Column("owner", Text(), nullable=False),
        Column("version", Integer(), nullable=False),
        Column("position", BigInteger(), nullable=False),
        Column("microseconds", BigInteger(), nullable=False),
        Column("hash", LargeBinary(), nullable=False),
        PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_streams_org_kind", "streams", ["org", "kind"])
    op.create_index("ix_streams_owner", "streams", ["owner"])
    op.create_table(
        "tokens",
        Column("id", Text(), nullable=False),
        Column("hash", LargeBinary(), nullable=False),
        Column("org", Text(), nullable=False),
        Column("name", Text(), nullable=False),
        Column("role", Text(), nullable=False),
        Column("payloads", Boolean(), nullable=False),
        Column("created_by", Text(), nullable=False),
        Column("created_at", Double(), nullable=False),
        Column("expires_at", Double(), nullable=True),
        Column("revoked_at", Double(), nullable=True),
        PrimaryKeyConstraint("id"),
        UniqueConstraint("hash"),
    )
    op.create_index("ix_tokens_org", "tokens", ["org"])
    op.create_table(
        "totals",
        Column("org", Text(), nullable=False),
        Column("name", Text(), nullable=False),
        Column("total", Double(), nullable=False),
        PrimaryKeyConstraint("org", "name"),
    )
    op.create_table(
        "webhook_deliveries",
        Column("webhook_id", Text(), nullable=False),
        Column("position", Integer(), autoincrement=False, nullable=False),
        Column("id", Text(), nullable=False),
        Column("status", Text(), nullable=False),
        Column("failures", Integer(), nullable=False),
        Column("due_at", Double(), nullable=True),
        Column("finished_at", Double(), nullable=True),
        Column("tries", LargeBinary(), nullable=False),
        PrimaryKeyConstraint("webhook_id", "position"),
        UniqueConstraint("id"),
    )
    op.create_index("ix_webhook_deliveries_due", "webhook_deliveries", ["webhook_id", "due_at", "position"])
    op.create_index("ix_webhook_deliveries_finished_at", "webhook_deliveries", ["finished_at"])
    op.create_table(
        "webhooks",
        Column("id", Text(), nullable=False),
        Column("org", Text(), nullable=False),
        Column("url", Text(), nullable=False),
        Column("by_operator", Boolean(), nullable=False),
        Column("secrets", LargeBinary(), nullable=False),
        Column("created_by", Text(), nullable=False),
        Column("created_at", Double(), nullable=False),
        Column("claim", Text(), nullable=True),
        Column("claimed_until", Double(), nullable=False),
        PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_webhooks_org", "webhooks", ["org"])
    _refuse_updates_of_events()


def _refuse_updates_of_events() -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE TRIGGER events_never_change BEFORE UPDATE ON events "
            "BEGIN SELECT RAISE(ABORT, 'events are append-only'); END"
        )
        return
    op.execute(
        "CREATE FUNCTION refuse_update() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        "RAISE EXCEPTION 'events are append-only' USING ERRCODE = 'integrity_constraint_violation'; END $$"
    )
    op.execute(
        "CREATE TRIGGER events_never_change BEFORE UPDATE ON events "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_update()"
    )
    # Both are compressed already, so PostgreSQL need not try.
    op.execute("ALTER TABLE events ALTER state SET STORAGE EXTERNAL")
    op.execute("ALTER TABLE attachments ALTER sealed SET STORAGE EXTERNAL")
