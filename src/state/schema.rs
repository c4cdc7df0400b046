//! The database's versions. A released step never changes: add another.

pub(super) const MIGRATIONS: &[&str] = &[TABLES, INDEXES];

const TABLES: &str = "
    CREATE TABLE audit (sequence INTEGER PRIMARY KEY, record TEXT NOT NULL, hash TEXT NOT NULL) STRICT;
    CREATE TABLE audit_ends (name TEXT PRIMARY KEY, sequence INTEGER NOT NULL, hash TEXT NOT NULL) STRICT;
    INSERT INTO audit_ends VALUES ('pruned', 0, ''), ('head', 0, '');
    CREATE TABLE changes (principal TEXT NOT NULL, at_millis INTEGER NOT NULL) STRICT;
    CREATE INDEX changes_by_principal ON changes (principal, at_millis);
    CREATE TABLE proposals (
        id TEXT PRIMARY KEY, document TEXT NOT NULL, expires_millis INTEGER NOT NULL, status TEXT NOT NULL,
        signature TEXT, note TEXT
    ) STRICT;
    CREATE TABLE alert_marks (id TEXT PRIMARY KEY, mark TEXT NOT NULL, at_millis INTEGER NOT NULL) STRICT;
";

/// SQLite uses an index on an expression only where a query spells it alike, which the view does for its readers.
/// A notable record is one of a denial or a change.
const INDEXES: &str = "
    CREATE VIEW audit_fields AS SELECT sequence, record, hash,
        coalesce(record ->> 'principal', '') AS principal, record ->> 'tool' AS tool,
        julianday(record ->> 'time') AS day, record ->> 'actionId' AS action_id,
        coalesce(nullif(record ->> 'decision', 'allowed'), record ->> 'targets', record ->> 'changeId') IS NOT NULL
            AS is_notable
        FROM audit WHERE json_valid(record);
    CREATE INDEX audit_by_principal ON audit (coalesce(record ->> 'principal', ''), julianday(record ->> 'time'))
        WHERE json_valid(record);
    CREATE INDEX audit_by_tool
        ON audit (coalesce(record ->> 'principal', ''), record ->> 'tool', julianday(record ->> 'time'))
        WHERE json_valid(record);
    CREATE INDEX audit_notable ON audit (coalesce(record ->> 'principal', ''), julianday(record ->> 'time'))
        WHERE json_valid(record)
        AND coalesce(nullif(record ->> 'decision', 'allowed'), record ->> 'targets', record ->> 'changeId') IS NOT NULL;
    CREATE INDEX audit_by_action ON audit (record ->> 'actionId')
        WHERE json_valid(record) AND record ->> 'actionId' IS NOT NULL;
    CREATE INDEX proposals_by_expiry ON proposals (expires_millis);
    CREATE INDEX proposals_by_principal ON proposals (document ->> 'principal', expires_millis, id)
        WHERE json_valid(document);
";
