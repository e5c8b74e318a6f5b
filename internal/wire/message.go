package wire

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

// ParseStrict is Checked.ParseStrict for a part of what was checked.
func ParseStrict(value JSON) (Message, error) {
	return Checked{JSON: value, envelope: value.Object()}.ParseStrict()
}

// Parse is Checked.Parse for a part of what was checked.
func Parse(value JSON) (Message, error) {
	return Checked{JSON: value, envelope: value.Object()}.Parse()
}

// ParseStrict is Parse for what hosts send. It also refuses a request that a
// server could read differently from us. Only ID is set beside an error.
func (c Checked) ParseStrict() (Message, error) {
	envelope := c.envelope
	m, err := c.Parse()
	switch twin := envelope.Twin("jsonrpc", "id", "method", "params"); {
	case err != nil || m.Method == "":
		return m, err
	case twin != "":
		err = Errorf(InvalidRequest, "the member %q is ambiguous; JSON-RPC's names are in lower case", twin)
	case envelope.Get("jsonrpc").Text() != "2.0":
		err = Errorf(InvalidRequest, `a request needs "jsonrpc": "2.0"`)
	case envelope.Get("id") == Null:
		err = Errorf(InvalidRequest, "a request's id must be a string or a number")
	case c.repeats():
		err = Errorf(InvalidRequest, "the request has two members with the same name")
	default:
		return m, nil
	}
	return Message{ID: m.ID}, err
}

// Parse reads the envelope. Only ID is set beside an error.
func (c Checked) Parse() (Message, error) {
	var m Message
	envelope := c.envelope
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
		m.Method, m.Params = method.Text(), c.split(params)
	case failure.Given():
		m.Error = ParseErrorObject(failure)
	case result.IsObject():
		m.Result = c.split(result)
	case result == Null:
		m.Result = Object{}
	case result != "":
		return m, Errorf(InvalidRequest, "a result must be an object")
	default:
		return m, Errorf(InvalidRequest, "the message is not a JSON-RPC request, notification or response")
	}
	return m, nil
}

func (c Checked) split(value JSON) Object {
	if value != "" && value == c.of {
		return c.payload
	}
	return value.Object()
}
