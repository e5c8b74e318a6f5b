package auth

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"go.uber.org/goleak"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// start returns an authenticator, and a maker of requests with tokens for the subject ana.
func start(t testing.TB) (*Authenticator, func(audience string, life time.Duration) *http.Request) {
	issuer, err := mockoidc.Run()
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, issuer.Shutdown()) })
	state, err := store.Open(t.Context(), t.TempDir())
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, state.Close()) })
	_, err = issuer.Keypair.KeyID() // it is otherwise set on first use, without a lock
	expect.Must(t, err)
	c := &config.Config{Auth: config.Auth{OIDC: config.OIDC{Issuer: issuer.Issuer(), Audience: []string{"patchbay"}}}}
	a, err := New(t.Context(), c, Options{Store: state, Log: slog.New(slog.DiscardHandler), Changed: func() {}})
	expect.Must(t, err)
	t.Cleanup(a.Close)
	a.Routes(http.NewServeMux(), func(*http.Request) string { return "http://localhost" })
	return a, func(audience string, life time.Duration) *http.Request {
		token, err := issuer.Keypair.SignJWT(jwt.MapClaims{"iss": issuer.Issuer(), "sub": "ana", "aud": audience, "exp": time.Now().Add(life).Unix()})
		expect.Must(t, err)
		r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
		r.Header.Set("Authorization", "Bearer "+token)
		return r
	}
}

func TestTheSubjectTokenIsTheOwnersNewestGoodOne(t *testing.T) {
	a, request := start(t)
	old, renewed := request("patchbay", time.Hour), request("patchbay", 2*time.Hour)
	who, err := a.Authenticate(old)
	expect.Must(t, err)
	// A stream that is checked again presents the old one once more.
	for _, r := range []*http.Request{renewed, old, request("other", 3*time.Hour)} {
		_, _ = a.Authenticate(r)
	}
	if token, _ := a.SubjectToken(who.Owner()); "Bearer "+token != renewed.Header.Get("Authorization") {
		t.Errorf("got %q", token)
	}
	if _, found := a.SubjectToken(who.User); found {
		t.Error("a key's user of the same name got the token")
	}
	a.Update(&config.Config{})
	if _, found := a.SubjectToken(who.Owner()); found {
		t.Error("the token outlived its provider")
	}
}

func BenchmarkAuthenticate(b *testing.B) {
	a, request := start(b)
	r := request("patchbay", time.Hour)
	for _, name := range []string{"new", "known"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if name == "new" {
					clear(a.current.Load().tokens.verified.entries)
				}
				_, err := a.Authenticate(r)
				expect.Must(b, err)
			}
		})
	}
}
