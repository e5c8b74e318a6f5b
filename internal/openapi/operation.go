package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/net/http/httpguts"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// operation is how a tool's arguments become a request.
type operation struct {
	route
	definition wire.JSON
	base       *url.URL
	// query is the part that the config and the path fix.
	query      string
	parameters []*parameter
	body       *body
	accept     string
}

type parameter struct {
	// argument is the tool's name for it, and name the API's.
	argument, name, in string
	style
	required bool
	types    []string
	// slashes lets a path parameter hold them.
	slashes bool
}

// argument is a property of a tool's inputSchema.
type argument struct {
	name, description string
	schema            wire.JSON
	required          bool
}

const bodyArgument = "body"

var stylesIn = map[string][]string{
	openapi3.ParameterInPath:   {openapi3.SerializationSimple, openapi3.SerializationLabel, openapi3.SerializationMatrix},
	openapi3.ParameterInQuery:  {openapi3.SerializationForm, openapi3.SerializationSpaceDelimited, openapi3.SerializationPipeDelimited, openapi3.SerializationDeepObject},
	openapi3.ParameterInHeader: {openapi3.SerializationSimple},
	openapi3.ParameterInCookie: {openapi3.SerializationForm},
}

// ownHeaders say who asks, where to, or how a message is framed. No argument sets them.
var ownHeaders = strings.Fields(`accept accept-encoding authorization baggage connection content-encoding content-length
	content-type cookie expect forwarded host keep-alive te traceparent tracestate trailer transfer-encoding upgrade user-agent
	x-http-method x-http-method-override x-method-override x-original-url x-real-ip x-rewrite-url`)

// foldName is the same for names that some server takes for one: CGI reads - as _, PHP reads . as _ and a[b] as a.
func foldName(name string) string {
	name, _, _ = strings.Cut(name, "[")
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_. ", r) {
			return '-'
		}
		return r
	}, strings.ToLower(strings.ToUpper(strings.TrimSpace(name))))
}

// hasKey reports whether a list of name=value pairs has the name.
func hasKey(pairs, between, name string) bool {
	for pair := range strings.SplitSeq(pairs, between) {
		key, _, _ := strings.Cut(pair, "=")
		if key, _ = url.QueryUnescape(key); key != "" && foldName(key) == foldName(name) {
			return true
		}
	}
	return false
}

// fixes reports whether the config or the protocol decides a parameter, so that it is no argument.
func (op *operation) fixes(in, name string, headers map[string]string) bool {
	if in == openapi3.ParameterInQuery {
		return hasKey(op.query, "&", name)
	}
	name = foldName(name)
	for header, value := range headers {
		if in == openapi3.ParameterInHeader && foldName(header) == name || in == openapi3.ParameterInCookie && foldName(header) == "cookie" && hasKey(value, ";", name) {
			return true
		}
	}
	return in == openapi3.ParameterInHeader && (slices.Contains(ownHeaders, name) || strings.HasPrefix(name, "proxy-") || strings.HasPrefix(name, "x-forwarded-"))
}

func (d *document) operation(e entry, base *url.URL, headers map[string]string) (*operation, []argument, error) {
	// Some documents tell operations on one path apart by a fragment or a query.
	path, _, _ := strings.Cut(e.path, "#")
	_, query, _ := strings.Cut(path, "?")
	op := &operation{route: routeOf(e.method, e.path), base: base, query: joinFilled("&", base.RawQuery, escapeLiteral(query)), accept: d.accept(e.own.Get("responses"))}
	switch {
	case e.own == nil:
		return nil, nil, errors.New("it is not an object")
	case e.method == http.MethodTrace:
		return nil, nil, errors.New("TRACE would send the server's credentials back to the caller")
	case !strings.HasPrefix(e.path, "/") || strings.Contains(query, "{") || slices.ContainsFunc(op.segments, climbs):
		return nil, nil, errors.New("its path must start with /, and have no . or .. and no variable after a ?")
	}
	arguments, err := d.parameters(op, e, headers)
	if err != nil {
		return nil, nil, err
	}
	body, err := d.body(op, e.own.Get("requestBody"))
	if err != nil {
		return nil, nil, err
	}
	op.nameArguments()
	for i, p := range op.parameters {
		arguments[i].name = p.argument
	}
	if op.body != nil {
		arguments = append(arguments, body)
	}
	return op, arguments, nil
}

