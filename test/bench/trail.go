package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// checkTrail fails unless the audit trail holds exactly the calls that were answered, and those that a rule denied.
func (p *patchbay) checkTrail(ctx context.Context, made, denied int) error {
	cmd := p.command(ctx, "audit", "list", "--json", "--limit", "0")
	cmd.Stderr = os.Stderr
	listing, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err = checkListing(listing, made, denied)
	listing.Close()
	if err := errors.Join(err, cmd.Wait()); err != nil {
		return fmt.Errorf("patchbay audit list: %w", err)
	}
	return nil
}

func checkListing(listing io.Reader, made, denied int) error {
	calls, outcomes := 0, map[string]int{}
	for decoder := jsontext.NewDecoder(listing); ; {
		var record struct {
			Method  string `json:"method"`
			Outcome string `json:"outcome"`
		}
		if err := json.UnmarshalDecode(decoder, &record); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if record.Method == "tools/call" {
			calls++
			outcomes[record.Outcome]++
		}
	}
	if calls != made+denied || outcomes["ok"] != made || outcomes["denied"] != denied {
		return fmt.Errorf("%d calls were answered and %d denied, but the trail holds %d: %v", made, denied, calls, outcomes)
	}
	return nil
}
