-- Times are seconds since 1970. `event` is the whole event, as JSON.
-- A `quarter` is 15 minutes, counted from 1970: every time zone's hours start on one.

CREATE TABLE site (session_key BLOB NOT NULL, picture_bytes INTEGER NOT NULL) STRICT;
INSERT INTO site VALUES (randomblob(32), 0);

CREATE TABLE logs (
    id TEXT NOT NULL UNIQUE,
    load_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    face_id TEXT NOT NULL,
    at REAL NOT NULL,
    species TEXT,
    diameter_mm REAL,
    volume_m3 REAL,
    picture_id TEXT,
    event TEXT NOT NULL
) STRICT;
CREATE INDEX logs_by_load ON logs (load_id, kind, face_id, at);
CREATE INDEX logs_by_time ON logs (at);

CREATE TABLE decisions (
    id TEXT NOT NULL UNIQUE,
    at REAL NOT NULL,
    bin INTEGER,
    latency_ms REAL NOT NULL,
    event TEXT NOT NULL
) STRICT;
CREATE INDEX decisions_by_time ON decisions (at);

CREATE TABLE loads (
    id TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    load_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    at REAL NOT NULL,
    event TEXT NOT NULL,
    -- The event with a scaler's totals, kept so that later settings leave them as they were.
    edited TEXT
) STRICT;
CREATE INDEX loads_by_name ON loads (load_id);
CREATE INDEX loads_by_time ON loads (at);

CREATE TABLE manifests (
    load_id TEXT PRIMARY KEY,
    at REAL NOT NULL,
    supplier TEXT,
    event TEXT NOT NULL
) STRICT;

CREATE TABLE verdicts (
    id TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    load_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    at REAL NOT NULL,
    event TEXT NOT NULL
) STRICT;
CREATE INDEX verdicts_by_load ON verdicts (load_id);

CREATE TABLE alerts (
    id TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    load_id TEXT NOT NULL,
    at REAL NOT NULL,
    status TEXT NOT NULL,
    event TEXT NOT NULL
) STRICT;
CREATE INDEX alerts_by_load ON alerts (load_id);
CREATE INDEX alerts_by_time ON alerts (at, id);

CREATE TABLE pictures (
    id TEXT NOT NULL UNIQUE,
    at REAL NOT NULL,
    role TEXT NOT NULL,
    jpeg BLOB NOT NULL
) STRICT;
CREATE INDEX pictures_by_time ON pictures (at, id);

CREATE TRIGGER picture_stored AFTER INSERT ON pictures BEGIN
    UPDATE site SET picture_bytes = picture_bytes + length(new.jpeg);
END;
CREATE TRIGGER picture_deleted AFTER DELETE ON pictures BEGIN
    UPDATE site SET picture_bytes = picture_bytes - length(old.jpeg);
END;

-- What people did. Rows are only ever added, so the trail is complete.

CREATE TABLE edits (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    load TEXT NOT NULL REFERENCES loads ON DELETE CASCADE,
    at REAL NOT NULL,
    change TEXT NOT NULL
) STRICT;
CREATE INDEX edits_by_load ON edits (load);

CREATE TABLE reviews (
    number INTEGER PRIMARY KEY,
    alert TEXT NOT NULL REFERENCES alerts ON DELETE CASCADE,
    at REAL NOT NULL,
    revision INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    note TEXT NOT NULL,
    name TEXT NOT NULL
) STRICT;
CREATE INDEX reviews_by_alert ON reviews (alert);

-- A review holds for the revision that was reviewed: an alert that is raised anew is open again.
CREATE VIEW alert_states AS
SELECT *, CASE status WHEN 'withdrawn' THEN status ELSE coalesce((
    SELECT outcome FROM reviews WHERE alert = alerts.id AND revision = alerts.revision
    ORDER BY number DESC LIMIT 1
), 'open') END AS state
FROM alerts;

-- The rest derives from the tables above, so that no page has to read many logs.

