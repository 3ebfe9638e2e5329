-- Caliper readings beside the camera's. They are few, and outlive the loads that they are of.
CREATE TABLE controlled_logs (
    load TEXT NOT NULL,
    load_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    log_id TEXT NOT NULL,
    camera_id TEXT NOT NULL,
    diameter_class TEXT NOT NULL,
    arrived_at REAL NOT NULL,
    rescaled INTEGER NOT NULL,
    camera_mm REAL NOT NULL,
    caliper_mm REAL NOT NULL,
    "by" TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (load, log_id)
) STRICT;
CREATE INDEX controlled_logs_by_time ON controlled_logs (arrived_at);

-- The measured tolerance that each camera was last given.
CREATE TABLE tolerances (camera_id TEXT PRIMARY KEY, event TEXT NOT NULL) STRICT;
