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

var errSignedOut = fault(http.StatusUnauthorized, "you are not signed in; load a page of the console again, or send a key or token as Bearer")

var errWrongToken = fault(http.StatusUnauthorized, "the console's token is wrong; use the one that patchbay serve printed at its start")

// admit fills in who a request is from, and refuses it if they may not make it.
func (c *Console) admit(r *request, only audience) error {
	// Another scheme is meant for an ingress.
	scheme, _, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	bearer := r.api && strings.EqualFold(scheme, "Bearer")
	identify := c.identifyByAuth
	if !c.Config().Auth.On() {
		identify = c.identifyByToken
	}
	if err := identify(r, bearer); err != nil {
		return err
	}
	r.proof = c.Key.Seal(nil, formBinding, c.run, r.who.Owner())
	// A key is confined so that it can be given to an agent, which must not then see and call everything.
	r.who.Admin = r.who.Admin && r.who.Profile == ""
	if only == admins && !r.who.Admin {
		if r.URL.Path == "/ui/" && !r.isRefresh() {
			r.redirect("/ui/accounts")
			return errAnswered
		} else if r.who.Profile != "" {
			return fault(http.StatusForbidden, "this is for admins, and not for a key that is confined to the profile %q", r.who.Profile)
		}
		return fault(http.StatusForbidden, "this is for the groups in auth.admins, and %s is in none of them", r.who.User)
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return nil
	}
	if err := c.checkOrigin(r.Request); err != nil || bearer {
		return err
	}
	proof := r.Header.Get(formHeader)
	if !r.api {
		if err := r.readForm(); err != nil {
			return err
		} else if proof == "" {
			proof = r.PostForm.Get(formField)
		}
	}
	if _, err := c.Key.Open(proof, formBinding, c.run, r.who.Owner()); err != nil {
		return fault(http.StatusForbidden, "this form is out of date or not the console's own; load the page again")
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
	} else if r.api || r.Method != http.MethodGet || r.isRefresh() {
		// Only a page can lead through a sign-in and back.
		r.w.Header().Set("WWW-Authenticate", `Bearer realm="patchbay"`)
		return errSignedOut
	} else if r.who, ok = c.Auth.Browser(r.w, r.Request); !ok {
		return errAnswered
	}
	return nil
}

func (c *Console) identifyByToken(r *request, bearer bool) error {
	query := r.URL.Query()
	if token := strings.TrimSpace(query.Get("token")); !r.api && c.isToken(token) {
		http.SetCookie(r.w, c.tokenCookie(r.Request, token))
		query.Del("token")
		r.redirect(withQuery(r.URL.EscapedPath(), query)) // which takes the token out of the address bar
		return errAnswered
	}
	var token string
	if bearer {
		_, token, _ = strings.Cut(r.Header.Get("Authorization"), " ")
	} else if cookie, err := r.Cookie(c.tokenCookie(r.Request, "").Name); err == nil {
		token = cookie.Value
	}
	if c.isToken(token) {
		r.who = auth.Local
		return nil
	}
	r.w.Header().Set("WWW-Authenticate", `Bearer realm="patchbay"`)
	if bearer {
		return errWrongToken
	} else if r.api {
		return errSignedOut
	} else if query.Has("token") && !r.isRefresh() {
		c.Refused(r.Request, errWrongToken)
	}
	r.render(http.StatusUnauthorized, "sign-in", token != "" || query.Has("token"))
	return errAnswered
}

func (c *Console) takeToken(r *request) error {
	if err := cmp.Or(c.checkOrigin(r.Request), r.readForm()); err != nil {
		return err
	} else if c.Config().Auth.On() {
		r.redirect("/ui/") // the form is from before a reload
		return nil
	}
	// People paste the whole address too.
	token := strings.TrimSpace(r.PostForm.Get("token"))
	if token = token[strings.LastIndexByte(token, '=')+1:]; !c.isToken(token) {
		c.Refused(r.Request, errWrongToken)
		r.render(http.StatusUnauthorized, "sign-in", true)
		return nil
	}
	http.SetCookie(r.w, c.tokenCookie(r.Request, token))
	r.redirect("/ui/")
	return nil
}

// signOut asks for no proof, so that it works on a page whose visit has ended.
func (c *Console) signOut(r *request) error {
	if err := c.checkOrigin(r.Request); err != nil {
		return err
	}
	cookie := c.tokenCookie(r.Request, "")
	cookie.MaxAge = -1
	http.SetCookie(r.w, cookie)
	c.Auth.SignOut(r.w, r.Request)
	r.render(http.StatusOK, "signed-out", c.Config().Auth.OIDC.ClientID != "")
	return nil
}
