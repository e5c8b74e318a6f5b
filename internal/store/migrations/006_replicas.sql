-- The proxies that serve from this store. leaving is 1 for one that takes no new work.
CREATE TABLE replicas (id TEXT PRIMARY KEY, url TEXT NOT NULL, leaving BIGINT NOT NULL, seen BIGINT NOT NULL);
-- Tickets that work once, from their use until they expire.
CREATE TABLE spent (id TEXT PRIMARY KEY, expires BIGINT NOT NULL);
CREATE INDEX spent_by_expiry ON spent (expires);
