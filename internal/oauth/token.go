package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// refusal is a token endpoint's answer, without the body, which may hold secrets.
type refusal struct {
	status            int
	code, description string
}

func (r *refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the token endpoint answered HTTP %d %s %s", r.status, r.code, r.description))
}

// errorCode is OAuth's code for an error, unless it came with a server's own failure.
func errorCode(err error) string {
	if r, ok := errors.AsType[*refusal](err); ok && r.status < http.StatusInternalServerError {
		return r.code
	}
	return ""
}

// request asks the token endpoint, leaving out the form's empty values.
func (c client) request(ctx context.Context, server config.Server, form map[string]string) (tokens, error) {
	if !weburl.IsSecure(httpURL(c.TokenURL)) {
		return tokens{}, errors.New("the token endpoint is not https")
	}
	// This is x/oauth2's way to send any grant. Its own refresh cannot name a resource.
	asking := clientcredentials.Config{ClientID: c.ID, ClientSecret: c.Secret, TokenURL: c.TokenURL, EndpointParams: url.Values{}}
	switch {
	case c.Secret == "" || c.Method == post || c.Method == public: // some give a public client a secret, and then want it
		asking.AuthStyle = oauth2.AuthStyleInParams
	case c.Method == basic:
		asking.AuthStyle = oauth2.AuthStyleInHeader
	}
	for name, value := range form {
		if value != "" {
			asking.EndpointParams.Set(name, value)
		}
	}
	token, err := asking.Token(context.WithValue(ctx, oauth2.HTTPClient, guardedClient(server)))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		mask := func(text string) string {
			for _, secret := range []string{c.Secret, form["code"], form["code_verifier"], form["refresh_token"], form["subject_token"]} {
				if len(secret) >= 6 {
					text = strings.ReplaceAll(text, secret, "[redacted]")
				}
			}
			return excerpt(text)
		}
		return tokens{}, &refusal{answer.Response.StatusCode, mask(answer.ErrorCode), mask(answer.ErrorDescription)}
	} else if err != nil {
		return tokens{}, fmt.Errorf("the token endpoint failed: %w", weburl.Cause(err))
	}
	if strings.EqualFold(token.TokenType, "DPoP") || len(token.AccessToken)+len(token.RefreshToken) > 64<<10 || !httpguts.ValidHeaderFieldValue(token.AccessToken) {
		return tokens{}, errors.New("the token endpoint gave a token that cannot be sent as a bearer token")
	}
	got := tokens{Access: token.AccessToken, Refresh: token.RefreshToken}
	if life := time.Until(token.Expiry); life > 0 {
		got.Expires, got.Due = token.Expiry, token.Expiry.Add(-min(life/4, time.Minute))
	}
	return got, nil
}

// revoke tells the issuer, as in RFC 7009, that an account's tokens are no longer wanted.
func (l *link) revoke(ctx context.Context, server config.Server) error {
	if !weburl.IsSecure(httpURL(l.RevokeURL)) {
		return nil
	}
	c, form := l.Client.configured(server), url.Values{"token": {l.Access}}
	if l.Refresh != "" {
		form.Set("token", l.Refresh)
	}
	inHeader := c.Secret != "" && c.Method == basic
	if !inHeader {
		if form.Set("client_id", c.ID); c.Secret != "" {
			form.Set("client_secret", c.Secret)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.RevokeURL, strings.NewReader(form.Encode()))
	if err != nil {
		return weburl.Cause(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if inHeader {
		request.SetBasicAuth(url.QueryEscape(c.ID), url.QueryEscape(c.Secret))
	}
	response, err := guardedClient(server).Do(request)
	if err != nil {
		return weburl.Cause(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered HTTP %d", response.StatusCode)
	}
	return nil
}
