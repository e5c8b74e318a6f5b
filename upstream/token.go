package upstream

import (
	"context"
	"errors"
	"net/http"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// authorized sends again if the server refuses a token and there is a better one. What it refuses it has not run.
func (c *client) authorized(ctx context.Context, header http.Header, send func(http.Header) (*http.Response, error)) (*http.Response, error) {
	if c.account == nil {
		return send(header)
	}
	const mostTokens = 3
	for attempt := 1; ; attempt++ {
		token, err := c.account.Token(ctx)
		if err != nil {
			return nil, unauthorized{err}
		}
		if delete(header, "Authorization"); token != "" {
			header["Authorization"] = []string{"Bearer " + token}
		}
		response, err := send(header)
		if response == nil || response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden || attempt == mostTokens {
			return response, err
		}
		remedy := c.account.Refused(ctx, token, response.StatusCode, response.Header)
		if errors.Is(remedy, wire.ErrNoRemedy) {
			return response, err
		}
		if discard(response); remedy != nil {
			return nil, unauthorized{remedy}
		}
		header = header.Clone() // net/http may still be reading the former
	}
}
