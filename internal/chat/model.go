package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/llm"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Endpoint says which model to ask, and where.
type Endpoint struct {
	Format llm.Format
	Model  string
	// BaseURL defaults to the provider's variable for that, then to the provider's own.
	BaseURL string
	// KeyVariable names the variable with the key. Without it the provider's usual one
	// is read, but only for the origin that BaseURL would default to.
	KeyVariable string
	// Timeout bounds one request.
	Timeout time.Duration
}

// Model is a client of one model's API. Goroutines may share it.
type Model struct {
	Endpoint
	dialect
	url *url.URL
	key string
	// keyAdvice is what to say if the key, or the lack of one, is refused.
	keyAdvice string
	client    http.Client
}

// NewModel reads the environment, and contacts nothing.
func NewModel(e Endpoint) (*Model, error) {
	m := &Model{Endpoint: e, dialect: dialects[e.Format]}
	// A redirect would take the key and the conversation where the user did not send them.
	m.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	usual := cmp.Or(os.Getenv(m.urlVariable), m.baseURL)
	base, err := url.Parse(cmp.Or(e.BaseURL, usual))
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, fmt.Errorf("--base-url (or %s) must be an http or https URL, such as %s", m.urlVariable, m.baseURL)
	case base.User != nil:
		return nil, errors.New("the base URL must hold no credentials; put the key in a variable, and name that with --key-env")
	}
	base.Path = cmp.Or(base.Path, "/")
	m.url = base.JoinPath(m.path(e.Model))

	variable := e.KeyVariable
	for _, name := range m.keyVariables {
		if variable == "" && strings.TrimSpace(os.Getenv(name)) != "" {
			variable = name
		}
	}
	key := strings.TrimSpace(os.Getenv(variable))
	switch {
	case key == "" && e.KeyVariable != "":
		// The flag is not repeated, since it may have been given the key itself.
		return nil, errors.New("--key-env takes the name of a variable that holds the key, and that one is empty or not set")
	case key == "" && isAt(base, m.baseURL):
		return nil, fmt.Errorf("%s needs a key: set %s, or give --base-url for a local server", base.Host, strings.Join(m.keyVariables, " or "))
	case key == "":
		m.keyAdvice = "no key was sent; put one in a variable, and name that with --key-env"
	case e.KeyVariable == "" && !isAt(base, usual):
		m.keyAdvice = fmt.Sprintf("%s was not sent, since it may be meant for another host; --key-env %[1]s sends it", variable)
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, fmt.Errorf("the key in %s has characters that no header can carry; copy it again", variable)
	default:
		m.key, m.keyAdvice = key, "check the key in "+variable
	}
	return m, nil
}

func isAt(u *url.URL, other string) bool {
	o, err := url.Parse(other)
	return err == nil && u.Scheme == o.Scheme && strings.EqualFold(u.Host, o.Host)
}

// place is the URL without its query, which may hold a secret.
func (m *Model) place() string { return m.url.Scheme + "://" + m.url.Host + m.url.Path }

// response is an answer that has been read to its end.
type response struct {
	status int
	header http.Header
	text   string
	// body is absent if text is no JSON.
	body wire.JSON
}

// ask waits out a busy API, and tells note each time.
func (m *Model) ask(ctx context.Context, r request, limits llm.Limits, note func(string, ...any)) (reply, error) {
	body := string(m.body(m.Model, r).JSON())
	if len(body) > limits.MessageSize {
		return reply{}, fmt.Errorf("the conversation has outgrown limits.message_size (%d bytes); start a new one", limits.MessageSize)
	}
	for retries := 0; ; retries++ {
		got, err := m.post(ctx, body, limits)
		switch {
		case ctx.Err() != nil:
			return reply{}, ctx.Err()
		case err != nil:
			return reply{}, err
		case !got.busy():
			return m.decode(got)
		}
		wait := got.pause(retries)
		if retries == mostRetries {
			return reply{}, m.refusal(got, fmt.Sprintf("it did so %d times, so try again later", retries+1))
		} else if wait > longestPause {
			return reply{}, m.refusal(got, fmt.Sprintf("it asks for a wait of %v, so try again then", wait.Round(time.Second)))
		}
		note("The model's API is busy (%d); trying again in %v.", got.status, wait.Round(100*time.Millisecond))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return reply{}, ctx.Err()
		}
	}
}

