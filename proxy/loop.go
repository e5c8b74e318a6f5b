package proxy

import (
	"context"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// loop is the bridge for a legacy host. When a modern server needs input, it
// asks the host each question and calls again with the answers. It also returns the tool that was called.
func (p *Proxy) loop(ctx context.Context, call *wire.Call, nextRound func()) (wire.Object, *wire.Item, error) {
	// Steps change a call in place, so each round starts from a copy.
	next := *call
	for {
		result, err := p.options.Source.Handle(ctx, call)
		if err != nil || !wire.NeedsInput(result) {
			return result, call.Tool, err
		}
		next.Server, next.Notes = call.Server, call.Notes
		next.Round = wire.Round{Number: next.Round.Number + 1, Asked: wire.Asked(result), State: result.Get("requestState")}
		if next.Round.Abandoned = p.checkRounds(next.Round.Number, call.Server); next.Round.Abandoned == nil {
			next.Round.Answers, next.Round.Abandoned = interview(ctx, &next, result.Get("inputRequests").Object())
		}
		*call = next
		nextRound()
	}
}

func (p *Proxy) checkRounds(number int, server string) error {
	if limit := p.limits().Rounds; number > limit {
		return wire.Failf("server %q still needed input after %d rounds, which is limits.rounds", server, limit)
	}
	return nil
}

// interview asks one question at a time, as a person would have it.
func interview(ctx context.Context, call *wire.Call, requests wire.Object) (wire.Object, error) {
	if len(requests) == 0 {
		// The server only wants to be called again, perhaps because it is busy.
		select {
		case <-time.After(min(25*time.Millisecond<<min(call.Round.Number, 6), time.Second)):
		case <-ctx.Done():
		}
		return nil, ctx.Err()
	}
	var answers wire.Object
	for _, entry := range requests {
		q := wire.ParseQuestion(entry.Value)
		answer, err := call.Host.Ask(ctx, q)
		if ctx.Err() != nil {
			return answers, ctx.Err()
		} else if err != nil {
			return answers, wire.Failf("server %q asked for %s, which failed at the host: %v", call.Server, clip(q.Method), err)
		}
		answers = answers.With(entry.Name, answer.JSON())
	}
	return answers, nil
}
