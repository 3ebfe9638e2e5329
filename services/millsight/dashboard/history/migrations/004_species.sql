-- What scalers named on the Species page. A null species takes an earlier name back.
CREATE TABLE species_names (
    number INTEGER PRIMARY KEY,
    log TEXT NOT NULL,
    at REAL NOT NULL,
    species TEXT,
    "by" TEXT NOT NULL
) STRICT;
CREATE INDEX species_names_by_log ON species_names (log);

-- Of the logs that a model was asked about, how many it named.
CREATE TABLE naming_tallies (
    quarter INTEGER NOT NULL,
    camera_id TEXT NOT NULL,
    log_count INTEGER NOT NULL,
    named_count INTEGER NOT NULL,
    PRIMARY KEY (quarter, camera_id)
) STRICT, WITHOUT ROWID;

CREATE VIEW naming_changes (at, event, sign) AS SELECT NULL, NULL, NULL WHERE false;
CREATE TRIGGER naming_changed INSTEAD OF INSERT ON naming_changes
WHEN json_extract(new.event, '$.species_model') IS NOT NULL BEGIN
    INSERT INTO naming_tallies VALUES (
        CAST(new.at / 900 AS INTEGER), json_extract(new.event, '$.camera_id'),
        new.sign, new.sign * (json_extract(new.event, '$.species') IS NOT NULL)
    ) ON CONFLICT DO UPDATE SET
        log_count = log_count + excluded.log_count,
        named_count = named_count + excluded.named_count;
END;

CREATE TRIGGER naming_of_new_log AFTER INSERT ON logs BEGIN
    INSERT INTO naming_changes VALUES (new.at, new.event, 1);
END;
CREATE TRIGGER naming_of_replaced_log AFTER UPDATE OF event ON logs BEGIN
    INSERT INTO naming_changes VALUES (old.at, old.event, -1), (new.at, new.event, 1);
END;
CREATE TRIGGER naming_of_deleted_log AFTER DELETE ON logs BEGIN
    INSERT INTO naming_changes VALUES (old.at, old.event, -1);
    DELETE FROM species_names WHERE log = old.id;
END;

-- The page looks back two weeks, so years of older logs need not be read.
INSERT INTO naming_changes
SELECT at, event, 1 FROM logs WHERE at > (SELECT max(at) FROM logs) - 31 * 86400;
