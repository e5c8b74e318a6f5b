package openapi

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

const styled = `openapi: 3.1
x-list: &list {in: query, schema: {type: array}}
x-text: &text {in: path, schema: {type: string}}
paths:
  /styles/{l}/{m}:
    get:
      operationId: styles
      responses: {200: {description: ok}}
      parameters:
        - {name: l, in: path, style: label}
        - {name: m, in: path, style: matrix, explode: true}
        - {<<: *list, name: pipe, style: pipeDelimited}
        - {<<: *list, name: space, style: spaceDelimited}
        - {<<: *list, name: X-List, in: header}
        - {name: n, in: query, schema: {type: integer}}
  /jobs/{id}: {post: {operationId: update}}
  /jobs/{id}:purge: {post: {operationId: purge}}
  /refs/{ref}: {delete: {operationId: drop, parameters: [{<<: *text, name: ref, allowReserved: true}]}}
  /refs/{ref}/lock: {delete: {operationId: unlock}}
  /notes: {post: {operationId: note, requestBody: {content: {application/json: {schema: {properties: {a: {type: [string, null]}}}}}}}}
`

func TestValuesAreSentAsRulesReadThem(t *testing.T) {
	t.Parallel()
	site, file := newSite(t, http.HandlerFunc(echo), harness.Map{"validate_arguments": true})
	write(t, file, styled)
	expect(t, connect(site), "note", `{"body":{"a":null}}`, `body={"a":null}`)

	site, file = newSite(t, http.HandlerFunc(echo), nil)
	write(t, file, styled)
	host := connect(site)
	expect(t, host, "styles", `{"l":["a","b"],"m":[1,2],"pipe":["a","b"],"space":["c","d"]}`, "/styles/.a,b/;m=1;m=2?key=the-secret-key&pipe=a%7Cb&space=c%20d ")
	expect(t, host, "styles", `{"l":1,"m":1,"n":5.0}`, "&n=5 ")
	expect(t, host, "styles", `{"l":1,"m":1,"n":1.2e2}`, "&n=120 ")
	expect(t, host, "styles", `{"l":1,"m":1,"n":5.5}`, "of type integer")
	expect(t, host, "styles", `{"l":1,"m":1,"pipe":["dev|prod"]}`, "not accepted")
	expect(t, host, "styles", `{"l":1,"m":1,"space":["dev prod"]}`, "not accepted")
	expect(t, host, "styles", `{"l":1,"m":1,"X-List":["dev,prod"]}`, "not accepted")
}

func TestAValueCannotSpellTheRestOfAnotherPath(t *testing.T) {
	t.Parallel()
	site, file := newSite(t, http.HandlerFunc(echo), nil)
	write(t, file, styled)
	host := connect(site)
	expect(t, host, "update", `{"id":"1:purge"}`, "another operation")
	expect(t, host, "drop", `{"ref":"main/lock"}`, "another operation")
	expect(t, host, "drop", `{"ref":"main/lock/"}`, "another operation")
	expect(t, host, "update", `{"id":"1:2"}`, "POST /v1/jobs/1%3A2?")
	expect(t, host, "purge", `{"id":"1"}`, "POST /v1/jobs/1:purge?")
	expect(t, host, "drop", `{"ref":"heads/main"}`, "DELETE /v1/refs/heads%2Fmain?")
}

func TestADocumentMaySpanTheFilesOfItsFolder(t *testing.T) {
	t.Parallel()
	site, file := newSite(t, http.HandlerFunc(echo), harness.Map{"validate_arguments": true})
	dir := filepath.Dir(file)
	if err := os.Mkdir(filepath.Join(dir, "parts"), 0o700); err != nil {
		t.Fatal(err)
	}
	outside := filepath.Join(t.TempDir(), "outside.yaml")
	for path, text := range map[string]string{
		file: `openapi: 3.0.3
paths:
  /nodes: {$ref: ./parts/nodes.yaml}
  /items/all: {$ref: parts/late.yaml}
  /up: {$ref: "../` + filepath.Base(filepath.Dir(outside)) + `/outside.yaml"}
  /link: {$ref: link.yaml}
  /far: {$ref: "http://127.0.0.1:1/a.yaml"}
components: {schemas: {Count: {type: integer}}}`,
		outside:                                "get: {}",
		filepath.Join(dir, "parts/nodes.yaml"): `post: {operationId: add, requestBody: {content: {application/json: {schema: {$ref: "a%20b.json#/Node"}}}}}`,
		filepath.Join(dir, "parts/a b.json"):   `{"Node": {"properties": {"next": {"$ref": "#/Node"}, "n": {"$ref": "../api.yaml#/components/schemas/Count"}}}}`,
	} {
		write(t, path, text)
	}
	_ = os.Symlink(outside, filepath.Join(dir, "link.yaml")) // Windows may not allow it
	if got := site.Run("check"); strings.Count(got.Stdout+got.Stderr, "left out an operation") != 4 {
		t.Errorf("want all but /nodes left out, got %+v", got)
	}
	host := connect(site)
	expect(t, host, "add", `{"body":{"next":{"n":1}}}`, "POST /v1/nodes")
	expect(t, host, "add", `{"body":{"next":{"n":"1"}}}`, "not accepted")
	for _, name := range []string{"all", "every"} {
		write(t, filepath.Join(dir, "parts/late.yaml"), "get: {operationId: "+name+"}")
		awaitEcho(t, host, "api__"+name)
	}
}
