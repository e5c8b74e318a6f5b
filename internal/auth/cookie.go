package auth

import (
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	attemptCookie = "patchbay_sign_in"
	attemptTime   = 10 * time.Minute
	visitCookie   = "patchbay_user"
	visitTime     = 15 * time.Minute
	// longestCookie leaves room for the name within the 4096 bytes that browsers keep.
	longestCookie = 4000
)

// visit is a browser that has signed in, in one of two ways.
type visit struct {
	// Key is a digest, which is looked up each time so that revoking the key ends the visit.
	Key []byte         `json:",omitempty"`
	Who *wire.Identity `json:",omitempty"`
}

// admit gives the browser its cookie, which does not outlast the credentials.
func (a *Authenticator) admit(w http.ResponseWriter, r *http.Request, rules *rules, v visit, expires time.Time) error {
	until := time.Now().Add(visitTime)
	if !expires.IsZero() && expires.Before(until) {
		until = expires
	}
	value := wrap(a.options.Key, v, until, a.visitBinding(r, rules)...)
	if len(value) > longestCookie {
		v.Who.Groups = slices.DeleteFunc(slices.Clone(v.Who.Groups), func(group string) bool { return !slices.Contains(rules.groups, group) })
		value = wrap(a.options.Key, v, until, a.visitBinding(r, rules)...)
	}
	if len(value) > longestCookie {
		return forbidden("your name and groups do not fit in a cookie; have the identity provider send fewer groups")
	}
	a.setCookie(w, r, visitCookie, value, visitTime)
	return nil
}

// Visitor is Browser for a request that cannot lead to a sign-in. It prolongs a visit by key, which is checked each time.
func (a *Authenticator) Visitor(w http.ResponseWriter, r *http.Request) (wire.Identity, bool) {
	rules := a.current.Load()
	if who, ok := a.bearer(w, r, rules); ok {
		return rules.rank(who), true
	}
	who, ok := a.visitor(r, rules)
	if v, _, _ := unwrap[visit](a.options.Key, a.cookie(r, visitCookie), a.visitBinding(r, rules)...); ok && v.Who == nil && time.Until(who.Expires) < visitTime/2 {
		_ = a.admit(w, r, rules, v, time.Time{}) // a digest always fits
	}
	return rules.rank(who), ok
}

// SignOut has the browser forget its visit.
func (a *Authenticator) SignOut(w http.ResponseWriter, r *http.Request) {
	a.setCookie(w, r, visitCookie, "", -time.Second)
}

func (a *Authenticator) visitor(r *http.Request, rules *rules) (who wire.Identity, ok bool) {
	v, until, ok := unwrap[visit](a.options.Key, a.cookie(r, visitCookie), a.visitBinding(r, rules)...)
	switch {
	case ok && v.Who != nil:
		who = *v.Who
	case ok && len(v.Key) == sha256.Size:
		var err error
		if who, err = a.keyHolder(r.Context(), rules, digest(v.Key), true); err != nil {
			return who, false
		}
	default:
		return who, false
	}
	who.Expires = until
	return who, true
}

// visitBinding has a change in what tokens must say end every visit.
func (a *Authenticator) visitBinding(r *http.Request, rules *rules) []string {
	o := &rules.OIDC
	return []string{visitCookie, a.origin(r), o.Issuer, o.ClientID, o.GroupsClaim, o.UserClaim, strings.Join(o.Audience, " "), strings.Join(o.Scopes, " ")}
}

// cookieName has, over TLS, the prefix that keeps sibling hosts from setting the cookie.
func (a *Authenticator) cookieName(r *http.Request, name string) (_ string, secure bool) {
	if strings.HasPrefix(a.origin(r), "https:") {
		return "__Host-" + name, true
	}
	return name, false
}

func (a *Authenticator) cookie(r *http.Request, name string) string {
	name, _ = a.cookieName(r, name)
	if cookie, err := r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

func (a *Authenticator) setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	name, secure := a.cookieName(r, name)
	// Strict would hold it back on the way home from a provider.
	http.SetCookie(w, &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), Secure: secure, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

type wrapped[T any] struct {
	Content T
	Until   int64
}

func wrap[T attempt | visit](key *seal.Key, content T, until time.Time, binding ...string) string {
	text, _ := json.Marshal(wrapped[T]{content, until.UnixMilli()}) // what fails to be written fails to be read
	return key.Seal(text, binding...)
}

func unwrap[T attempt | visit](key *seal.Key, token string, binding ...string) (_ T, until time.Time, ok bool) {
	var opened wrapped[T]
	text, err := key.Open(token, binding...)
	ok = err == nil && json.Unmarshal(text, &opened) == nil
	until = time.UnixMilli(opened.Until)
	return opened.Content, until, ok && !isPast(until)
}
