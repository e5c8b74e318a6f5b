package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// listing is a checked reply to tools/list, cut at its id. Comparing with it costs a host little.
type listing struct {
	head, tail []byte
	// header is that of the request.
	header http.Header
}

// listRequest returns a request for the tools, and sets the headers that go with it.
func (h *host) listRequest(id string) string {
	meta := ""
	if h.era == modern {
		meta = modernMeta
		h.header.Set("Mcp-Method", "tools/list")
	}
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/list","params":{` + meta + `}}`
}

// takeListing asks for the list once, and fails unless it has exactly h's tools, each described.
func takeListing(ctx context.Context, h *host) (*listing, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	const id = "987654321"
	if _, err := h.post(ctx, http.StatusOK, h.listRequest(id)); err != nil {
		return nil, fmt.Errorf("tools/list: %w", err)
	}
	var reply struct {
		ID     int `json:"id"`
		Result struct {
			Tools []struct {
				Name        string    `json:"name"`
				Description string    `json:"description"`
				InputSchema *struct{} `json:"inputSchema"`
			} `json:"tools"`
		} `json:"result"`
	}
	err := json.Unmarshal(h.body.Bytes(), &reply)
	var names []string
	for _, tool := range reply.Result.Tools {
		if tool.Description != "" && tool.InputSchema != nil {
			names = append(names, tool.Name)
		}
	}
	if slices.Sort(names); err != nil || fmt.Sprint(reply.ID) != id || !slices.Equal(names, slices.Sorted(slices.Values(h.tools))) {
		return nil, errors.Join(err, fmt.Errorf("tools/list has %d tools, and should have the servers' %d: %.400q", len(names), len(h.tools), h.body.Bytes()))
	}
	head, tail, _ := bytes.Cut(bytes.Clone(h.body.Bytes()), []byte(id))
	return &listing{head, tail, h.header.Clone()}, nil
}

// fetch has h ask for the list, which must be the same bytes but for the id.
func (l *listing) fetch(ctx context.Context, h *host) (time.Duration, error) {
	id := h.nextID()
	request := h.listRequest(id)
	began := time.Now()
	_, err := h.post(ctx, http.StatusOK, request)
	latency := time.Since(began)
	rest, hasHead := bytes.CutPrefix(h.body.Bytes(), l.head)
	if between, hasTail := bytes.CutSuffix(rest, l.tail); err == nil && (!hasHead || !hasTail || string(between) != id) {
		err = fmt.Errorf("the reply differs from the first: %.400q", h.body.Bytes())
	}
	if err != nil {
		return 0, fmt.Errorf("list %s of host %s: %w", id, h.name, err)
	}
	return latency, nil
}

// serve starts the yardstick's program, to answer with these bytes from memory.
func (l *listing) serve(program, folder string) (*child, error) {
	head, tail := filepath.Join(folder, "head"), filepath.Join(folder, "tail")
	if err := errors.Join(os.WriteFile(head, l.head, 0o600), os.WriteFile(tail, l.tail, 0o600)); err != nil {
		return nil, err
	}
	return startServing(fromMemory, exec.Command(program, "-memory", head, tail))
}
