package wire

import (
	"strings"
	"sync"
)

// frame gathers one message of unknown length. Past its limit it keeps only a glimpse.
//
// A long one waits in blocks, and is copied once when its length is known. A buffer that doubled would
// allocate three times as much. No block is ever handed out, so reusing them cannot change a message.
type frame struct {
	limit, size int
	head        []byte
	rest        []*block
	overflow    *glimpser
}

const blockSize = 32 << 10

type block struct{ data []byte }

var blocks = sync.Pool{New: func() any { return &block{make([]byte, 0, blockSize)} }}

func (f *frame) add(chunk []byte) {
	if f.size += len(chunk); f.overflow == nil && f.size > f.limit {
		f.overflow = &glimpser{}
		f.drain(f.overflow.add)
	}
	switch {
	case f.overflow != nil:
		f.overflow.add(chunk)
	case f.size <= blockSize:
		f.head = append(f.head, chunk...)
	default:
		f.spill(chunk)
	}
}

func (f *frame) spill(chunk []byte) {
	for len(chunk) > 0 {
		if len(f.rest) == 0 || len(f.rest[len(f.rest)-1].data) == blockSize {
			f.rest = append(f.rest, blocks.Get().(*block))
		}
		last := f.rest[len(f.rest)-1]
		n := min(len(chunk), blockSize-len(last.data))
		last.data, chunk = append(last.data, chunk[:n]...), chunk[n:]
	}
}

// drain lends each part in turn, and leaves the frame with none.
func (f *frame) drain(take func([]byte)) {
	take(f.head)
	for _, b := range f.rest {
		take(b.data)
		b.data = b.data[:0]
		blocks.Put(b)
	}
	f.head, f.rest = nil, nil
}

// finish returns the message, and leaves the frame ready for another.
func (f *frame) finish() (string, error) {
	defer func() { *f = frame{limit: f.limit} }()
	switch {
	case f.overflow != nil:
		return "", &TooLarge{Limit: f.limit, Glimpse: f.overflow.result()}
	case f.rest == nil:
		return text(f.head), nil
	}
	var whole strings.Builder
	whole.Grow(f.size)
	f.drain(func(part []byte) { whole.Write(part) })
	return whole.String(), nil
}
