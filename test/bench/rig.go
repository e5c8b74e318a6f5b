package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// rig is the processes of one scenario, and the paths through them.
type rig struct {
	comparison
	result

	backends  map[backendKind]*child
	children  []*child
	collector *collector
}

type backendKind struct {
	era            era
	servers, tools int
}

func (r *rig) start(ctx context.Context) error {
	s := r.scenario
	// This process holds the hosts' end of both proxies' connections.
	const spare = 500
	if err := checkDescriptors(s.size.sessions + s.tenth.sessions + spare); err != nil {
		return err
	}
	if s.scales() && s.size.sessions == 0 {
		if err := r.measureBare(ctx); err != nil {
			return err
		}
	}
	for _, name := range s.paths(r.chosenPaths) {
		p := &path{name: name, tools: []string{toolName}}
		r.paths = append(r.paths, p)
		if err := r.open(ctx, p); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (r *rig) measureBare(ctx context.Context) error {
	p := &path{name: "bare"}
	err := r.startPatchbay(ctx, p, size{})
	if err == nil {
		err = p.rest(ctx, r.moment)
	}
	if p.patchbay == nil {
		return err
	}
	if r.bare, err = p.rested, errors.Join(err, p.patchbay.stop()); err != nil {
		return p.patchbay.withLog(err)
	}
	return nil
}

// open starts a path's processes, reads their size, and connects its hosts.
func (r *rig) open(ctx context.Context, p *path) (err error) {
	s := r.scenario
	if p.name == viaTenth {
		s.size = s.tenth
	}
	if p.name == viaPatchbay || p.name == viaTenth {
		err = r.startPatchbay(ctx, p, s.size)
	} else {
		err = r.startYardstick(p)
	}
	if err == nil {
		err = p.rest(ctx, r.moment)
	}
	if p.idle = p.rested; err == nil && s.size.sessions > 0 {
		if p.idlers, err = connectIdlers(ctx, p.url+endpoint, s.size.sessions); err == nil {
			err = p.rest(ctx, r.moment)
		}
	}
	if err == nil {
		err = p.connect(ctx, s)
	}
	switch {
	case err != nil || p.patchbay == nil:
	case s.guarded:
		err = checkGuards(ctx, p.hosts[0])
	case s.list:
		p.listing, err = takeListing(ctx, p.hosts[0])
	}
	return err
}

func (r *rig) startPatchbay(ctx context.Context, p *path, z size) error {
	config, err := r.settings(z)
	if err != nil {
		return err
	}
	if r.scenario.guarded {
		r.collector = startCollector()
		config.guard(r.scenario.connections, r.collector.URL+"/v1/traces")
	}
	if p.patchbay, err = launchPatchbay(ctx, r.program, filepath.Join(r.folder, p.name), config); err != nil {
		return err
	}
	p.url, p.tools = p.patchbay.url, publicNames(z)
	r.place(p, p.patchbay.child)
	return p.patchbay.awaitReady(ctx)
}

func (r *rig) startYardstick(p *path) error {
	if p.name == fromMemory {
		p.listing = r.path(viaPatchbay).listing
		server, err := p.listing.serve(r.reverse, r.folder)
		if err == nil {
			r.place(p, server)
		}
		return err
	}
	// Nothing on these paths can bridge the eras, so their server is of the host's.
	urls, err := r.backend(r.scenario.host, single)
	if err != nil {
		return err
	}
	if p.url = urls[0]; p.name == direct {
		return nil
	}
	proxy, err := startServing(viaReverse, exec.Command(r.reverse, urls[0]))
	if err == nil {
		r.place(p, proxy)
	}
	return err
}

// place makes c the process that p's hosts talk to, and that is measured.
func (r *rig) place(p *path, c *child) {
	p.url, p.middle, r.children = c.url, c, append(r.children, c)
}

// settings starts the servers of a Patchbay of that size, and names them.
func (r *rig) settings(z size) (settings, error) {
	s := settings{Servers: map[string]serverEntry{}}
	if z.servers == 0 {
		return s, nil
	}
	if r.scenario.stdio {
		self, err := os.Executable()
		args := []string{"backend", "-stdio", "-protocol", string(r.scenario.server)}
		s.Servers[nameOfServer(0)] = serverEntry{Command: self, Args: args, Isolation: "shared"}
		return s, err
	}
	urls, err := r.backend(r.scenario.server, z)
	for i, url := range urls {
		s.Servers[nameOfServer(i)] = serverEntry{URL: url + endpoint}
	}
	return s, err
}

// backend returns the URLs of HTTP servers of an era, and starts their process if need be.
func (r *rig) backend(e era, z size) ([]string, error) {
	kind := backendKind{e, z.servers, z.tools}
	if r.backends[kind] == nil {
		backend, err := startRole("backend", "-protocol", string(e), fmt.Sprintf("-sse=%t", r.stream),
			"-servers", strconv.Itoa(z.servers), "-tools", strconv.Itoa(z.tools))
		if err != nil {
			return nil, err
		}
		r.backends[kind], r.children = backend, append(r.children, backend)
	}
	return strings.Fields(r.backends[kind].url), nil
}

// awaitSpans waits for the first export, since a busy machine may miss the short time that one gets at the exit.
func (r *rig) awaitSpans(ctx context.Context) error {
	if r.collector == nil {
		return nil
	}
	return r.path(viaPatchbay).patchbay.poll(ctx, "a span at the collector", func(context.Context) bool { return r.collector.spans.Load() > 0 })
}

// stop ends the proxies before the servers and the collector behind them.
func (r *rig) stop() (err error) {
	for _, p := range r.paths {
		for _, h := range p.hosts {
			h.client.CloseIdleConnections()
		}
		if p.idlers != nil {
			err = errors.Join(err, p.idlers.close())
		}
		// The result outlives the rig, and their buffers would weigh on the next scenario's load.
		p.hosts, p.idlers = nil, nil
	}
	for _, c := range slices.Backward(r.children) {
		err = errors.Join(err, c.stop())
	}
	if r.collector != nil {
		r.collector.Close()
		r.spans = int(r.collector.spans.Load())
	}
	return err
}

// withLog adds the end of each Patchbay's output to an error.
func (r *rig) withLog(err error) error {
	for _, p := range r.paths {
		if p.patchbay != nil {
			err = p.patchbay.withLog(err)
		}
	}
	return err
}

// check looks at what each Patchbay left behind, once it has ended.
func (r *rig) check(ctx context.Context) (err error) {
	for _, p := range r.paths {
		switch {
		case p.patchbay == nil || r.scenario.list:
		case r.scenario.guarded:
			err = errors.Join(p.patchbay.checkTrail(ctx, p.calls, 1), checkSpans(r.spans, p.calls))
		default:
			err = errors.Join(err, p.patchbay.checkTrail(ctx, p.calls, 0))
		}
	}
	return err
}
