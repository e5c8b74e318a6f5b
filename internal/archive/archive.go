// Package archive is the seam between the audit journals and the database that
// holds their copy: the rows, and what may be done with them. Nothing read from it is trusted.
package archive

import (
	"context"
	"errors"
	"iter"
)

// Place is where a line begins in a chain's segments.
type Place struct {
	Segment int
	Start   int64
}

// Record is a line of a journal, without its newline.
type Record struct {
	Place
	Content []byte
}

// Chain is what the copy knows of a chain besides its records.
type Chain struct {
	Name string
	// Signer is the public key of its data folder. Head and Anchor are marks, or empty.
	Signer, Head, Anchor string
	// Last and Digest are those of the last record copied, and zero before the first.
	Last   Place
	Digest string
}

// Segment is the records of one of a chain's files.
type Segment struct {
	Chain  string
	Number int
	Size   int64
}

// Voucher says that a public key is a data folder's. Proof is empty if its process had no cluster.keys.
type Voucher struct{ Signer, Proof string }

// Change takes a chain from one state to the next. From is zero for a new chain, and To for one that goes.
type Change struct {
	From, To Chain
	Records  []Record
	// Pruned is the number of the last segment to remove.
	Pruned int
}

var (
	// ErrMoved says that a chain is not as a Change expected it.
	ErrMoved = errors.New("another process has changed the copy")
	// ErrConflict says that the copy has something else where a record belongs.
	ErrConflict = errors.New("the copy differs from the journal, and is left as it is")
	// ErrStranger says that a cluster's replicas would find no proof for a data folder's key.
	ErrStranger = errors.New("the database belongs to a cluster, which could not verify this data folder's journal; set its cluster.keys here too")
)

// Reader reads the copy.
type Reader interface {
	Chains(ctx context.Context) ([]Chain, error)
	// Segments come by chain and then by number. Finding them reads all records.
	Segments(ctx context.Context) ([]Segment, error)
	// Records come in order, from one place up to and including another, each valid until the next.
	// A snapshot takes no other query meanwhile.
	Records(ctx context.Context, chain string, from, to Place) iter.Seq2[Record, error]
	Vouchers(ctx context.Context) ([]Voucher, error)
}

// Store is the copy. Goroutines and processes may share it.
type Store interface {
	Reader
	// Apply makes all of the changes or none. So one that is repeated fails with ErrMoved, and doubles nothing.
	Apply(ctx context.Context, changes ...Change) error
	// Vouch fails with ErrStranger for a new key without proof, if others have one.
	Vouch(ctx context.Context, voucher Voucher) error
	// Snapshot shows read the copy as it is now, whatever is changed meanwhile.
	Snapshot(ctx context.Context, read func(Reader) error) error
}
