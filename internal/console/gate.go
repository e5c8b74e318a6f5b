package console

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// audience says who may use a route, once signed in.
type audience bool

const admins, anyone audience = true, false

const (
	tokenBinding = "console token"
	formBinding  = "console form"
	formField    = "csrf"
	formHeader   = "Patchbay-Csrf"
	largestForm  = 1 << 20
)

// Token is what lets someone in when there is no auth.
func (c *Console) Token() string { return c.Key.Seal(nil, tokenBinding, c.run) }

func (c *Console) isToken(text string) bool {
	_, err := c.Key.Open(strings.TrimSpace(text), tokenBinding, c.run)
	return err == nil
}

// tokenCookie has the origin in its name, since browsers share cookies between a host's ports.
func (c *Console) tokenCookie(r *http.Request, value string) *http.Cookie {
	origin := c.Origin(r)
	return &http.Cookie{
		Name: fmt.Sprintf("patchbay_console_%08x", crc32.ChecksumIEEE([]byte(origin))), Value: value,
		Path: "/", HttpOnly: true, Secure: strings.HasPrefix(origin, "https:"), SameSite: http.SameSiteLaxMode,
	}
}

// errAnswered is for a request that has been sent to a sign-in.
var errAnswered = errors.New("answered")

// admit fills in who a request is from, and refuses it if they may not make it.
func (c *Console) admit(r *request, only audience) error {
	bearer := r.api && r.Header.Get("Authorization") != ""
	identify := c.identifyByAuth
	if !c.Config().Auth.On() {
		identify = c.identifyByToken
	}
	if err := identify(r, bearer); err != nil {
		return err
	}
	r.proof = c.Key.Seal(nil, formBinding, c.run, r.who.Owner())
	if only == admins && !r.who.Admin {
		if r.URL.Path == "/ui/" {
			r.redirect("/ui/accounts")
			return errAnswered
		}
		return fault(http.StatusForbidden, "this is for the groups in auth.admins, and %s is in none of them", r.who.User)
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return nil
	}
	if err := c.checkOrigin(r.Request); err != nil || bearer {
		return err
	}
	if _, err := c.Key.Open(cmp.Or(r.Header.Get(formHeader), r.PostFormValue(formField)), formBinding, c.run, r.who.Owner()); err != nil {
		return fault(http.StatusForbidden, "this form is out of date, too large or not the console's own; load the page again")
	}
	return nil
}

func (c *Console) checkOrigin(r *http.Request) error {
	var origins http.CrossOriginProtection
	if own, err := url.Parse(c.Origin(r)); err == nil {
		_ = origins.AddTrustedOrigin(own.Scheme + "://" + own.Host) // without it, fewer are trusted
	}
	if origins.Check(r) != nil {
		return fault(http.StatusForbidden, "the request came from another site's page")
	}
	return nil
}

func (c *Console) identifyByAuth(r *request, bearer bool) (err error) {
	var ok bool
	if bearer {
		r.who, err = c.Auth.Authenticate(r.Request)
		if rejection, is := errors.AsType[*wire.Rejection](err); is {
			r.w.Header().Set("WWW-Authenticate", rejection.Challenge)
			return fault(rejection.Status, "%v", err)
		}
		return err
	} else if r.who, ok = c.Auth.Visitor(r.w, r.Request); ok {
		return nil
	} else if r.api || r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") == "empty" {
		// Only a page can lead through a sign-in and back.
		r.w.Header().Set("WWW-Authenticate", `Bearer realm="patchbay"`)
		return fault(http.StatusUnauthorized, "you are not signed in; load a page of the console again, or send a key or token as Bearer")
	} else if r.who, ok = c.Auth.Browser(r.w, r.Request); !ok {
		return errAnswered
	}
	return nil
}

func (c *Console) identifyByToken(r *request, bearer bool) error {
	if token := r.URL.Query().Get("token"); !r.api && c.isToken(token) {
		http.SetCookie(r.w, c.tokenCookie(r.Request, token))
		r.redirect(r.URL.EscapedPath()) // which takes the token out of the address bar
		return errAnswered
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if cookie, err := r.Cookie(c.tokenCookie(r.Request, "").Name); err == nil && !bearer {
		token = cookie.Value
	}
	if c.isToken(token) {
		r.who = auth.Local
		return nil
	}
	r.w.Header().Set("WWW-Authenticate", `Bearer realm="patchbay"`)
	if r.api {
		return fault(http.StatusUnauthorized, "send the token that patchbay serve printed at its start, as Bearer")
	}
	r.render(http.StatusUnauthorized, "sign-in", token != "" || r.URL.Query().Has("token"))
	return errAnswered
}

func (c *Console) takeToken(w http.ResponseWriter, hr *http.Request) {
	r := c.newRequest(w, hr)
	// People paste the whole address too.
	token := strings.TrimSpace(r.PostFormValue("token"))
	token = token[strings.LastIndexByte(token, '=')+1:]
	if c.checkOrigin(hr) != nil || c.Config().Auth.On() || !c.isToken(token) {
		c.Refused(hr, errors.New("the console's token is wrong"))
		r.render(http.StatusUnauthorized, "sign-in", true)
		return
	}
	http.SetCookie(w, c.tokenCookie(hr, token))
	r.redirect("/ui/")
}

func (c *Console) signOut(w http.ResponseWriter, hr *http.Request) {
	r := c.newRequest(w, hr)
	if err := c.checkOrigin(hr); err != nil {
		r.fail(err)
		return
	}
	cookie := c.tokenCookie(hr, "")
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	c.Auth.SignOut(w, hr)
	r.render(http.StatusOK, "signed-out", false)
}
