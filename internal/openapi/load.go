package openapi

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/weburl"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/upstream"
)

const (
	firstRetry, longestRetry = 500 * time.Millisecond, 14 * time.Second
	// refreshTime is how often a document at a URL is fetched again. A file's change reloads the config.
	refreshTime = 5 * time.Minute
	// partsTime is how often the other files of a document are looked at.
	partsTime   = time.Second
	fetchTime   = 30 * time.Second
	mostReports = 50
)

// reading is what came of the last text, so that the same one is not parsed again.
type reading struct {
	sum     [sha256.Size]byte
	catalog *catalog
	err     error
	// folder is nil unless the document names other files.
	folder *folder
}

func (s *Server) follow() {
	tried := sync.OnceFunc(func() { close(s.tried) })
	defer tried()
	var last reading
	for wait := firstRetry; ; wait = min(2*wait, longestRetry) {
		began := time.Now()
		size, err := s.load(&last)
		if s.ctx.Err() != nil {
			return
		}
		up := s.publish(last.catalog, err, time.Since(began))
		if tried(); size > 1<<20 {
			// An idle process would take minutes to give back what parsing used.
			debug.FreeOSMemory()
		}
		if last.folder != nil {
			if !s.awaitEdit(last.folder) {
				return
			}
			last = reading{}
			continue
		} else if up && s.config.DocumentURL == "" {
			return
		} else if up {
			wait = refreshTime
		}
		select {
		case <-time.After(wait):
		case <-s.renewed:
		case <-s.ctx.Done():
			return
		}
	}
}

// awaitEdit reports false if the server is closed first.
func (s *Server) awaitEdit(f *folder) bool {
	for {
		select {
		case <-time.After(partsTime):
			if f.edited() {
				return true
			}
		case <-s.ctx.Done():
			return false
		}
	}
}

// load returns how much it parsed.
func (s *Server) load(last *reading) (int, error) {
	read, where := s.readFile, s.config.DocumentFile
	if address := parseURL(s.config.DocumentURL); where == "" {
		read, where = s.fetch, "at "+weburl.Origin(address)+address.EscapedPath()
	}
	text, err := read()
	parsed := 0
	if err == nil {
		if sum := sha256.Sum256(text); sum != last.sum {
			var d *document
			parsed, *last = len(text), reading{sum: sum}
			if d, last.err = parseDocument(text); last.err == nil {
				if s.config.DocumentFile != "" {
					d.folder = folderOf(s.config.DocumentFile)
				}
				last.catalog, last.err = d.catalog(s.ctx, s.config, s.limits.Load().ListItems)
				if f := d.folder; f != nil && len(f.stamps) > 0 {
					f.parts, last.folder, parsed = nil, f, parsed+f.size
				}
			}
		}
		err = last.err
	}
	if err != nil {
		err = errors.New(s.options.Mask(fmt.Sprintf("cannot use the OpenAPI document %s: %v", where, err)))
	}
	return parsed, err
}

func (s *Server) readFile() ([]byte, error) {
	// Opening a pipe would wait for a writer.
	if info, err := os.Stat(s.config.DocumentFile); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no such file; correct servers.%s.openapi", s.config.Name)
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	} else if err == nil && info.Size() > largestDocument {
		return nil, errTooLarge
	}
	file, err := os.Open(s.config.DocumentFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readDocument(file)
}

// fetch sends the API's credentials only to the API's origin.
func (s *Server) fetch() ([]byte, error) {
	ctx, cancel := context.WithTimeout(s.ctx, fetchTime)
	defer cancel()
	address := parseURL(s.config.DocumentURL)
	var headers map[string]string
	var account wire.Account
	if s.config.BaseURL == "" || weburl.Origin(parseURL(s.config.BaseURL)) == weburl.Origin(address) {
		headers, account = s.config.SharedHeaders, s.options.Account
	}
	r := newRequest(http.MethodGet, address, address, headers)
	r.header.Set("Accept", "application/json, application/yaml, */*;q=0.5")
	response, err := s.send(ctx, r, account)
	if err != nil {
		return nil, errors.New(s.mask(r, err.Error()))
	}
	defer response.Body.Close()
	if elsewhere, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		return nil, fmt.Errorf("it has moved to %.200q; if that is right, put it in servers.%s.openapi", weburl.Origin(elsewhere)+elsewhere.Path, s.config.Name)
	} else if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer was %s; check the openapi, headers and oauth of servers.%s", statusLine(response), s.config.Name)
	}
	return readDocument(response.Body)
}

// publish reports whether there are tools. Those of a document that was once good stay.
func (s *Server) publish(next *catalog, err error, took time.Duration) (up bool) {
	s.mu.Lock()
	former, wasDown := s.catalog, s.trouble != nil
	news := err != nil && (!wasDown || s.trouble.Error() != err.Error())
	if err != nil {
		s.incident = &upstream.Incident{Time: time.Now(), Cause: err.Error()}
	}
	switch {
	case err == nil && next != former:
		s.catalog, s.listing, s.trouble, s.startup = next, next.listing, nil, took
		s.announce("")
	case err != nil && former == nil:
		if s.trouble = err; s.listing != nil && !s.listing.Down {
			s.listing = &wire.Listing{Items: s.listing.Items, Down: true}
			s.announce("")
		}
	}
	s.mu.Unlock()

	switch {
	case err == nil && next != former:
		if s.report(next); wasDown {
			s.options.Changed("up", nil)
		}
		s.options.Listed()
	case err != nil && former != nil:
		s.log.Warn("the server keeps the tools that it had", "cause", err)
	case news:
		if s.log.Warn("the server is down", "cause", err); !wasDown {
			s.options.Changed("down", err)
		}
	}
	return err == nil || former != nil
}

func (s *Server) report(c *catalog) {
	for _, why := range c.leftOut[:min(len(c.leftOut), mostReports)] {
		s.log.Warn("left out an operation", "cause", why)
	}
	if more := len(c.leftOut) - mostReports; more > 0 {
		s.log.Warn("left out more operations", "count", more)
	}
	s.log.Info("read the OpenAPI document", "tools", len(c.operations), "left_out", len(c.leftOut), "shortened_schemas", len(c.shortened))
}
