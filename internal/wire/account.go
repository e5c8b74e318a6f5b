package wire

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// Account is someone's standing with one server's authorization server. Goroutines may share it.
type Account interface {
	// Token returns the bearer token to send, or "" to send none.
	Token(ctx context.Context) (string, error)
	// Refused hears that the server answered that token with 401 or 403 and these
	// headers. It returns nil if Token now has a better one. ErrNoRemedy leaves the refusal as it is.
	Refused(ctx context.Context, token string, status int, header http.Header) error
}

// ErrNoRemedy is what Account.Refused returns if the refusal is none of its business.
var ErrNoRemedy = errors.New("no other token can be had")

// Unlinked is the error for a call that did not run because its user must link an account, or grant it more.
type Unlinked struct {
	Server string
	// URL is the page where they do that.
	URL string
	// Wait returns nil once they have.
	Wait func(context.Context) error
}

func (u *Unlinked) Error() string {
	return fmt.Sprintf("server %q needs the user to link their own account; ask them to open %s and then try again", u.Server, u.URL)
}

// Unwrap makes it a Failure.
func (u *Unlinked) Unwrap() error { return &Failure{Message: u.Error()} }

// LinkTools is the list of a server whose user has not linked an account.
func LinkTools(server string) *Listing {
	description := fmt.Sprintf("Link the user's own account on %s. Its tools are listed once that is done.", server)
	definition := Fields(Field("name", `"connect"`), Field("description", Quote(description)), Field("inputSchema", `{"type":"object","properties":{}}`))
	return &Listing{Items: []Item{{Name: "connect", Link: true, Definition: definition.JSON()}}}
}
