package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	clientInfo = `{"name":"bench","version":"1"}`
	modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + string(modern) +
		`","io.modelcontextprotocol/clientInfo":` + clientInfo + `,"io.modelcontextprotocol/clientCapabilities":{}}`
)

// host is an MCP client on one HTTP connection. It shares no code with the
// proxy, so that a fault there cannot hide itself.
type host struct {
	name, url string
	era       era
	bulk      bulk
	// tools are called in turn, from the one after the first skip.
	tools []string
	skip  int

	client *http.Client
	header http.Header
	lastID int
	body   bytes.Buffer
	reply  reply
}

// reply is a response, as far as it is checked.
type reply struct {
	ID     jsontext.Value `json:"id"`
	Result struct {
		ProtocolVersion era    `json:"protocolVersion"`
		ResultType      string `json:"resultType"`
		IsError         bool   `json:"isError"`
		Content         []struct {
			Text jsontext.Value `json:"text"`
			Data jsontext.Value `json:"data"`
		} `json:"content"`
	} `json:"result"`
}

func newHost(name, url string, e era) *host {
	return &host{
		name: name, url: url, era: e, tools: []string{toolName},
		client: &http.Client{Transport: &http.Transport{MaxConnsPerHost: 1, DisableCompression: true}},
		header: http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}},
	}
}

// open makes the handshake, where the era has one.
func (h *host) open(ctx context.Context) error {
	if h.era == modern {
		h.header.Set("Mcp-Protocol-Version", string(modern))
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	header, err := h.post(ctx, http.StatusOK, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"`+
		string(legacy)+`","capabilities":{},"clientInfo":`+clientInfo+`}}`)
	if err == nil {
		err = h.read(header)
	}
	if err == nil && h.reply.Result.ProtocolVersion != legacy {
		err = fmt.Errorf("the reply is %.400q", h.body.Bytes())
	}
	if err != nil {
		return fmt.Errorf("initialize: %w", err)
	}
	h.header.Set("Mcp-Protocol-Version", string(legacy))
	h.header.Set("Mcp-Session-Id", header.Get("Mcp-Session-Id"))
	_, err = h.post(ctx, http.StatusAccepted, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return err
}

func (h *host) nextID() string {
	h.lastID++
	return strconv.Itoa(h.lastID)
}

// callRequest returns a call of the next tool, and sets the headers that go with it.
func (h *host) callRequest(id, text string) string {
	tool, meta := h.tools[(h.skip+h.lastID)%len(h.tools)], ""
	if h.era == modern {
		meta = "," + modernMeta
		h.header.Set("Mcp-Method", "tools/call")
		h.header.Set("Mcp-Name", tool)
	}
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"` + tool +
		`","arguments":{"text":"` + text + `",` + h.bulk.argument() + `}` + meta + `}}`
}

// call makes one tool call, with a text that no other call has. The time that
// it returns ends with the reply's last byte, before the check.
func (h *host) call(ctx context.Context) (time.Duration, error) {
	id := h.nextID()
	text := h.name + " call " + id + "."
	request := h.callRequest(id, text)
	began := time.Now()
	header, err := h.post(ctx, http.StatusOK, request)
	latency := time.Since(began)
	if err == nil {
		err = h.read(header)
	}
	if err == nil && !h.answers(id, text) {
		err = fmt.Errorf("wrong reply %.400q", h.body.Bytes())
	}
	if err != nil {
		return 0, fmt.Errorf("call %s of host %s: %w", id, h.name, err)
	}
	return latency, nil
}

// post leaves the response's body in h.body.
func (h *host) post(ctx context.Context, status int, message string) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, strings.NewReader(message))
	if err != nil {
		return nil, err
	}
	request.Header = h.header
	response, err := h.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	h.body.Reset()
	if _, err := h.body.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	if response.StatusCode != status {
		return nil, fmt.Errorf("%s: %.400q", response.Status, h.body.Bytes())
	}
	return response.Header, nil
}

// read decodes the one message of h.body, which may be an event stream, into h.reply.
func (h *host) read(header http.Header) error {
	message := h.body.Bytes()
	if strings.HasPrefix(header.Get("Content-Type"), "text/event-stream") {
		message = nil
		for line := range bytes.Lines(h.body.Bytes()) {
			if data, ok := bytes.CutPrefix(line, []byte("data:")); ok && len(bytes.TrimSpace(data)) > 0 {
				if message != nil {
					return errors.New("the stream holds more than the one reply")
				}
				message = data
			}
		}
	}
	h.reply = reply{}
	if err := json.Unmarshal(message, &h.reply); err != nil {
		return fmt.Errorf("%w, in %.400q", err, h.body.Bytes())
	}
	return nil
}

// answers reports whether h.reply has the call's id, its era's form and, byte for byte, its text.
func (h *host) answers(id, text string) bool {
	result, resultType := h.reply.Result, ""
	if h.era == modern {
		resultType = "complete"
	}
	if string(h.reply.ID) != id || result.ResultType != resultType || result.IsError {
		return false
	}
	switch content := result.Content; h.bulk {
	case imageBulk:
		return len(content) == 2 && spells(content[0].Text, text, nil) && spells(content[1].Data, "", picture())
	case textBulk:
		return len(content) == 1 && spells(content[0].Text, text, filler())
	default:
		return len(content) == 1 && spells(content[0].Text, text, nil)
	}
}

// spells reports whether value is the JSON string that is written as head and then rest.
func spells(value jsontext.Value, head string, rest []byte) bool {
	after, ok := bytes.CutPrefix(value, []byte(`"`+head))
	return ok && bytes.Equal(bytes.TrimSuffix(after, []byte(`"`)), rest)
}