// parameters fills in op's, and returns an argument for each.
func (d *document) parameters(op *operation, e entry, headers map[string]string) (arguments []argument, err error) {
	variables := op.variables()
	declared := slices.Concat(e.own.Get("parameters").Elements(), e.shared.Get("parameters").Elements())
	for _, name := range variables { // for one that the document forgot
		declared = append(declared, wire.Fields(wire.Field("name", wire.Quote(name)), wire.Field("in", `"path"`), wire.Field("schema", `{"type":"string"}`)).JSON())
	}
	const mostParameters = 1000
	if len(declared) > mostParameters {
		return nil, fmt.Errorf("it has more than %d parameters", mostParameters)
	}
	for _, value := range declared {
		p, a, err := d.parameter(value)
		if err != nil {
			return nil, err
		}
		overridden := slices.ContainsFunc(op.parameters, func(other *parameter) bool {
			return other.in == p.in && (other.name == p.name || p.in == openapi3.ParameterInHeader && strings.EqualFold(other.name, p.name))
		})
		if !overridden && !op.fixes(p.in, p.name, headers) && (p.in != openapi3.ParameterInPath || slices.Contains(variables, p.name)) {
			op.parameters, arguments = append(op.parameters, p), append(arguments, a)
		}
	}
	return arguments, nil
}

func (d *document) parameter(value wire.JSON) (*parameter, argument, error) {
	object, err := d.resolve(value)
	if err != nil {
		return nil, argument{}, err
	}
	var given openapi3.Parameter
	if err := decode(object, &given, "name", "in", "style", "explode", "required", "allowReserved"); err != nil {
		return nil, argument{}, fmt.Errorf("the parameter %.100q is malformed: %w", object.Get("name").Text(), err)
	}
	method, err := given.SerializationMethod()
	switch {
	case err != nil || given.Name == "":
		return nil, argument{}, fmt.Errorf("the parameter %.100q needs a name, and path, query, header or cookie as its in", given.Name)
	case !slices.Contains(stylesIn[given.In], method.Style):
		return nil, argument{}, fmt.Errorf("the %s parameter %.100q cannot have the style %.40q", given.In, given.Name, method.Style)
	case given.In == openapi3.ParameterInHeader && !httpguts.ValidHeaderFieldName(given.Name):
		return nil, argument{}, fmt.Errorf("%.100q cannot be the name of a header", given.Name)
	}
	p := &parameter{
		name: given.Name, in: given.In, style: style{form: method.Style, explode: method.Explode},
		required: given.Required || given.In == openapi3.ParameterInPath,
		slashes:  given.AllowReserved || object.Get("x-multi-segment") == wire.True,
	}
	a := argument{description: object.Get("description").Text(), schema: object.Get("schema"), required: p.required}
	if content := object.Get("content").Object(); len(content) > 0 {
		a.schema, p.asJSON = content[0].Value.Get("schema"), kindOf(content[0].Name) == jsonMedia
	}
	p.types = d.types(a.schema)
	return p, a, nil
}

// nameArguments gives names that model APIs take. Those that clash, even by case alone, start with their location.
func (op *operation) nameArguments() {
	const longest = 64
	counts := map[string]int{}
	if op.body != nil {
		counts[bodyArgument]++
	}
	for _, p := range op.parameters {
		p.argument = cmp.Or(identifier(p.name, "_-."), p.in)
		counts[strings.ToLower(p.argument)]++
	}
	final := map[string]int{}
	for _, p := range op.parameters {
		if counts[strings.ToLower(p.argument)] > 1 {
			p.argument = p.in + "_" + p.argument
		}
		final[strings.ToLower(p.argument)]++
	}
	for _, p := range op.parameters {
		if final[strings.ToLower(p.argument)] > 1 || len(p.argument) > longest {
			p.argument = p.argument[:min(len(p.argument), longest-9)] + "_" + shortHash(p.in+" "+p.name)
		}
	}
}

// accept prefers the JSON that the operation says it gives.
func (d *document) accept(responses wire.JSON) string {
	for _, response := range responses.Object() {
		if !strings.HasPrefix(response.Name, "2") {
			continue
		}
		resolved, _ := d.resolve(response.Value) // a call can do without
		if media, found := choose(resolved.Get("content").Object()); found && !strings.Contains(media.Name, "*") {
			return media.Name + ", */*;q=0.5"
		}
	}
	return "application/json, */*;q=0.5"
}

func joinFilled(between string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), between)
}
