package config

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
)

// OpenAPI is where the document of a server that is a REST API comes from. It is zero for an MCP server.
type OpenAPI struct {
	// File is absolute. At most one of it and URL is set.
	File, URL string
	// Sum changes with the file's content.
	Sum string
}

// IsAPI reports whether the server is a REST API. Its URL is then its base_url, which may be empty.
func (s Server) IsAPI() bool { return s.OpenAPI != OpenAPI{} }

// apiKeys are those that do something on a server with openapi.
var apiKeys = strings.Fields(`openapi base_url headers ca_file oauth groups namespace timeout required validate_arguments tools enabled disabled`)

// restrictToKind makes a mistake of each key that the kind of server has no use for.
func (e *entry) restrictToKind(fields []field) []field {
	api := !e.node.get("openapi").empty()
	for i, f := range fields {
		if api && !slices.Contains(apiKeys, f.name) {
			fields[i].read = func(n *node) {
				e.fail(n, "does nothing on a server with openapi, whose address is base_url; remove it")
			}
		} else if !api && f.name == "base_url" {
			fields[i].read = e.unless(true, "key openapi", f.read)
		}
	}
	return fields
}

// readOpenAPI leaves a missing or broken file to the server, so that the others still run.
func (e *entry) readOpenAPI(n *node) {
	word, ok := e.word(n)
	if api := &e.server.OpenAPI; ok && strings.Contains(word, "://") {
		api.URL = e.httpURL(n, word, "https://example.com/openapi.json")
	} else if ok {
		api.File = resolve(e.base, word)
		api.Sum = sumOf(api.File)
		if !slices.Contains(e.config.Files, api.File) {
			e.config.Files = append(e.config.Files, api.File)
		}
	}
}

func sumOf(path string) string {
	// Opening a pipe would wait for a writer.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	sum := sha256.New()
	if file, err := os.Open(path); err == nil {
		_, _ = io.Copy(sum, file) // the server reports a file that cannot be read
		_ = file.Close()
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func (e *entry) readBaseURL(n *node) {
	if word, ok := e.word(n); ok {
		e.server.URL = e.httpURL(n, word, "https://example.com/v1")
	}
}

func (e *entry) httpURL(n *node, word, example string) string {
	u, err := url.Parse(word)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() != "" && !validPort(u.Port()) || strings.ContainsAny(word, "# {") {
		e.fail(n, "not valid; write a full http or https URL with no space, # or {, such as %s", example)
		return ""
	}
	return u.Scheme + word[len(u.Scheme):]
}

func (e *entry) checkAPI() {
	switch o := e.server.OAuth; {
	case reflect.ValueOf(o).IsZero():
	case e.server.URL == "":
		e.fail(e.given["oauth"], "tokens go only where the config says; add base_url to the server")
	case o.Issuer == "" && o.TokenURL == "":
		e.fail(e.given["oauth"], "a REST API does not say where its tokens come from; add issuer, or with a grant token_url")
	}
}