CREATE TABLE load_summaries (
    id TEXT NOT NULL UNIQUE REFERENCES loads ON DELETE CASCADE,
    ended_at REAL NOT NULL,
    load_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    supplier TEXT,
    document TEXT,
    log_count INTEGER NOT NULL,
    volume_m3 REAL,
    basis TEXT,
    main_species TEXT,
    verdict TEXT,
    open_alerts INTEGER NOT NULL,
    edited INTEGER NOT NULL,
    words TEXT NOT NULL,
    PRIMARY KEY (ended_at, id)
) STRICT, WITHOUT ROWID;

-- The gate is tallied from finished loads, since the faces of a stack are never added.
-- A conveyor is tallied from its logs, since its load may stay open for a whole shift.
CREATE TABLE tallies (
    kind TEXT NOT NULL,
    quarter INTEGER NOT NULL,
    load_id TEXT NOT NULL,
    species TEXT NOT NULL,
    log_count INTEGER NOT NULL,
    logs_without_volume INTEGER NOT NULL,
    volume_m3 REAL NOT NULL,
    -- A finished conveyor load may have a volume that its logs lacked: it is shared out by end area.
    squared_diameters REAL NOT NULL DEFAULT 0,
    share_of_load_m3 REAL,
    PRIMARY KEY (kind, quarter, load_id, species)
) STRICT, WITHOUT ROWID;
CREATE INDEX tallies_by_load ON tallies (load_id, kind);
CREATE INDEX tallies_by_species
ON tallies (kind, species, quarter, log_count, logs_without_volume, volume_m3, share_of_load_m3);

CREATE TRIGGER conveyor_log_stored AFTER INSERT ON logs WHEN new.kind = 'conveyor' BEGIN
    INSERT INTO tallies VALUES (
        new.kind, CAST(new.at / 900 AS INTEGER), new.load_id, coalesce(new.species, ''), 1,
        new.volume_m3 IS NULL, coalesce(new.volume_m3, 0),
        coalesce(new.diameter_mm * new.diameter_mm, 0), NULL
    ) ON CONFLICT DO UPDATE SET
        log_count = log_count + 1,
        logs_without_volume = logs_without_volume + excluded.logs_without_volume,
        volume_m3 = volume_m3 + excluded.volume_m3,
        squared_diameters = squared_diameters + excluded.squared_diameters;
END;

CREATE TRIGGER conveyor_log_deleted AFTER DELETE ON logs WHEN old.kind = 'conveyor' BEGIN
    UPDATE tallies SET
        log_count = log_count - 1,
        logs_without_volume = logs_without_volume - (old.volume_m3 IS NULL),
        volume_m3 = volume_m3 - coalesce(old.volume_m3, 0),
        squared_diameters = squared_diameters - coalesce(old.diameter_mm * old.diameter_mm, 0)
    WHERE (kind, quarter, load_id, species)
        = (old.kind, CAST(old.at / 900 AS INTEGER), old.load_id, coalesce(old.species, ''));
    DELETE FROM tallies WHERE log_count = 0 AND (kind, quarter, load_id)
        = (old.kind, CAST(old.at / 900 AS INTEGER), old.load_id);
END;

-- The same frames, run again with a calibration or another model, say something new of a log.
CREATE TRIGGER log_measured_again BEFORE INSERT ON logs BEGIN
    DELETE FROM logs WHERE id = new.id AND event != new.event;
END;

-- Bin -1 counts the expired decisions.
CREATE TABLE bin_tallies (
    quarter INTEGER NOT NULL,
    bin INTEGER NOT NULL,
    log_count INTEGER NOT NULL,
    PRIMARY KEY (quarter, bin)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER decision_stored AFTER INSERT ON decisions BEGIN
    INSERT INTO bin_tallies VALUES (CAST(new.at / 900 AS INTEGER), coalesce(new.bin, -1), 1)
    ON CONFLICT DO UPDATE SET log_count = log_count + 1;
END;

CREATE TRIGGER decision_replaced AFTER UPDATE ON decisions BEGIN
    INSERT INTO bin_tallies VALUES
        (CAST(old.at / 900 AS INTEGER), coalesce(old.bin, -1), -1),
        (CAST(new.at / 900 AS INTEGER), coalesce(new.bin, -1), 1)
    ON CONFLICT DO UPDATE SET log_count = log_count + excluded.log_count;
    DELETE FROM bin_tallies WHERE quarter = CAST(old.at / 900 AS INTEGER) AND log_count <= 0;
END;
