package store

import (
	"context"
	"database/sql"
	"time"
)

// PinsTopic changes when a tool's change appears, goes away or is accepted.
const PinsTopic Topic = "pins"

// Standing says how a definition came to be known.
type Standing string

// The standings.
const (
	// Original was in the server's first list.
	Original Standing = "original"
	// Variant was in the first list of a later audience.
	Variant Standing = "variant"
	// Accepted was let in by a person.
	Accepted Standing = "accepted"
	// Unaccepted has been seen only as a change.
	Unaccepted Standing = "unaccepted"
)

// Pin is one definition of a tool, as one audience sees it. An audience is those to whom a server shows one list.
type Pin struct {
	Audience, Tool, Digest string
	Definition             string
	Standing               Standing
}

// PinState is what an audience's list is held against.
type PinState struct {
	// Pins are the audience's digests, by tool.
	Pins map[string]string
	// Standings are the whole server's, by digest.
	Standings map[string]Standing
	// Changes are the whole server's, without Definition and Standing.
	Changes []Pin
}

// PinEdit is what a list adds to an audience's state.
type PinEdit struct {
	Pins, Changes []Pin
	// Settled are the tools whose change has gone away.
	Settled []string
}

// Empty reports whether there is nothing to write.
func (e PinEdit) Empty() bool { return len(e.Pins)+len(e.Changes)+len(e.Settled) == 0 }

// PinState waits for no writer.
func (s *Store) PinState(ctx context.Context, server, audience string) (state PinState, err error) {
	err = s.view(ctx, func(tx *sql.Tx) error {
		state, err = pinState(ctx, tx, server, audience)
		return err
	})
	return state, err
}

func pinState(ctx context.Context, tx *sql.Tx, server, audience string) (PinState, error) {
	state := PinState{Pins: map[string]string{}, Standings: map[string]Standing{}}
	place := func(p *Pin) []any { return []any{&p.Audience, &p.Tool, &p.Digest} }
	pins, err := selectAll(ctx, tx, place, `SELECT audience, tool, digest FROM pins WHERE server = $1 AND audience = $2`, server, audience)
	if err != nil {
		return state, err
	}
	for _, pin := range pins {
		state.Pins[pin.Tool] = pin.Digest
	}
	known, err := selectAll(ctx, tx, func(p *Pin) []any { return []any{&p.Digest, &p.Standing} }, `SELECT digest, standing FROM definitions WHERE server = $1`, server)
	if err != nil {
		return state, err
	}
	for _, pin := range known {
		state.Standings[pin.Digest] = pin.Standing
	}
	state.Changes, err = selectAll(ctx, tx, place, `SELECT audience, tool, digest FROM pin_changes WHERE server = $1`, server)
	return state, err
}

// RevisePins writes what revise makes of the state, with no other writer between.
func (s *Store) RevisePins(ctx context.Context, server, audience string, revise func(PinState) PinEdit) error {
	return s.exclusively(ctx, PinsTopic, func(tx *sql.Tx) error {
		state, err := pinState(ctx, tx, server, audience)
		if err != nil {
			return err
		}
		edit, w := revise(state), script{ctx: ctx, tx: tx}
		for table, pins := range map[string][]Pin{"pins": edit.Pins, "pin_changes": edit.Changes} {
			for _, pin := range pins {
				w.run(`INSERT INTO definitions VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`, server, pin.Digest, pin.Definition, string(pin.Standing), time.Now().UnixMilli())
				w.run(`INSERT INTO `+table+` VALUES ($1, $2, $3, $4) ON CONFLICT (server, audience, tool) DO UPDATE SET digest = $4`, server, audience, pin.Tool, pin.Digest)
			}
		}
		for _, tool := range edit.Settled {
			w.run(`DELETE FROM pin_changes WHERE server = $1 AND audience = $2 AND tool = $3`, server, audience, tool)
		}
		if len(edit.Changes)+len(edit.Settled) == 0 {
			return w.err
		}
		return finishPins(&w, server)
	})
}

// finishPins drops the definitions that nothing refers to, and tells running proxies.
func finishPins(w *script, server string) error {
	w.run(`DELETE FROM definitions WHERE server = $1 AND standing <> $2 AND digest NOT IN
		(SELECT digest FROM pins WHERE server = $1 UNION SELECT digest FROM pin_changes WHERE server = $1)`, server, string(Accepted))
	return w.finish(PinsTopic)
}

// Definition is one form of a tool, over all audiences.
type Definition struct {
	Server, Tool, Digest, Content string
	Standing                      Standing
	// Since is when it was first seen, in Unix milliseconds.
	Since int64
}

// Definitions returns those that are pinned or wait, of one server, or of all for "".
func (s *Store) Definitions(ctx context.Context, server string) ([]Definition, error) {
	columns := func(d *Definition) []any {
		return []any{&d.Server, &d.Tool, &d.Digest, &d.Content, &d.Standing, &d.Since}
	}
	return selectAll(ctx, s.db, columns, `SELECT d.server, p.tool, d.digest, d.content, CASE WHEN MAX(p.waits) = 1 THEN $2 ELSE d.standing END, d.since
		FROM (SELECT server, tool, digest, 0 AS waits FROM pins UNION SELECT server, tool, digest, 1 FROM pin_changes) p
		JOIN definitions d ON d.server = p.server AND d.digest = p.digest WHERE $1 IN ('', d.server)
		GROUP BY d.server, d.digest, p.tool ORDER BY d.server, p.tool, d.since, d.digest`, server, string(Unaccepted))
}
