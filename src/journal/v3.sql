-- A pass is never shared between runs. Only the base's results are, and not for long.
-- The old table stays, empty, for an older lead that is still running.
DELETE FROM passed_checks;
CREATE TABLE baselines (
    digest TEXT PRIMARY KEY,
    second INTEGER NOT NULL,
    result TEXT NOT NULL
) STRICT;

-- `segment` is the one that took the input up, and NULL while it waits.
CREATE TABLE inputs (
    number  INTEGER PRIMARY KEY,
    run     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    input   TEXT NOT NULL,
    segment INTEGER
) STRICT;
CREATE INDEX inputs_by_run ON inputs (run);
