-- A sighting split by client and verdict. What its contacts leave of its count is from version 1.
CREATE TABLE contacts (
    id          INTEGER PRIMARY KEY,
    certificate TEXT NOT NULL,    -- these five are its sighting's
    server      TEXT NOT NULL,
    name        TEXT NOT NULL,
    sensor      TEXT NOT NULL,
    tunnelled   INTEGER NOT NULL,
    client      TEXT NOT NULL,
    target      TEXT NOT NULL,    -- what the client asked the proxy for
    standing    TEXT NOT NULL,    -- the verdict in a word, or allowed
    nameless    INTEGER NOT NULL, -- a hello is known to have had no SNI
    ja3         TEXT,
    ja4         TEXT,
    first       INTEGER,
    last        INTEGER,
    count       INTEGER NOT NULL,
    score       INTEGER,          -- the highest among its connections
    verdict     TEXT NOT NULL,    -- JSON
    logged      TEXT              -- JSON: the sensor's verdict, which may rest on more than is stored
);
CREATE INDEX contacts_by_sighting ON contacts (certificate, server, name, sensor, tunnelled, client);

-- Every spelling of a certificate's hash.
CREATE TABLE hashes (hash TEXT PRIMARY KEY, certificate TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX hashes_by_certificate ON hashes (certificate);
-- A hash of a server, and of the names, serial number and dates that a log gives of its certificate.
CREATE TABLE outlines (outline INTEGER, is_sha1 INTEGER, hash TEXT, PRIMARY KEY (outline, is_sha1, hash)) WITHOUT ROWID;
-- How much was taken of another database's sighting from version 1, by a hash of its key and first time.
CREATE TABLE merged (sighting INTEGER PRIMARY KEY, count INTEGER NOT NULL);
