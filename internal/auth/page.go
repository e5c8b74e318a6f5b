package auth

import (
	"crypto/sha256"
	"encoding/base64"
	"html/template"
	"net/http"
)

// style is the console's look. It is not linked from there, since an ingress may keep the console inside.
const style = `:root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--line:#d9dde4;--text:#1b1f27;--muted:#59616f;--accent:#2f5fd0;--on-accent:#fff;--bad:#b8262c}
@media(prefers-color-scheme:dark){:root{--page:#12151b;--card:#1a1e26;--line:#333a47;--text:#e4e7ec;--muted:#9aa3b2;--accent:#86a9ff;--on-accent:#10141b;--bad:#ff8b8b}}
*{box-sizing:border-box}
body{margin:0;background:var(--page);color:var(--text);font:15px/1.5 system-ui,sans-serif}
header{display:flex;align-items:center;gap:.5rem;padding:.75rem max(1.25rem,50% - 36.75rem);border-bottom:1px solid var(--line);background:var(--card);font-weight:650}
main{width:min(28rem,100% - 1.8rem);margin:4.25rem auto;padding:1rem;border:1px solid var(--line);border-radius:8px;background:var(--card);overflow-wrap:anywhere}
h1{margin:0 0 1rem;font-size:1.45rem}
:focus-visible{outline:2px solid var(--accent);outline-offset:2px}
label,.note{color:var(--muted);font-size:.87rem}
input,button,a{padding:.4rem .9rem;border:1px solid var(--muted);border-radius:6px;background:none;color:var(--text);font:15px/1.4 system-ui,sans-serif}
input{display:block;width:100%;margin:.15rem 0 1rem}
button,a{display:inline-block;border-color:var(--accent);background:var(--accent);color:var(--on-accent);font-weight:550;text-decoration:none;cursor:pointer}
[role=alert]{padding:.6rem .9rem;border-left:4px solid var(--bad);border-radius:4px;background:color-mix(in srgb,var(--bad) 10%,var(--card))}
[role=alert]::first-letter{text-transform:uppercase}`

var layout = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{.Title}}</title>
<style>` + style + `</style>
<header><svg viewBox="0 0 32 32" width="22" height="22" fill="#fff" aria-hidden="true"><rect width="32" height="32" rx="7" fill="#2f5fd0"/>
<circle cx="9" cy="10" r="3"/><circle cx="23" cy="22" r="3"/><g opacity=".45"><circle cx="23" cy="10" r="3"/><circle cx="9" cy="22" r="3"/></g>
<path d="M9 10c10 0 4 12 14 12" fill="none" stroke="#fff" stroke-width="2.5"/></svg>Patchbay</header>
<main>
<h1>{{.Title}}</h1>
{{with .Problem}}<p role="alert">{{.}}.</p>{{end}}
{{with .Provider}}<p><a href="{{.}}">Sign in with your organization's account</a></p>{{end}}
{{with .Action}}<form method="post" action="{{.}}">
<input type="hidden" name="state" value="{{$.State}}">
<label>The key that your host uses here <input type="password" name="key" autocomplete="off" required autofocus></label>
<button>Sign in</button>
</form>{{end}}
{{with .Note}}<p class="note">{{.}}</p>{{end}}
</main>
</html>
`))

var contentPolicy = func() string {
	sum := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
}()

// page shows those of its parts that are set.
type page struct {
	Title, Problem, Note string
	// Provider is where a sign-in there begins.
	Provider string
	// Action and State are those of the form for a key.
	Action, State string
}

func (p page) write(w http.ResponseWriter, status int) {
	keepPrivate(w.Header())
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = layout.Execute(w, p) // the reader has gone
}

func redirect(w http.ResponseWriter, r *http.Request, to string) {
	keepPrivate(w.Header())
	http.Redirect(w, r, to, http.StatusSeeOther)
}

func keepPrivate(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cache-Control", "no-store")
	// With no-referrer, the form's own Origin would be null.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
}
