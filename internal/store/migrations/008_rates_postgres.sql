-- Token buckets, each kept as the time when it will be full, in nanoseconds by the database's clock.
CREATE TABLE rates (bucket TEXT PRIMARY KEY, full_at BIGINT NOT NULL) WITH (fillfactor = 70);

-- Returns the place of the bucket that is longest without a token, and how long; or no row, and then takes
-- a token from each if tokens is 1. With -1 it gives one back to each. A function makes this one round trip.
CREATE FUNCTION charge_rates(account TEXT, buckets TEXT[], steps BIGINT[], depths BIGINT[], tokens BIGINT)
RETURNS TABLE (place BIGINT, wait BIGINT) LANGUAGE plpgsql AS $$
DECLARE
    moment BIGINT;
BEGIN
    -- No call waits for the disk, and a crash forgets at most the last moment's charges.
    PERFORM set_config('synchronous_commit', 'off', true), pg_advisory_xact_lock(7374, hashtext(account));
    moment := (EXTRACT(EPOCH FROM clock_timestamp()) * 1000000)::BIGINT * 1000;
    IF tokens < 0 THEN
        UPDATE rates SET full_at = full_at - a.step FROM unnest(buckets, steps) a (bucket, step) WHERE rates.bucket = a.bucket;
        RETURN;
    END IF;
    RETURN QUERY SELECT a.n - 1, r.full_at - moment + a.step - a.depth
        FROM unnest(buckets, steps, depths) WITH ORDINALITY a (bucket, step, depth, n) JOIN rates r USING (bucket)
        WHERE r.full_at - moment + a.step > a.depth ORDER BY 2 DESC, 1 LIMIT 1;
    IF NOT FOUND AND tokens > 0 THEN
        INSERT INTO rates SELECT a.bucket, moment + a.step FROM unnest(buckets, steps) a (bucket, step)
            ON CONFLICT (bucket) DO UPDATE SET full_at = EXCLUDED.full_at + GREATEST(rates.full_at - moment, 0);
    END IF;
END
$$;
