-- Each contact, and the rest of each sighting that has one.
CREATE TEMP VIEW stored AS
SELECT parts.*, chain, fields,
       (SELECT hash FROM hashes WHERE hashes.certificate = parts.certificate AND length(hash) = 40) AS sha1,
       (SELECT hash FROM hashes WHERE hashes.certificate = parts.certificate AND length(hash) = 64) AS sha256
FROM (
    SELECT id AS contact, certificate, server, name, sensor, tunnelled, first, last, count,
           client, target, nameless, ja3, ja4, verdict, logged
    FROM contacts
    UNION ALL
    SELECT NULL, certificate, server, name, sensor, tunnelled, first, last, count - coalesce(split, 0),
           '', '', name = '' AND server <> '', NULL, NULL, NULL, NULL
    FROM (
        SELECT *, (
            SELECT sum(count) FROM contacts AS c
            WHERE (c.certificate, c.server, c.name, c.sensor, c.tunnelled)
                = (s.certificate, s.server, s.name, s.sensor, s.tunnelled)
        ) AS split
        FROM sightings AS s
    )
    WHERE split IS NULL OR count > split
) AS parts
LEFT JOIN certificates ON id = parts.certificate;
