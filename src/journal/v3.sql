-- A pass is never shared between runs. Only the base's results are, and not for long.
DROP TABLE passed_checks;
CREATE TABLE baselines (
    digest TEXT PRIMARY KEY,
    second INTEGER NOT NULL,
    result TEXT NOT NULL
) STRICT;
