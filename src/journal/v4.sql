-- What a daemon knows of each issue. `item` is the `order_key` of its run.
CREATE TABLE issues (
    address  TEXT PRIMARY KEY,
    item     TEXT,
    followed TEXT NOT NULL
) STRICT;
CREATE INDEX issues_by_item ON issues (item);

-- Tells this journal's claims from another's.
CREATE TABLE identity (id TEXT NOT NULL) STRICT;
INSERT INTO identity VALUES (lower(hex(randomblob(8))));
