-- The loads that the weighbridge, or the Gate page, has lately opened on each camera.
CREATE TABLE calls (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    camera_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    load_id TEXT NOT NULL,
    manifest TEXT NOT NULL,
    opened_at REAL NOT NULL,
    opened_by TEXT NOT NULL,
    closed_at REAL,
    -- The `sequence` of the latest revision when it was opened. Its wood is in a later one.
    after_revision INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX open_calls ON calls (camera_id) WHERE closed_at IS NULL;

-- Sessions are now in accounts.sqlite.
ALTER TABLE site DROP COLUMN session_key;
