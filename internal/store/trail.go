package store

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/archive"
)

// No call waits for the trail's statements. trailScan is for those that may read a great many records.
const (
	trailTime = 30 * time.Second
	trailScan = time.Hour
)

// Trail is the copy of the audit journals. Its statements are for PostgreSQL alone: on one machine, the journal is all there is.
func (s *Store) Trail() archive.Store { return trail{trailReader{s.db}, s} }

type trail struct {
	trailReader
	store *Store
}

type trailReader struct{ from querier }

func (r trailReader) Chains(ctx context.Context) ([]archive.Chain, error) {
	return selectAll(patiently(ctx, trailTime), r.from, func(c *archive.Chain) []any {
		return []any{&c.Name, &c.Signer, &c.Head, &c.Anchor, &c.Last.Segment, &c.Last.Start, &c.Digest}
	}, `SELECT chain, signer, head, anchor, segment, start, digest FROM trail_chains`)
}

func (r trailReader) Segments(ctx context.Context) ([]archive.Segment, error) {
	return selectAll(patiently(ctx, trailScan), r.from, func(s *archive.Segment) []any { return []any{&s.Chain, &s.Number, &s.Size} },
		`SELECT chain, segment, SUM(length(content) + 1) FROM trail_records GROUP BY chain, segment ORDER BY chain, segment`)
}

func (r trailReader) Vouchers(ctx context.Context) ([]archive.Voucher, error) {
	return selectAll(patiently(ctx, trailTime), r.from, func(v *archive.Voucher) []any { return []any{&v.Signer, &v.Proof} },
		`SELECT signer, voucher FROM trail_keys ORDER BY signer`)
}

func (r trailReader) Records(ctx context.Context, chain string, from, to archive.Place) iter.Seq2[archive.Record, error] {
	return func(yield func(archive.Record, error) bool) {
		// The range of segments is what ends the scan of the index; a comparison of rows ends it only with the chain.
		rows, err := r.from.QueryContext(patiently(ctx, trailScan), `SELECT segment, start, content FROM trail_records
			WHERE chain = $1 AND segment BETWEEN $2 AND $4 AND (segment, start) >= ($2, $3) AND (segment, start) <= ($4, $5)
			ORDER BY segment, start`, chain, from.Segment, from.Start, to.Segment, to.Start)
		if err != nil {
			yield(archive.Record{}, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			var record archive.Record
			if err := rows.Scan(&record.Segment, &record.Start, &record.Content); !yield(record, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(archive.Record{}, err)
		}
	}
}

func (t trail) Snapshot(ctx context.Context, read func(archive.Reader) error) error {
	return t.store.view(ctx, func(tx *sql.Tx) error { return read(trailReader{tx}) })
}

func (t trail) Vouch(ctx context.Context, v archive.Voucher) error {
	if v.Proof == "" {
		var stranger bool
		err := t.store.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM trail_keys WHERE voucher <> '') AND NOT EXISTS (SELECT 1 FROM trail_keys WHERE signer = $1)`, v.Signer).Scan(&stranger)
		if err != nil {
			return err
		} else if stranger {
			return archive.ErrStranger
		}
	}
	_, err := t.store.db.ExecContext(ctx, `INSERT INTO trail_keys VALUES ($1, $2) ON CONFLICT DO NOTHING`, v.Signer, v.Proof)
	return err
}

func (t trail) Apply(ctx context.Context, changes ...archive.Change) error {
	ctx = patiently(ctx, trailTime)
	tx, err := t.store.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // nothing is left to undo after a commit
	for _, c := range changes {
		if err := moveChain(ctx, tx, c.From, c.To); err != nil {
			return err
		}
		if c.To.Name == "" {
			c.Pruned = math.MaxInt
		}
		if c.Pruned > 0 {
			if _, err := tx.ExecContext(ctx, `DELETE FROM trail_records WHERE chain = $1 AND segment <= $2`, c.From.Name, c.Pruned); err != nil {
				return err
			}
		}
		if len(c.Records) > 0 {
			if err := addRecords(ctx, tx, c.To.Name, c.Records); err != nil {
				return err
			}
		}
	}
	return tx.Commit()
}

// moveChain also locks the chain's row, so that of two who make the same change, one fails.
func moveChain(ctx context.Context, tx *sql.Tx, from, to archive.Chain) error {
	const unchanged = ` WHERE (chain, signer, head, anchor, segment, start, digest) = ($1, $2, $3, $4, $5, $6, $7)`
	columns := func(c archive.Chain) []any {
		return []any{c.Name, c.Signer, c.Head, c.Anchor, c.Last.Segment, c.Last.Start, c.Digest}
	}
	statement, args := `UPDATE trail_chains SET (signer, head, anchor, segment, start, digest) = ($8, $9, $10, $11, $12, $13)`+unchanged, append(columns(from), columns(to)[1:]...)
	if from.Name == "" {
		statement, args = `INSERT INTO trail_chains VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`, columns(to)
	} else if to.Name == "" {
		statement, args = `DELETE FROM trail_chains`+unchanged, columns(from)
	}
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed > 0 {
		return err
	}
	return archive.ErrMoved
}

func addRecords(ctx context.Context, tx *sql.Tx, chain string, records []archive.Record) error {
	const given = `unnest($2::BIGINT[], $3::BIGINT[], $4::BYTEA[]) AS given (segment, start, content)`
	var segments, starts []int64
	var contents [][]byte
	for _, r := range records {
		segments, starts, contents = append(segments, int64(r.Segment)), append(starts, r.Start), append(contents, r.Content)
	}
	result, err := tx.ExecContext(ctx, `INSERT INTO trail_records SELECT $1, * FROM `+given+` ON CONFLICT DO NOTHING`, chain, segments, starts, contents)
	if err != nil {
		return err
	}
	if added, err := result.RowsAffected(); err != nil || added == int64(len(records)) {
		return err
	}
	others, err := selectAll(ctx, tx, func(p *archive.Place) []any { return []any{&p.Segment, &p.Start} },
		`SELECT segment, start FROM trail_records kept JOIN `+given+` USING (segment, start)
		WHERE chain = $1 AND kept.content <> given.content ORDER BY segment, start LIMIT 1`, chain, segments, starts, contents)
	if err != nil || len(others) == 0 {
		return err
	}
	return fmt.Errorf("at byte %d of segment %d %w", others[0].Start, others[0].Segment, archive.ErrConflict)
}
