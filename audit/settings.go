package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/redact"
)

// Ways to keep a value.
const (
	keepNone     = "none"
	keepDigest   = "digest"
	keepRedacted = "redacted"
	keepFull     = "full"
)

// largestValue keeps a record well within the longest line that readers take.
const largestValue = 4 << 20

// Settings are what can change while a Journal is open. A zero member means its default.
type Settings struct {
	// Secrets are values to mask wherever they appear, even in what is kept in full.
	Secrets []string
	// Arguments, Results and Answers are each "none", "digest", "redacted" or "full".
	// Answers are what hosts and people reply to servers' questions.
	Arguments, Results, Answers string
	// ValueSize caps each of those, in bytes. More than 4 MiB counts as that.
	ValueSize int
	// Sync is "interval" or "always".
	Sync string
	// SegmentSize is when a file is finished and the next begun.
	SegmentSize int
	// Retention is how long a finished file is kept.
	Retention time.Duration
	// Sinks name the followers that pruning waits for, however long they are down.
	Sinks []string
}

// Update applies to calls from now on. Those in flight keep their values as they began to.
func (j *Journal) Update(s Settings) {
	s.Arguments, s.Results, s.Answers = cmp.Or(s.Arguments, keepRedacted), cmp.Or(s.Results, keepDigest), cmp.Or(s.Answers, keepDigest)
	s.ValueSize = min(cmp.Or(s.ValueSize, 16<<10), largestValue)
	s.SegmentSize = cmp.Or(s.SegmentSize, 64<<20)
	s.Retention = cmp.Or(s.Retention, 400*24*time.Hour)
	if j.copied {
		s.Sinks = append(slices.Clip(s.Sinks), copySink)
	}
	redactor := redact.New(s.Secrets)
	j.scribe.Store(&scribe{Settings: s, redactor: redactor, literal: redactor.Literal(), digests: j.digests})
}

// segmentAge is how long a segment takes records. Only finished ones are pruned, so a record outlives its retention by as much.
func (s *Settings) segmentAge() time.Duration { return min(s.Retention/10, 24*time.Hour) }

func (s *Settings) upkeepInterval() time.Duration { return min(s.Retention/10, time.Hour) }
