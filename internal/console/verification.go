package console

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
)

// verification is what this process knows of the trail's soundness.
type verification struct {
	Running bool  `json:"running"`
	Percent int64 `json:"-"`
	// Finished is when the last run ended, with either Report or Error.
	Finished time.Time     `json:"finished,omitzero"`
	Report   *audit.Report `json:"report,omitzero"`
	Error    string        `json:"error,omitempty"`
}

// MarshalJSON gives the report as audit verify --json does.
func (v verification) MarshalJSON() ([]byte, error) {
	type members verification
	return json.Marshal(members(v))
}

func (v verification) When() string { return localTime(v.Finished) }

// verifier runs one verification at a time, since each reads the whole trail.
type verifier struct {
	records *Records
	mu      sync.Mutex
	last    verification
}

func (v *verifier) state() verification {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.last
}

func (v *verifier) begin(*request) (verification, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.last.Running {
		v.last.Running = true
		v.records.Go(v.run)
	}
	return v.last, nil
}

func (v *verifier) run(ctx context.Context) {
	report, err := v.records.Verify(ctx, audit.Proof{Progress: func(done, total int64) {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.last.Percent = 100 * done / max(total, 1)
	}})
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.last = (verification{Finished: time.Now().UTC(), Report: &report}); err != nil {
		v.last.Report, v.last.Error = nil, storeFault(err).Error()
	}
}
