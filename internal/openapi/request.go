package openapi

import (
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

var errRequestTooLarge = errors.New("the request would be larger than limits.message_size")

// request can be sent more than once.
type request struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
	// fixedQuery is the part of the query that comes from the config, and may hold a secret.
	fixedQuery string
}

func newRequest(method string, target, base *url.URL, headers map[string]string) *request {
	r := &request{method: method, url: target, header: http.Header{}, fixedQuery: base.RawQuery}
	if password, _ := base.User.Password(); base.User != nil {
		(&http.Request{Header: r.header}).SetBasicAuth(base.User.Username(), password)
	}
	for name, value := range headers {
		r.header.Set(name, value)
	}
	return r
}

// offer sets a header that the config does not.
func (r *request) offer(name, value string) {
	if _, set := r.header[name]; !set {
		r.header.Set(name, value)
	}
}

// check holds the arguments to the names that a rule would read, and to their types:
// 5, "5" and [5] are one text in a URL, and three values to a rule.
func (op *operation) check(arguments wire.JSON) error {
	if !arguments.IsObject() || !jsontext.Value(arguments).IsValid() {
		return errors.New("they must be an object, with no name twice and no broken Unicode")
	}
	var names []string
	for _, p := range op.parameters {
		names = append(names, p.argument)
	}
	if op.body != nil {
		names = append(names, bodyArgument)
	}
	given := arguments.Object()
	for _, m := range given {
		if len(names) == 0 {
			return fmt.Errorf("there is no argument %.100q; it takes none", m.Name)
		} else if !slices.Contains(names, m.Name) {
			return fmt.Errorf("there is no argument %.100q; it takes %s", m.Name, wire.Clip(strings.Join(names, ", "), 1000))
		}
	}
	for _, p := range op.parameters {
		if value := given.Get(p.argument); !value.Given() && p.required {
			return fmt.Errorf("%q is missing", p.argument)
		} else if value.Given() && len(p.types) > 0 && !slices.ContainsFunc(p.types, func(name string) bool { return hasType(value, name) }) {
			return fmt.Errorf("%q must be of type %s", p.argument, strings.Join(p.types, " or "))
		}
	}
	if op.body != nil && op.body.required && !given.Get(bodyArgument).Given() {
		return fmt.Errorf("%q is missing", bodyArgument)
	}
	return nil
}

// asInteger writes 5.0 and 5e0 as 5, which is all that most APIs take for an integer. It leaves any other value alone.
func asInteger(value wire.JSON) wire.JSON {
	const longest = 100 // bounds the arithmetic
	if _, exponent, _ := strings.Cut(strings.ToLower(string(value)), "e"); value.IsNumber() && len(value) <= longest && len(exponent) <= len("+99") {
		if n, ok := new(big.Rat).SetString(string(value)); ok && n.IsInt() {
			return wire.JSON(n.Num().String())
		}
	}
	return value
}

func hasType(value wire.JSON, name string) bool {
	switch name {
	case "string":
		return value.IsString()
	case "integer":
		return value.IsNumber() && !strings.ContainsAny(string(asInteger(value)), ".eE")
	case "number":
		return value.IsNumber()
	case "array":
		return value.IsArray()
	case "object":
		return value.IsObject()
	}
	return name == "boolean" && (value == wire.True || value == "false")
}

// taken reports whether a name that the caller made up could pass for a parameter other than own.
func (op *operation) taken(in, name string, own *parameter, headers map[string]string) bool {
	return foldName(name) == "-method" || op.fixes(in, name, headers) || slices.ContainsFunc(op.parameters, func(p *parameter) bool {
		return p != own && p.in != openapi3.ParameterInHeader && foldName(p.name) == foldName(name)
	})
}

// request returns an error that is about the arguments.
func (op *operation) request(arguments wire.JSON, headers map[string]string, routes []route, limit int) (*request, error) {
	if err := op.check(arguments); err != nil {
		return nil, err
	}
	r := newRequest(op.method, nil, op.base, headers)
	given, segments, pairs := arguments.Object(), map[string]string{}, map[string][]pair{}
	for _, p := range op.parameters {
		value := given.Get(p.argument)
		if !value.Given() {
			continue
		} else if slices.Contains(p.types, "integer") {
			value = asInteger(value)
		}
		var err error
		switch p.in {
		case openapi3.ParameterInPath:
			if segments[p.name], err = p.text(p.name, value, escape); err == nil {
				err = checkSegment(segments[p.name], p.slashes)
			}
		case openapi3.ParameterInHeader:
			err = r.setHeader(p, value)
		default:
			var own []pair
			own, err = p.pairs(p.name, value)
			if i := slices.IndexFunc(own, func(o pair) bool { return o.chosen && op.taken(p.in, o.name, p, headers) }); i >= 0 {
				err = fmt.Errorf("the name %.100q could be read as another parameter", own[i].name)
			}
			pairs[p.in] = append(pairs[p.in], own...)
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", p.argument, err)
		}
	}
	path, err := op.fill(segments, routes)
	if err != nil {
		return nil, err
	}
	if err := r.address(op, path, pairs, limit); err != nil {
		return nil, err
	}
	r.offer("Accept", op.accept)
	if value := given.Get(bodyArgument); op.body != nil && value.Given() {
		var contentType string
		r.body, contentType, err = op.body.encode(value, func(name string) bool { return op.taken(openapi3.ParameterInQuery, name, nil, headers) }, limit)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", bodyArgument, err)
		}
		if r.offer("Content-Type", contentType); op.body.kind == multipartMedia {
			r.header.Set("Content-Type", contentType) // it holds the boundary
		}
	}
	return r, nil
}

func (r *request) setHeader(p *parameter, value wire.JSON) error {
	text, err := p.text(p.name, value, func(text string) string { return text })
	if err != nil {
		return err
	} else if strings.ContainsFunc(text, unicode.IsControl) || strings.TrimSpace(text) != text {
		return errors.New("it goes in a header, and cannot hold a line break, another control character, or a space at either end")
	}
	r.header.Set(p.name, text)
	return nil
}

// address sets the URL and the cookies. No text is parsed for the host, so no argument can change it.
func (r *request) address(op *operation, path string, pairs map[string][]pair, limit int) error {
	query, err := joinPairs(pairs[openapi3.ParameterInQuery], "&", limit)
	if err != nil {
		return err
	}
	cookies, err := joinPairs(pairs[openapi3.ParameterInCookie], "; ", limit)
	if err != nil {
		return err
	} else if cookies != "" {
		r.header.Set("Cookie", joinFilled("; ", r.header.Get("Cookie"), cookies))
	}
	r.url = &url.URL{Scheme: op.base.Scheme, Host: op.base.Host, RawPath: strings.TrimRight(op.base.EscapedPath(), "/") + path, RawQuery: joinFilled("&", op.query, query)}
	r.url.Path, err = url.PathUnescape(r.url.RawPath)
	return err
}
