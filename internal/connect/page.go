package connect

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const style = `:root{color-scheme:light dark}body{font:1rem/1.5 system-ui,sans-serif;max-width:34rem;margin:4rem auto;padding:0 1rem;overflow-wrap:anywhere}` +
	`h1{font-size:1.4rem}pre{white-space:pre-wrap;padding:.75rem;border:1px solid}button{font:inherit;padding:.4rem 1.2rem}`

// The form has no action, so it goes back to the page's own address, whatever path an ingress gives that.
var layout = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{.Title}} · Patchbay</title>
<style>` + style + `</style>
<main>
<h1>{{.Title}}</h1>
<p>{{.Text}}</p>
{{with .Cause}}<pre>{{.}}</pre>
{{end}}{{with .User}}<p>Signed in to Patchbay as <strong><bdi>{{.}}</bdi></strong>.</p>
{{end}}{{with .Consent}}<form method="post"><input type="hidden" name="consent" value="{{.}}"><button>Continue</button></form>
{{end}}</main>
</html>
`))

var styleHash = sha256.Sum256([]byte(style))

// It has no form-action: browsers hold that against every redirect that follows, and an authorization server's are unknown.
var policy = "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) + "'; base-uri 'none'; frame-ancestors 'none'"

type page struct {
	Title, Text string
	// Cause may hold a server's words.
	Cause string
	User  string
	// Consent, if set, is what the page's button sends back.
	Consent string
}

func show(w http.ResponseWriter, status int, p page) {
	protect(w)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = layout.Execute(w, p) // the browser has gone
}

// protect keeps a page out of frames and caches, and its address, which may hold a code, from other sites.
func protect(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
}

// causeOf is an error as a user may read it. A failed request's URL is left out, since a server's may hold a key.
func causeOf(err error) string {
	const longest = 600
	text := err.Error()
	if failed, ok := errors.AsType[*url.Error](err); ok {
		text = strings.ReplaceAll(text, failed.Error(), failed.Err.Error())
	}
	return strings.ToValidUTF8(wire.Clip(text, longest), "")
}
