package proxy

import (
	"bytes"
	"slices"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

var errNoBatches = invalid("batches are allowed only in an initialized session of revision " + wire.Revision20250326 + " or earlier")

// beginBatch is begin for an array of messages. The function is nil if none of them wants an answer.
func (s *session) beginBatch(batch wire.JSON, out outlet, trace wire.Trace) (func() wire.Encoded, error) {
	elements := batch.Elements()
	switch limit := s.proxy.limits().CallsPerUser; {
	case s.caller.Version > wire.Revision20250326:
		return nil, errNoBatches
	case len(elements) == 0:
		return nil, invalid("the batch is empty")
	case len(elements) > limit:
		return nil, wire.Errorf(wire.InvalidRequest, "a batch may hold at most %d messages, which is limits.calls_per_user", limit)
	}

	var runs []func() wire.Encoded
	for _, element := range elements {
		switch m, err := wire.ParseStrict(element); {
		case err != nil:
			runs = append(runs, wire.Reply(m.ID, nil, err).Pieces)
		case m.IsRequest():
			req := newRequest(m)
			req.out, req.trace = out, trace
			runs = append(runs, s.begin(req))
		default:
			s.take(m)
		}
	}
	if runs == nil {
		return nil, nil
	}
	return func() wire.Encoded {
		answers := make([][]byte, len(runs))
		var running sync.WaitGroup
		for i, run := range runs {
			running.Go(func() { answers[i] = run().Join() })
		}
		running.Wait()
		if answers = slices.DeleteFunc(answers, func(answer []byte) bool { return answer == nil }); len(answers) == 0 {
			return wire.Encoded{}
		}
		return wire.Encoded{[]byte("["), bytes.Join(answers, []byte(",")), []byte("]")}
	}, nil
}
