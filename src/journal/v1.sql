CREATE TABLE runs (
    number   INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    ticket   TEXT NOT NULL,
    branch   TEXT,
    workflow INTEGER NOT NULL,
    started  TEXT NOT NULL,
    state    TEXT NOT NULL,
    outcome  TEXT
) STRICT;
CREATE INDEX runs_by_ticket ON runs (ticket);
CREATE INDEX runs_by_state ON runs (state);

-- Apart from `runs`, because a job holds the whole ticket.
CREATE TABLE jobs (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    job TEXT NOT NULL
) STRICT;

-- A leg is a stretch of a run with no person's input: where it starts, and where it last stopped.
CREATE TABLE legs (
    run    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    start  TEXT NOT NULL,
    stop   TEXT,
    PRIMARY KEY (run, number)
) STRICT;

CREATE TABLE steps (
    run    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    key    TEXT NOT NULL,
    digest TEXT NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (run, key, digest)
) STRICT;

-- A number is never used twice, because readers follow the mail by it.
CREATE TABLE mail (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    run    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    seq    INTEGER NOT NULL,
    at     TEXT NOT NULL,
    type   TEXT NOT NULL,
    mail   TEXT NOT NULL,
    UNIQUE (run, seq)
) STRICT;
CREATE INDEX mail_by_type ON mail (run, type, seq);

-- `open` is what it takes to settle the turn after a crash, and NULL once it is settled.
CREATE TABLE turns (
    run     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    request TEXT NOT NULL,
    role    TEXT NOT NULL,
    open    TEXT,
    usage   TEXT,
    PRIMARY KEY (run, request)
) STRICT;

CREATE TABLE actors (
    run  TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    pid  INTEGER NOT NULL,
    PRIMARY KEY (run, name)
) STRICT;

CREATE TABLE passed_checks (
    digest TEXT PRIMARY KEY,
    millis INTEGER NOT NULL
) STRICT;
