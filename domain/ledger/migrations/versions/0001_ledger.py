"""The ledger, its keys and holds, and the indexes."""

from alembic import op

from domain.ledger.tables import metadata

revision = "0001"
down_revision = None


def upgrade() -> None:
    metadata.create_all(op.get_bind())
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
