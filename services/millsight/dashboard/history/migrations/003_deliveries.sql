-- One record for each delivery. `load_id` is now only a label, which several may bear.
-- Loads and manifests from before are given their deliveries by upgrading.py.

CREATE TABLE deliveries (
    id TEXT NOT NULL UNIQUE,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    load_id TEXT NOT NULL,
    at REAL NOT NULL,
    -- It is a manifest with no load.
    waiting INTEGER NOT NULL,
    lacks_history INTEGER NOT NULL,
    supplier TEXT,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX deliveries_by_label ON deliveries (load_id, at);
CREATE INDEX deliveries_waiting ON deliveries (at) WHERE waiting;

-- `event` is now the load with its corrections, and `measured` the load before them.
ALTER TABLE loads ADD COLUMN delivery TEXT;
ALTER TABLE loads ADD COLUMN measured TEXT;
CREATE INDEX loads_by_delivery ON loads (delivery);
ALTER TABLE verdicts ADD COLUMN delivery TEXT;
CREATE INDEX verdicts_by_delivery ON verdicts (delivery);
ALTER TABLE alerts ADD COLUMN delivery TEXT;
CREATE INDEX alerts_by_delivery ON alerts (delivery);

CREATE TABLE revisions (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    load TEXT NOT NULL REFERENCES loads ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    at REAL NOT NULL,
    cause TEXT NOT NULL,
    correction_id TEXT,
    "by" TEXT,
    reason TEXT NOT NULL,
    event TEXT NOT NULL,
    UNIQUE (load, revision)
) STRICT;
CREATE INDEX revisions_by_time ON revisions (at);

-- The ends of a load at the gate, as a JSON list.
CREATE TABLE load_ends (
    load TEXT PRIMARY KEY REFERENCES loads ON DELETE CASCADE,
    ends TEXT NOT NULL
) STRICT;

-- A conveyor's logs are too many for that. Their runs say which load they are in.
CREATE TABLE runs (
    face_id TEXT PRIMARY KEY,
    load TEXT NOT NULL REFERENCES loads ON DELETE CASCADE,
    -- The `load_id` of its logs.
    label TEXT NOT NULL,
    counted INTEGER NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    basis TEXT,
    -- Of a second reading: when the logs of the first were sorted.
    first_sorted_at REAL
) STRICT;
CREATE INDEX runs_by_load ON runs (load);
ALTER TABLE logs ADD COLUMN share_of_load_m3 REAL;

-- Only a person undoes a confirmation. A dismissal holds until the alert is raised anew.
DROP VIEW alert_states;
CREATE VIEW alert_states AS
SELECT alerts.*, CASE
    WHEN outcome = 'confirmed' THEN outcome
    WHEN status = 'withdrawn' THEN status
    WHEN reviews.revision >= coalesce(json_extract(event, '$.raised_in_revision'), alerts.revision)
        THEN outcome
    ELSE 'open'
END AS state
FROM alerts LEFT JOIN reviews ON number = (SELECT max(number) FROM reviews WHERE alert = alerts.id);

-- A day's decisions are few enough to be counted when they are asked for.
DROP TRIGGER decision_stored;
DROP TRIGGER decision_replaced;
DROP TABLE bin_tallies;
CREATE INDEX decisions_by_time_and_bin ON decisions (at, bin);

-- The rest derives from the tables above, in tallies.py, so that no page has to read many logs.

DROP TRIGGER conveyor_log_stored;
DROP TRIGGER conveyor_log_deleted;
DROP TRIGGER log_measured_again;
DROP TABLE tallies;
DROP VIEW roll_up;
DROP TABLE load_tallies;
DROP TABLE species_tallies;
DROP TABLE load_summaries;

CREATE TABLE load_summaries (
    id TEXT NOT NULL UNIQUE REFERENCES loads ON DELETE CASCADE,
    arrived_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    revision INTEGER NOT NULL,
    load_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    needs_review INTEGER NOT NULL,
    supplier TEXT,
    document TEXT,
    plate TEXT,
    log_count INTEGER NOT NULL,
    volume_m3 REAL,
    culled_volume_m3 REAL NOT NULL,
    basis TEXT,
    main_species TEXT,
    verdict TEXT,
    open_alerts INTEGER NOT NULL,
    confirmed_alerts INTEGER NOT NULL,
    edited INTEGER NOT NULL,
    words TEXT NOT NULL,
    -- As filters compare them. Each species stands between bars.
    load_key TEXT NOT NULL,
    supplier_key TEXT NOT NULL,
    document_key TEXT NOT NULL,
    plate_key TEXT NOT NULL,
    species_keys TEXT NOT NULL,
    PRIMARY KEY (arrived_at, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX summaries_to_review ON load_summaries (kind, arrived_at) WHERE needs_review;
CREATE INDEX summaries_by_label ON load_summaries (load_key);
CREATE INDEX summaries_by_supplier ON load_summaries (supplier_key);

-- Each species, diameter class and grade that has been met, by the number that loads know it by.
CREATE TABLE assortments (
    number INTEGER PRIMARY KEY,
    species_key TEXT NOT NULL,
    diameter_class TEXT NOT NULL,
    grade_key TEXT NOT NULL,
    species TEXT,
    grade TEXT,
    UNIQUE (species_key, diameter_class, grade_key)
) STRICT;

-- How much of each a load has: see statement.py.
CREATE TABLE load_assortments (
    load TEXT PRIMARY KEY REFERENCES loads ON DELETE CASCADE,
    -- As in load_summaries. Joining that for each load would double a long statement's time.
    kind TEXT NOT NULL,
    arrived_at REAL NOT NULL,
    status TEXT NOT NULL,
    needs_review INTEGER NOT NULL,
    supplier TEXT,
    supplier_key TEXT NOT NULL,
    packed BLOB NOT NULL
) STRICT;
CREATE INDEX assortments_by_time ON load_assortments (kind, arrived_at);

-- A `part` is a load at the gate, or a run of a conveyor. A run has no `load` until it ends.
CREATE TABLE tallies (
    kind TEXT NOT NULL,
    quarter INTEGER NOT NULL,
    part TEXT NOT NULL,
    species TEXT NOT NULL,
    load TEXT,
    load_id TEXT NOT NULL,
    log_count INTEGER NOT NULL,
    volume_m3 REAL NOT NULL,
    logs_without_volume INTEGER NOT NULL,
    PRIMARY KEY (kind, quarter, part, species)
) STRICT, WITHOUT ROWID;
CREATE INDEX tallies_by_part ON tallies (part);

CREATE TABLE load_tallies (
    kind TEXT NOT NULL,
    quarter INTEGER NOT NULL,
    part TEXT NOT NULL,
    load TEXT,
    load_id TEXT NOT NULL,
    log_count INTEGER NOT NULL,
    volume_m3 REAL NOT NULL,
    logs_without_volume INTEGER NOT NULL,
    PRIMARY KEY (kind, quarter, part)
) STRICT, WITHOUT ROWID;

-- A `day` is 96 quarters, counted from 1970: a day of UTC, whatever the mill's zone.
CREATE TABLE species_tallies (
    kind TEXT NOT NULL,
    day INTEGER NOT NULL,
    species TEXT NOT NULL,
    log_count INTEGER NOT NULL,
    volume_m3 REAL NOT NULL,
    logs_without_volume INTEGER NOT NULL,
    PRIMARY KEY (kind, day, species)
) STRICT, WITHOUT ROWID;

-- Runs whose logs are yet to be tallied.
CREATE TABLE untallied_runs AS SELECT DISTINCT load_id, face_id FROM logs WHERE kind = 'conveyor';
