package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// authority is where a server's tokens come from, and what to ask for there.
type authority struct {
	meta     *oauthex.AuthServerMeta
	resource string
	scopes   []string
}

var errNoMetadata = errors.New("publishes no metadata")

func discover(ctx context.Context, server config.Server) (found authority, err error) {
	o, origin := server.OAuth, weburl.Origin(httpURL(server.URL))
	// A REST API publishes no metadata, and might act on a probe.
	if server.IsAPI() {
		if o.Issuer == "" {
			return found, fmt.Errorf("a REST API does not say where its tokens come from; set %s", setting(server, "issuer"))
		}
		found = authority{resource: cmp.Or(o.Resource, canonical(server.URL)), scopes: o.Scopes}
		found.meta, err = issuerMetadata(ctx, server, o.Issuer)
		return found, err
	}
	asked, refused, err := probe(ctx, server)
	if err != nil {
		return found, fmt.Errorf("cannot reach the server: %w", err)
	}
	described, err := resourceMetadata(ctx, server, asked.metadataURL)
	if err != nil {
		return found, fmt.Errorf("cannot read the server's resource metadata: %w", err)
	}
	// A server of 2025-03-26 has no such metadata, and is its own issuer.
	issuer := cmp.Or(o.Issuer, origin)
	found.resource = cmp.Or(o.Resource, canonical(server.URL))
	if described != nil {
		issuers := described.AuthorizationServers
		switch {
		case described.Resource != o.Resource && !covers(described.Resource, server.URL):
			return found, fmt.Errorf("the server asks for tokens that are meant for %q; if that is right, put it in %s", excerpt(described.Resource), setting(server, "resource"))
		case o.Issuer == "" && len(issuers) == 0:
			return found, fmt.Errorf("the server names no authorization server; set %s", setting(server, "issuer"))
		case o.Issuer == "":
			issuer = issuers[0]
		case len(issuers) > 0 && !slices.ContainsFunc(issuers, func(named string) bool { return sameIssuer(named, o.Issuer) }):
			return found, fmt.Errorf("the server takes its tokens from %q; if that is right, change %s", excerpt(issuers[0]), setting(server, "issuer"))
		}
		found.resource, found.scopes = cmp.Or(o.Resource, described.Resource), union(described.ScopesSupported)
	}
	if len(o.Scopes) > 0 {
		found.scopes = o.Scopes
	} else if len(asked.scopes) > 0 {
		found.scopes = asked.scopes
	}

	found.meta, err = issuerMetadata(ctx, server, issuer)
	switch {
	case !errors.Is(err, errNoMetadata) || described != nil || o.Issuer != "":
		return found, err
	case !refused:
		return found, errors.New("the server does not ask anyone to sign in")
	}
	// That revision also fixes these paths, and requires PKCE.
	found.meta = &oauthex.AuthServerMeta{
		Issuer: origin, AuthorizationEndpoint: origin + "/authorize", TokenEndpoint: origin + "/token",
		RegistrationEndpoint: origin + "/register", CodeChallengeMethodsSupported: []string{"S256"},
	}
	return found, nil
}

// probe hears what a server says to a request without a token.
func probe(ctx context.Context, server config.Server) (asked challenge, refused bool, err error) {
	method, body := http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	if server.Type == "sse" || strings.HasPrefix(server.URL, "ws") {
		method, body = http.MethodGet, ""
	}
	request, err := http.NewRequestWithContext(ctx, method, httpURL(server.URL).String(), strings.NewReader(body))
	if err != nil {
		return asked, false, weburl.Cause(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := guardedClient(server).Do(request)
	if err != nil {
		return asked, false, weburl.Cause(err)
	}
	defer response.Body.Close()
	return challengeOf(response.Header), response.StatusCode == http.StatusUnauthorized, nil
}

// resourceMetadata returns nil if there is none. The SDK's reader cannot tell
// that from a failure, and refuses a resource that is a parent of the URL.
func resourceMetadata(ctx context.Context, server config.Server, named string) (*oauthex.ProtectedResourceMetadata, error) {
	u := httpURL(server.URL)
	root := weburl.Origin(u) + "/.well-known/oauth-protected-resource"
	places := slices.Compact([]string{root + strings.TrimSuffix(u.EscapedPath(), "/"), root})
	if named != "" {
		places = []string{named}
	}
	for _, place := range places {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, place, nil)
		if err != nil {
			return nil, weburl.Cause(err)
		}
		response, err := guardedClient(server).Do(request)
		if err != nil {
			return nil, weburl.Cause(err)
		}
		var described oauthex.ProtectedResourceMetadata
		err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&described)
		_ = response.Body.Close()
		if response.StatusCode == http.StatusOK && err == nil && described.Resource != "" {
			return &described, nil
		} else if named != "" || response.StatusCode >= http.StatusInternalServerError {
			return nil, fmt.Errorf("the answer (HTTP %d) holds none", response.StatusCode)
		}
	}
	return nil, nil
}

func issuerMetadata(ctx context.Context, server config.Server, issuer string) (*oauthex.AuthServerMeta, error) {
	meta, err := auth.GetAuthServerMetadata(ctx, strings.TrimSuffix(issuer, "/"), guardedClient(server))
	if err != nil {
		return nil, fmt.Errorf("cannot use the authorization server %q: %s", excerpt(issuer), clip(err.Error(), 600))
	} else if meta == nil {
		return nil, fmt.Errorf("the authorization server %q %w", excerpt(issuer), errNoMetadata)
	}
	return meta, nil
}

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// canonical is a server's URL as a resource. Its query may hold a secret.
func canonical(address string) string {
	u := httpURL(address)
	if u.Path == "/" {
		return weburl.Origin(u)
	}
	return weburl.Origin(u) + u.EscapedPath()
}

// covers reports whether a resource is the server's URL or a parent of it.
// A server that could name any other would be handed tokens for another's.
func covers(resource, address string) bool {
	folder := func(u string) string { return strings.TrimSuffix(canonical(u), "/") + "/" }
	return httpURL(resource).Host != "" && strings.HasPrefix(folder(address), folder(resource))
}
