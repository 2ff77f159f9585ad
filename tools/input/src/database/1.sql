CREATE TABLE certificates (
    id      TEXT PRIMARY KEY, -- the hash as its source gave it
    subject TEXT NOT NULL,
    issuer  TEXT NOT NULL,
    chain   BLOB,             -- DER, leaf first; or else
    fields  TEXT,             -- JSON: what the log had
    score   INTEGER,          -- the highest among its sightings
    verdict TEXT NOT NULL     -- JSON
);
CREATE TABLE sightings (
    certificate TEXT NOT NULL, -- an id, or hidden:CAUSE
    server      TEXT NOT NULL,
    name        TEXT NOT NULL, -- the SNI
    sensor      TEXT NOT NULL,
    tunnelled   INTEGER NOT NULL,
    first       INTEGER,       -- microseconds since 1970
    last        INTEGER,
    count       INTEGER NOT NULL,
    PRIMARY KEY (certificate, server, name, sensor, tunnelled)
) WITHOUT ROWID;
CREATE TABLE counted (record INTEGER PRIMARY KEY); -- a hash of each record, so that none counts twice
