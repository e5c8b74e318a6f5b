// Package openapi drives the built binary in front of a REST API on loopback.
package openapi

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// TestMain is also the browser, which BROWSER names.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "browse" {
		harness.Main(m)
	} else if response, err := http.Get(os.Args[2]); err == nil {
		_ = response.Body.Close()
	}
}

const document = `openapi: 3.0.3
servers: [{url: "/{v}", variables: {v: {default: v1}}}]
paths:
  /items/all: {get: {operationId: all}}
  /remote: {get: {parameters: [{$ref: "other.yaml#/p"}]}}
  /items/{id}:
    parameters: [{name: id, in: path, schema: {type: string}}]
    get:
      operationId: get
      parameters:
        - {name: id, in: query, schema: {type: integer}}
        - {name: tags, in: query, explode: false}
        - {name: deep, in: query, style: deepObject}
        - {name: filter, in: query}
        - {name: key, in: query}
        - {name: X-Note, in: header}
        - {name: X_Team, in: header}
        - {name: Authorization, in: header}
        - {name: c, in: cookie}
    post:
      operationId: post
      parameters: [{name: Idempotency-Key, in: header}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}}
    put: {requestBody: {content: {application/x-www-form-urlencoded: {}}}}
    patch: {operationId: upload, requestBody: {content: {multipart/form-data: {schema: {properties: {f: {format: binary}}}}}}}
components:
  schemas:
    Node:
      required: [id]
      properties:
        id: {type: string, readOnly: true}
        n: {type: integer, nullable: true, minimum: 0, exclusiveMinimum: true}
        next: {$ref: "#/components/schemas/Node"}
`

// echo describes the request that it got.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	h := r.Header.Get
	fmt.Fprintf(w, "%s %s note=%s team=%s cookie=%s body=%s", r.Method, r.RequestURI, h("X-Note"), h("X-Team"), h("Cookie"), body)
}

func write(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func newSite(t *testing.T, api http.Handler, settings harness.Map) (site *harness.Site, file string) {
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	file = filepath.Join(t.TempDir(), "api.yaml")
	write(t, file, "\uFEFF"+strings.ReplaceAll(document, "\n", "\r\n"))
	entry := harness.Map{"openapi": file, "base_url": server.URL + "/v1?key=the-secret-key", "headers": harness.Map{"X-Team": "red"}}
	maps.Copy(entry, settings)
	return harness.NewSite(t, harness.Map{"servers": harness.Map{"api": entry}}), file
}

func connect(site *harness.Site) *peer.Host {
	return site.Serve().Connect("http", &peer.Host{Revision: wire.Modern})
}

// expect looks for want in the result's text and in its JSON.
func expect(t *testing.T, host *peer.Host, tool string, arguments wire.JSON, want string) {
	t.Helper()
	result, err := host.Call(harness.Context(t), "api__"+tool, arguments)
	if err != nil || !strings.Contains(peer.TextOf(result)+string(result), want) {
		t.Errorf("%s %s: got %s, %v; want %s", tool, arguments, result, err, want)
	}
}