func (m *Model) post(ctx context.Context, body string, limits llm.Limits) (response, error) {
	ctx, cancel := context.WithTimeout(ctx, m.Timeout)
	defer cancel()
	failed := func(what string, err error) (response, error) {
		if ctx.Err() != nil {
			return response{}, fmt.Errorf("%s gave no answer in %v; raise --timeout", m.place(), m.Timeout)
		}
		return response{}, fmt.Errorf(what, m.place(), weburl.Cause(err))
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, m.url.String(), strings.NewReader(body))
	if err != nil {
		return failed("cannot ask %s: %w", err)
	}
	post.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"patchbay"}}
	m.sign(post.Header, m.key)
	got, err := m.client.Do(post)
	if err != nil {
		return failed("no answer from %s: %w; check --base-url, and that the server runs", err)
	}
	defer got.Body.Close()
	text, err := io.ReadAll(io.LimitReader(got.Body, int64(limits.MessageSize)+1))
	if err != nil {
		return failed("the answer of %s broke off: %w; try again", err)
	} else if len(text) > limits.MessageSize {
		return response{}, fmt.Errorf("the answer of %s is larger than limits.message_size (%d bytes)", m.place(), limits.MessageSize)
	}
	r := response{status: got.StatusCode, header: got.Header, text: string(text)}
	if value, err := wire.Check(r.text, limits.Depth); err == nil {
		r.body = value
	}
	return r, nil
}

func (m *Model) decode(got response) (reply, error) {
	const checkPlace = "check --base-url and --format"
	switch {
	case got.status == http.StatusUnauthorized, got.status == http.StatusForbidden:
		return reply{}, m.refusal(got, m.keyAdvice)
	case got.status == http.StatusNotFound, got.status == http.StatusMethodNotAllowed:
		return reply{}, m.refusal(got, "check --model and --format, and that --base-url ends as "+m.baseURL+" does")
	case got.status/100 == 3:
		target, _, _ := strings.Cut(got.header.Get("Location"), "?")
		return reply{}, m.refusal(got, fmt.Sprintf("redirects are not followed, so if you trust %q, give its base as --base-url", m.excerpt(target)))
	case got.status/100 != 2, got.body.Get("error").Given():
		return reply{}, m.refusal(got, "")
	case got.body == "":
		return reply{}, fmt.Errorf("the answer of %s is not valid JSON (%q); %s", m.place(), m.excerpt(got.text), checkPlace)
	}
	r := m.read(got.body)
	if !r.turn.Given() && r.stopped == "" {
		return r, fmt.Errorf("the answer of %s is not in the format %s (%s); %s", m.place(), m.Format, m.excerpt(got.text), checkPlace)
	}
	return r, nil
}

func (m *Model) refusal(got response, advice string) error {
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", m.place(), got.status, http.StatusText(got.status)))
	if cause := m.excerpt(cmp.Or(got.body.Get("error", "message").Text(), got.body.Get("error").Text(), got.text)); cause != "" {
		text += " (" + cause + ")"
	}
	if advice != "" {
		text += "; " + advice
	}
	return errors.New(text)
}

// excerpt is the start of an API's text, on one line. Some repeat the key that they refuse.
func (m *Model) excerpt(text string) string {
	if m.key != "" {
		text = strings.ReplaceAll(text, m.key, "[key]")
	}
	return strings.Join(strings.Fields(wire.Clip(text, 500)), " ")
}
