CREATE TABLE ledger (
    seq bigint PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    at timestamptz NOT NULL,
    kind text NOT NULL,
    content bytea NOT NULL,
    hash bytea NOT NULL
);

CREATE FUNCTION link(before bytea, seq bigint, id text, at timestamptz, kind text, digest bytea)
RETURNS bytea LANGUAGE sql
RETURN sha256(before || int8send(seq) || textsend(id) || timestamptz_send(at) || textsend(kind) || digest);

-- One round trip, one insert and one sync for a request. Content is hashed before the lock is taken.
-- The lock is held until the commit is synced, so that nobody reads or extends a link that may be lost.
CREATE FUNCTION append(kind text, ids text[], contents bytea[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    digests bytea[] := '{}';
    hashes bytea[] := '{}';
    item bytea;
    id text;
    size bigint;
    tip bytea;
    n int := 0;
BEGIN
    FOREACH item IN ARRAY contents LOOP
        digests := array_append(digests, sha256(item));
    END LOOP;
    PERFORM pg_advisory_xact_lock(1);
    SELECT seq, hash INTO size, tip FROM ledger ORDER BY seq DESC LIMIT 1;
    IF NOT FOUND THEN
        size := 0;
        tip := '';
    END IF;
    FOREACH id IN ARRAY ids LOOP
        n := n + 1;
        tip := link(tip, size + n, id, now(), kind, digests[n]);
        hashes[n] := tip;
    END LOOP;
    INSERT INTO ledger
    SELECT size + event.number, event.id, now(), append.kind, event.content, event.hash
    FROM unnest(ids, contents, hashes) WITH ORDINALITY AS event (id, content, hash, number);
    RETURN size + n;
END
$$;

-- The rows whose hashes follow from their content and from the row before.
CREATE VIEW linked AS
SELECT seq
FROM (SELECT *, lag(hash, 1, '') OVER (ORDER BY seq) AS before FROM ledger) AS entry
WHERE hash = link(before, seq, id, at, kind, sha256(content));
