// Package providers checks Patchbay's model-API forms with the providers' Go SDKs, against
// models on loopback. It is a module of its own, which keeps the SDKs out of the binary's.
package providers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	key, modelName, prompt = "test-key", "scripted", "What is in stock?"

	pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
	image = `{"type":"image","mimeType":"image/png","data":"` + pixel + `"}`
	// awkward has what providers differ on.
	awkward = `{"description":"Find an item","inputSchema":{"type":"object","additionalProperties":false,"required":["sku"],
		"$defs":{"place":{"type":"object","properties":{"shelf":{"type":"integer","minimum":1}}}},
		"properties":{"sku":{"type":"string","pattern":"^A"},"at":{"$ref":"#/$defs/place"},"kind":{"const":"cable"},
		"tags":{"type":"array"},"note":{"type":["string","null"]},"odd name":{"enum":["a","b"]}}}}`
)

func newSite(t *testing.T) *harness.Site {
	gives := func(result wire.JSON) peer.Tool {
		return peer.Tool{Run: func(*peer.Request) (wire.JSON, error) { return result, nil }}
	}
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{
		"text":       {Members: awkward, Run: func(r *peer.Request) (wire.JSON, error) { return peer.Text("found " + r.Argument("sku").Text()), nil }},
		"image":      gives(`{"content":[{"type":"text","text":"a photo"},` + image + `]}`),
		"error":      gives(`{"isError":true,"content":[{"type":"text","text":"out of stock"}]}`),
		"structured": gives(`{"content":[],"structuredContent":{"units":4711}}`),
		"document":   gives(`{"content":[{"type":"resource","resource":{"uri":"file:///a.pdf","mimeType":"application/pdf","blob":"JVBERi0xLjQK"}}]}`),
		"sample": {Run: func(r *peer.Request) (wire.JSON, error) {
			answer, err := r.Ask(wire.Sample, `{"systemPrompt":"Be brief","maxTokens":50,"temperature":0.5,"stopSequences":["END"],"messages":[
				{"role":"user","content":[{"type":"text","text":"Look"},`+image+`]},
				{"role":"assistant","content":{"type":"text","text":"Yes?"}},{"role":"user","content":{"type":"text","text":"Name it"}}]}`)
			return peer.Text("sampled " + answer.Get("content", "text").Text()), err
		}},
	}}
	return harness.NewSite(t, harness.Map{"servers": harness.Map{"s": harness.Entry(t, "http", server, nil)}})
}

type request struct {
	target string
	header http.Header
	body   wire.JSON
}

// model calls the tools in its first turn, and is done in any other.
func (p provider) model(t *testing.T, tools ...string) (baseURL string, next func() request) {
	var calls []string
	for _, tool := range tools {
		calls = append(calls, strings.ReplaceAll(p.call, "NAME", "s__"+tool))
	}
	requests := make(chan request, 16)
	var begun atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- request{r.Method + " " + r.RequestURI, r.Header, wire.JSON(strings.TrimSpace(string(body)))}
		reply := p.last
		if !begun.Swap(true) {
			reply = strings.Replace(p.first, "CALLS", strings.Join(calls, ","), 1)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	return server.URL + p.base, func() request { return harness.Receive(t, "a request to the model", requests) }
}

func fetch(t *testing.T, method, url string, body wire.JSON) wire.JSON {
	t.Helper()
	r := must(http.NewRequestWithContext(harness.Context(t), method, url, strings.NewReader(string(body))))(t)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text := must(io.ReadAll(response.Body))(t)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s %s", url, response.Status, text)
	}
	return wire.JSON(strings.TrimSpace(string(text)))
}

func same(t *testing.T, what string, ours, theirs wire.JSON) {
	t.Helper()
	if ours == "" || ours.Canonical() != theirs.Canonical() {
		t.Errorf("%s:\nPatchbay %s\nthe SDK  %s", what, ours.Canonical(), theirs.Canonical())
	}
}

func TestEachSDKCarriesTheFormsIntactAndChatSendsWhatItDoes(t *testing.T) {
	called := []string{"text", "image", "error", "structured", "document"}
	for format, p := range providers {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			site := newSite(t)
			proxy := site.Serve()
			tools := fetch(t, http.MethodGet, proxy.URL+"/v1/tools?format="+format, "")
			var results wire.JSON
			baseURL, next := p.model(t, called...)
			if word := p.converse(t, baseURL, tools, func(turn wire.JSON) wire.JSON {
				results = fetch(t, http.MethodPost, proxy.URL+"/v1/tools/call?format="+format, turn)
				return results
			}); word != "Done." {
				t.Errorf("the SDK read %q", word)
			}
			sent := []request{next(), next()}
			same(t, "the tools", tools, sent[0].body.Get("tools"))
			appended, history := results.Elements(), sent[1].body.Get(p.history).Elements()
			if results.IsObject() {
				appended = []wire.JSON{results}
			}
			same(t, "the results", wire.Array(appended...), wire.Array(history[len(history)-len(appended):]...))
			for _, part := range []string{"found A-1", "a photo", "out of stock", "4711", "id_s__document"} {
				if !strings.Contains(string(results), part) {
					t.Errorf("%q is not in %s", part, results)
				}
			}
			// A tool message of Chat Completions has no place for an image.
			if strings.Contains(string(results), pixel) != (format != "openai-chat") {
				t.Errorf("the image fared wrongly in %s", results)
			}

			baseURL, next = p.model(t, called...)
			chat(t, site, format, baseURL)
			for _, theirs := range sent {
				ours := next()
				if ours.target != theirs.target {
					t.Errorf("chat asks %s, and the SDK %s", ours.target, theirs.target)
				}
				for _, name := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Anthropic-Version", "Content-Type"} {
					if ours.header.Get(name) != theirs.header.Get(name) {
						t.Errorf("%s: chat sends %q, and the SDK %q", name, ours.header.Get(name), theirs.header.Get(name))
					}
				}
				same(t, "chat's tools", ours.body.Get("tools"), theirs.body.Get("tools"))
				same(t, "chat's conversation", ours.body.Get(p.history), theirs.body.Get(p.history))
			}
		})
	}
}

func TestEachSDKKnowsEveryMemberOfChatsRequests(t *testing.T) {
	for format, p := range providers {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			baseURL, next := p.model(t, "sample")
			chat(t, newSite(t), format, baseURL, "--system", "Be kind", "--max-tokens", "900", "--allow-sampling")
			for _, want := range []string{"Be kind", pixel, "sampled Done."} {
				body := next().body
				if same(t, "the request", body, p.retype(t, body)); !strings.Contains(string(body), want) {
					t.Errorf("%q is not in %s", want, body)
				}
				// The comparison means nothing if the SDK keeps what it does not know.
				unknown := func(v wire.JSON) wire.JSON { return v.Object().With("invented", "1").JSON() }
				if odd := p.retype(t, unknown(body).Edit(unknown, "tools", "*").Edit(unknown, p.history, "*")); strings.Contains(string(odd), "invented") {
					t.Errorf("the SDK keeps unknown members: %s", odd)
				}
			}
		})
	}
}

func chat(t *testing.T, site *harness.Site, format, baseURL string, more ...string) {
	t.Helper()
	site.Env = []string{"MODEL_KEY=" + key}
	args := []string{"chat", "--format", format, "--base-url", baseURL, "--model", modelName, "--key-env", "MODEL_KEY", "--yes", prompt}
	if got := site.Run(append(args, more...)...); got.Code != 0 || got.Stdout != "Done.\n" {
		t.Fatalf("chat gave %+v", got)
	}
}
