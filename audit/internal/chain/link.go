package chain

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	seqMember  = `,"seq":`
	hashMember = `,"hash":"`
	hashSize   = 2 * sha256.Size
)

// Types of the records that are about chains.
const (
	typeSegment    = "segment"
	typeCheckpoint = "checkpoint"
	typeWitness    = "witness"
	typeAnchor     = "anchor"
	typePeer       = "peer"
)

// link is a chain's last record.
type link struct {
	seq  uint64
	hash [hashSize]byte // in hex
}

// origin is the link before a chain's first record.
var origin = link{hash: [hashSize]byte(bytes.Repeat([]byte("0"), hashSize))}

// seal appends a record's members with the number and hash that follow l, and moves l on to it.
func (l *link) seal(b, members []byte) []byte {
	// The hash covers the hash before and then the line, so they are laid out that way for a moment.
	from := len(b)
	l.seq++
	b = append(append(b, l.hash[:]...), members...)
	b = strconv.AppendUint(append(b, seqMember...), l.seq, 10)
	sum := sha256.Sum256(b[from:])
	hex.Encode(l.hash[:], sum[:])
	b = append(b[:from], b[from+len(l.hash):]...)
	return append(append(append(b, hashMember...), l.hash[:]...), "\"}\n"...)
}

// claim returns the number and hash that a line ends with, and the part that the hash covers.
func claim(line []byte) (l link, covered []byte, ok bool) {
	end := len(line) - len(hashMember) - hashSize - len(`"}`)
	if end < 0 || !bytes.HasPrefix(line[end:], []byte(hashMember)) || !bytes.HasSuffix(line, []byte(`"}`)) {
		return l, nil, false
	}
	covered = line[:end]
	copy(l.hash[:], line[end+len(hashMember):])
	digits, ok := bytes.CutPrefix(covered[max(bytes.LastIndexByte(covered, ','), 0):], []byte(seqMember))
	seq, err := strconv.ParseUint(string(digits), 10, 64)
	l.seq = seq
	return l, covered, ok && err == nil
}

// follow moves l on to the line, if that is the next record.
func (l *link) follow(line []byte) bool {
	next, covered, ok := claim(line)
	if !ok || next.seq != l.seq+1 {
		return false
	}
	h := sha256.New()
	h.Write(l.hash[:])
	h.Write(covered)
	var sum [sha256.Size]byte
	var computed [hashSize]byte
	if hex.Encode(computed[:], h.Sum(sum[:0])); computed != next.hash {
		return false
	}
	*l = next
	return true
}

func (l link) mark(kind, chain string, segment int, at time.Time) Mark {
	return Mark{Kind: kind, Chain: chain, Segment: segment, Seq: l.seq, Hash: string(l.hash[:]), Time: at}
}

// opener returns the type and the time that Begin put at the start of a line, without parsing the rest.
func opener(line []byte) (kind, at []byte) {
	_, rest, _ := bytes.Cut(line[:min(len(line), 96)], []byte(`,"type":"`))
	kind, rest, _ = bytes.Cut(rest, []byte(`","time":"`))
	return kind, rest[:min(len(rest), len(timeLayout))]
}

// own is the members of the records that are about chains.
type own struct {
	Chain      string `json:"chain"`
	Segment    int    `json:"segment"`
	Prev       string `json:"prev"`
	Checkpoint string `json:"checkpoint"`
	Head       string `json:"head"`
}

func readOwn(line []byte) (o own) {
	_ = json.Unmarshal(line, &o) // what is left empty fails its own check
	return o
}

// before returns the link that a segment's first line says it follows.
func before(line []byte) (link, bool) {
	l, _, ok := claim(line)
	prev := readOwn(line).Prev
	if !ok || l.seq == 0 || len(prev) != hashSize {
		return link{}, false
	}
	return link{l.seq - 1, [hashSize]byte([]byte(prev))}, true
}
