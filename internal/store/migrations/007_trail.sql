-- The copy of the audit journals, which only PostgreSQL holds. A record is a line of a segment
-- without its newline, and start is the byte of the segment at which it begins.
CREATE TABLE trail_records (
    chain TEXT NOT NULL,
    segment BIGINT NOT NULL,
    start BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (chain, segment, start)
);
-- Each chain's signed marks. segment, start and digest are those of the last record copied.
-- The rows horizon and horizon-inherited have the anchor of the latest chain to be pruned whole, here and in a data folder.
CREATE TABLE trail_chains (
    chain TEXT PRIMARY KEY,
    signer TEXT NOT NULL,
    head TEXT NOT NULL,
    anchor TEXT NOT NULL,
    segment BIGINT NOT NULL,
    start BIGINT NOT NULL,
    digest TEXT NOT NULL
);
-- The public key of each data folder, with a voucher from each of cluster.keys, or an empty one.
CREATE TABLE trail_keys (signer TEXT NOT NULL, voucher TEXT NOT NULL, PRIMARY KEY (signer, voucher));
