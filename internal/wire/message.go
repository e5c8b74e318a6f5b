package wire

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
)

// Message is a JSON-RPC request, notification or response.
type Message struct {
	ID     JSON
	Method string
	Params Object
	Result Object
	Error  *Error
}

// Reply answers the request with that id.
func Reply(id JSON, result Object, err error) Message {
	if err != nil {
		return Message{ID: id, Error: AsError(err)}
	}
	return Message{ID: id, Result: result}
}

// IsRequest reports whether the message wants an answer.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != "" }

// Outcome returns what a response says.
func (m Message) Outcome() (Object, error) {
	if m.Error != nil {
		return nil, m.Error
	}
	return m.Result, nil
}

// Check validates text as one JSON value of at most the given depth. Members
// may repeat, as they sometimes do in servers' results.
func Check(source string, depth int) (JSON, error) {
	value := JSON(strings.Trim(source, " \t\r\n"))
	// Depth comes before syntax so that the refusal names the limit.
	if len(value) > depth && (value.IsObject() || value.IsArray()) {
		if _, deepest := skipNested(value, 0); deepest > depth {
			return "", Errorf(InvalidRequest, "the message nests deeper than limits.depth (%d)", depth)
		}
	}
	if !view(string(value)).IsValid(lenient) {
		return "", Errorf(ParseError, "the message is not valid JSON")
	}
	return value, nil
}

// CheckArguments is Check for a tool's arguments as a model wrote them. No text stands for {}. It
// refuses a repeated member, since a rule and the server could each read another.
func CheckArguments(source string, depth int) (JSON, error) {
	value, err := Check(cmp.Or(strings.TrimSpace(source), string(Empty)), depth)
	switch {
	case Code(err) == ParseError:
		return "", errors.New("they are not valid JSON")
	case err != nil:
		return "", err
	case !value.IsObject():
		return "", errors.New("they are another kind of value")
	case !view(string(value)).IsValid(strict):
		return "", errors.New("two members have the same name")
	}
	return value, nil
}

// ParseStrict is Parse for what hosts send. It also refuses a request that a
// server could read differently from us. Only ID is set beside an error.
func ParseStrict(value JSON) (Message, error) {
	envelope := value.Object()
	m, err := parse(envelope)
	switch twin := envelope.Twin("jsonrpc", "id", "method", "params"); {
	case err != nil || m.Method == "":
		return m, err
	case twin != "":
		err = Errorf(InvalidRequest, "the member %q is ambiguous; JSON-RPC's names are in lower case", twin)
	case envelope.Get("jsonrpc").Text() != "2.0":
		err = Errorf(InvalidRequest, `a request needs "jsonrpc": "2.0"`)
	case envelope.Get("id") == Null:
		err = Errorf(InvalidRequest, "a request's id must be a string or a number")
	case !view(string(value)).IsValid(strict):
		err = Errorf(InvalidRequest, "the request has two members with the same name")
	default:
		return m, nil
	}
	return Message{ID: m.ID}, err
}

// Parse reads the envelope of a checked value. Only ID is set beside an error.
func Parse(value JSON) (Message, error) { return parse(value.Object()) }

func parse(envelope Object) (Message, error) {
	var m Message
	if id := envelope.Get("id"); id.IsString() || id.IsNumber() {
		m.ID = id
	} else if id.Given() {
		return m, Errorf(InvalidRequest, "an id must be a string or a number")
	}
	method, params := envelope.Get("method"), envelope.Get("params")
	result, failure := envelope.Get("result"), envelope.Get("error")
	switch {
	case method.Given() && method.Text() == "":
		return m, Errorf(InvalidRequest, "the method must be a name")
	case method.Given() && params.Given() && !params.IsObject():
		return m, Errorf(InvalidParams, "params must be an object")
	case method.Given():
		m.Method, m.Params = method.Text(), params.Object()
	case failure.Given():
		m.Error = ParseErrorObject(failure)
	case result.IsObject():
		m.Result = result.Object()
	case result == Null:
		m.Result = Object{}
	case result != "":
		return m, Errorf(InvalidRequest, "a result must be an object")
	default:
		return m, Errorf(InvalidRequest, "the message is not a JSON-RPC request, notification or response")
	}
	return m, nil
}

// Encode returns the message as one line, without the line's end.
func (m Message) Encode() []byte { return m.Append(nil) }

// Append is Encode onto a buffer. It leaves room for the framing that follows.
func (m Message) Append(b []byte) []byte {
	start := len(b)
	b = append(slices.Grow(b, 64+len(m.ID)+len(m.Method)+m.Params.size()+m.Result.size()), `{"jsonrpc":"2.0"`...)
	switch {
	case m.ID != "":
		b = append(append(b, `,"id":`...), m.ID...)
	case m.Method == "":
		b = append(b, `,"id":null`...)
	}
	switch {
	case m.Method != "":
		b = appendQuoted(append(b, `,"method":`...), m.Method)
		if m.Params != nil {
			b = m.Params.appendTo(append(b, `,"params":`...))
		}
	case m.Error != nil:
		b = append(append(b, `,"error":`...), m.Error.JSON()...)
	default:
		b = m.Result.appendTo(append(b, `,"result":`...))
	}
	b = append(b, '}')

	// In valid JSON a line break can only be space between values.
	if line := b[start:]; bytes.IndexByte(line, '\n') >= 0 || bytes.IndexByte(line, '\r') >= 0 {
		return b[:start+len(slices.DeleteFunc(line, func(c byte) bool { return c == '\n' || c == '\r' }))]
	}
	return b
}
