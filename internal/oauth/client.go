package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

const (
	documentPath = "/oauth/client.json"
	callbackPath = "/oauth/callback"

	basic, post, public = "client_secret_basic", "client_secret_post", "none"
)

// client is the proxy as one authorization server knows it.
type client struct {
	ID       string `json:"id"`
	Secret   string `json:"secret"`
	Method   string `json:"method"`
	Issuer   string `json:"issuer"`
	TokenURL string `json:"token_url"`
	// These are set if it registered itself. Stored is its name in the store.
	Stored   string    `json:"stored"`
	Redirect string    `json:"redirect"`
	Expires  time.Time `json:"expires,omitzero"`
}

// configured gives a stored client the secret that the config has for it now.
func (c client) configured(server config.Server) client {
	if o := server.OAuth; o.ClientID == c.ID {
		c.Secret = o.ClientSecret
	}
	return c
}

// clientFor takes the ways to be known in the specification's order.
func (a *Accounts) clientFor(ctx context.Context, server config.Server, meta *oauthex.AuthServerMeta, redirectURL string) (client, error) {
	document := server.OAuth.ClientMetadataURL
	if origin, ours := strings.CutSuffix(redirectURL, callbackPath); ours && document == "" && strings.HasPrefix(origin, "https://") {
		document = origin + documentPath
	}
	switch {
	case server.OAuth.ClientID != "":
		return a.priorClient(ctx, server, meta)
	case meta.ClientIDMetadataDocumentSupported && document != "" && document != config.NoClientMetadata:
		return client{ID: document, Method: public, Issuer: meta.Issuer, TokenURL: meta.TokenEndpoint}, nil
	case meta.RegistrationEndpoint == "":
		return client{}, fmt.Errorf("%q does not let clients register themselves; %s", excerpt(meta.Issuer), registerByHand(server, redirectURL))
	}
	return a.register(ctx, server, meta, redirectURL)
}

func registerByHand(server config.Server, redirectURL string) string {
	return fmt.Sprintf("register Patchbay there, with a redirect URL such as %s, and set %s", redirectURL, setting(server, "client_id"))
}

// priorClient is the config's. Unless that says whose it is, it belongs to the first issuer that gave it tokens.
func (a *Accounts) priorClient(ctx context.Context, server config.Server, meta *oauthex.AuthServerMeta) (client, error) {
	o := server.OAuth
	c := client{ID: o.ClientID, Secret: o.ClientSecret, Method: basic, Issuer: meta.Issuer, TokenURL: meta.TokenEndpoint}
	if methods := meta.TokenEndpointAuthMethodsSupported; slices.Contains(methods, post) && !slices.Contains(methods, basic) {
		c.Method = post
	} else if o.TokenURL != "" {
		c.Method = "" // there is no metadata to tell
	}
	if o.Issuer != "" || o.TokenURL != "" {
		return c, nil
	}
	pinned, found, err := a.storedClient(ctx, pinName(server))
	if found && !sameIssuer(pinned.Issuer, c.Issuer) {
		err = fmt.Errorf("its client_id belongs to %q, but the server now names %q; if that is right, put it in %s", excerpt(pinned.Issuer), excerpt(c.Issuer), setting(server, "issuer"))
	}
	return c, err
}

func pinName(server config.Server) string { return digest("pin", server.Name, server.OAuth.ClientID) }

func (a *Accounts) pin(ctx context.Context, server config.Server, c client) error {
	if server.OAuth.ClientID == "" || c.Issuer == "" {
		return nil
	}
	return a.saveClient(ctx, pinName(server), client{Issuer: c.Issuer})
}

func (a *Accounts) storedClient(ctx context.Context, name string) (c client, found bool, err error) {
	token, err := a.options.Store.Client(ctx, name)
	c, found = opened[client](a, token, clientBinding(name)...)
	return c, found, err
}

func (a *Accounts) saveClient(ctx context.Context, name string, c client) error {
	return a.options.Store.SaveClient(ctx, name, sealed(a, c, clientBinding(name)...))
}

// registrationName gives a server two places: one for the proxy's pages, and one for the login command.
func registrationName(server config.Server, pages bool) string {
	return digest("registration", server.Name, server.URL, fmt.Sprint(pages))
}

func (a *Accounts) register(ctx context.Context, server config.Server, meta *oauthex.AuthServerMeta, redirectURL string) (client, error) {
	name := registrationName(server, strings.HasSuffix(redirectURL, callbackPath))
	c, found, err := a.storedClient(ctx, name)
	if err != nil || found && c.Issuer == meta.Issuer && c.Redirect == redirectURL && !passed(c.Expires) {
		c.TokenURL = meta.TokenEndpoint
		return c, err
	}
	wish := describe(redirectURL)
	methods := []string{public, basic, post}
	if i := slices.IndexFunc(methods, func(m string) bool { return slices.Contains(meta.TokenEndpointAuthMethodsSupported, m) }); i >= 0 {
		wish.TokenEndpointAuthMethod = methods[i]
	}
	given, err := oauthex.RegisterClient(ctx, meta.RegistrationEndpoint, &wish, guardedClient(server))
	if err != nil {
		cause := "it gave no client id" // the SDK's error quotes the body, which may hold a secret
		if refusal, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
			cause = excerpt(refusal.ErrorCode + " " + refusal.ErrorDescription)
		} else if failure, ok := errors.AsType[*url.Error](err); ok {
			cause = failure.Err.Error()
		}
		return client{}, fmt.Errorf("cannot register with %q (%s); %s", excerpt(meta.Issuer), cause, registerByHand(server, redirectURL))
	}
	c = client{
		ID: given.ClientID, Secret: given.ClientSecret, Method: cmp.Or(given.TokenEndpointAuthMethod, wish.TokenEndpointAuthMethod),
		Issuer: meta.Issuer, TokenURL: meta.TokenEndpoint, Stored: name, Redirect: redirectURL,
	}
	if expires := given.ClientSecretExpiresAt; expires.After(time.Now()) && time.Until(expires) < 10*365*24*time.Hour {
		c.Expires = expires
	}
	return c, a.saveClient(ctx, name, c)
}

// dropDisowned forgets a registration, and reports true, if an error's code says that its issuer has.
func (a *Accounts) dropDisowned(ctx context.Context, c client, code string) bool {
	if code != "invalid_client" || c.Stored == "" {
		return false
	}
	if stored, _, _ := a.storedClient(ctx, c.Stored); stored.ID == c.ID {
		_ = a.options.Store.ForgetClient(ctx, c.Stored) // if it stays, it fails and comes here again
	}
	return true
}

func describe(redirectURL string) oauthex.ClientRegistrationMetadata {
	kind := "web"
	if weburl.IsLoopback(httpURL(redirectURL).Hostname()) {
		kind = "native"
	}
	return oauthex.ClientRegistrationMetadata{
		ClientName: "Patchbay", ApplicationType: kind, RedirectURIs: []string{redirectURL}, TokenEndpointAuthMethod: public,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}
}

// Routes adds the client metadata document. origin gives the proxy's own URL, with no slash at its end.
func (a *Accounts) Routes(mux *http.ServeMux, origin func(*http.Request) string) {
	mux.HandleFunc("GET "+documentPath, func(w http.ResponseWriter, r *http.Request) {
		own := origin(r)
		if !strings.HasPrefix(own, "https://") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(struct { // fails only if the reader has gone
			ID string `json:"client_id"`
			oauthex.ClientRegistrationMetadata
		}{own + documentPath, describe(own + callbackPath)})
	})
}
