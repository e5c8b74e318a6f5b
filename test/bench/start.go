package main

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"time"
)

// timeStarts starts Patchbay twice in each round: with a fresh data folder, and then with what that start left.
func (r *rig) timeStarts(ctx context.Context) error {
	config, err := r.settings(r.scenario.size)
	if err != nil {
		return err
	}
	for round := range r.rounds {
		var p *patchbay
		for _, times := range []*[]float64{&r.freshStarts, &r.laterStarts} {
			if p, err = launchPatchbay(ctx, r.program, filepath.Join(r.folder, strconv.Itoa(round)), config); err != nil {
				return err
			}
			err := r.firstCall(ctx, p)
			*times = append(*times, float64(time.Since(p.began))/float64(time.Millisecond))
			if err = errors.Join(err, p.stop()); err != nil {
				return p.withLog(err)
			}
		}
		if err := p.checkTrail(ctx, 2, 0); err != nil {
			return err
		}
	}
	return nil
}

// firstCall calls the last server as soon as the proxy listens, ready or not.
func (r *rig) firstCall(ctx context.Context, p *patchbay) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	h := newHost("first", p.url+endpoint, r.scenario.host)
	defer h.client.CloseIdleConnections()
	h.tools = []string{nameOfServer(r.scenario.size.servers-1) + "__" + toolName}
	err := h.open(ctx)
	if err == nil {
		_, err = h.call(ctx)
	}
	return err
}
