package wire

import (
	"errors"
	"fmt"
	"strings"
)

// Error codes of JSON-RPC and MCP.
const (
	ParseError         = -32700
	InvalidRequest     = -32600
	MethodNotFound     = -32601
	InvalidParams      = -32602
	InternalError      = -32603
	ResourceNotFound   = -32002 // legacy era only
	HeaderMismatch     = -32020
	MissingCapability  = -32021
	UnsupportedVersion = -32022
	URLRequired        = -32042 // legacy era only
)

// Error is a JSON-RPC error. One that came from a peer keeps all its members.
type Error struct {
	Code    int
	Message string
	Data    JSON
	members Object
}

// Errorf makes an error with no data.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ParseErrorObject reads the error member of a response.
func ParseErrorObject(value JSON) *Error {
	members := value.Object()
	if members == nil {
		return &Error{Code: InternalError, Message: "malformed error", Data: value}
	}
	code, ok := members.Get("code").Int()
	if !ok {
		code = InternalError
	}
	return &Error{Code: int(code), Message: members.Get("message").Text(), Data: members.Get("data"), members: members}
}

// AsError returns err as a peer should see it.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if f, ok := errors.AsType[*Failure](err); ok && f.Code != 0 {
		return &Error{Code: f.Code, Message: err.Error()}
	}
	return &Error{Code: InternalError, Message: err.Error()}
}

// Code returns the JSON-RPC code that err carries, or 0.
func Code(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

func (e *Error) Error() string { return e.Message }

// JSON returns the error object.
func (e *Error) JSON() JSON {
	members := e.members.With("code", Int(int64(e.Code)))
	if message := members.Get("message"); !message.IsString() || message.Text() != e.Message {
		members = members.With("message", Quote(e.Message))
	}
	return members.With("data", e.Data).JSON()
}

// Failure is trouble that a model can act on, such as a server that is down.
// A tool call reports it as a result with isError; other requests, as an error.
type Failure struct {
	Message string
	// Denied marks a refusal by a rule or a limit.
	Denied bool
	// Code, if set, makes it an error with that code for a tool call too, as for a tool that is not listed.
	Code int
}

// Failf makes a Failure.
func Failf(format string, args ...any) *Failure {
	return &Failure{Message: fmt.Sprintf(format, args...)}
}

// Denyf makes a Failure that is a refusal.
func Denyf(format string, args ...any) *Failure {
	return &Failure{Message: fmt.Sprintf(format, args...), Denied: true}
}

func (f *Failure) Error() string { return f.Message }

// TextBlock returns a content block of plain text.
func TextBlock(s string) JSON {
	return Fields(Field("type", `"text"`), Field("text", Quote(s))).JSON()
}

// TextResult returns a tool's result of plain text.
func TextResult(s string) Object { return Object{Field("content", Array(TextBlock(s)))} }

// Settle turns a tool call's Failure into its result, and leaves all else alone.
func Settle(method string, result Object, err error) (Object, error) {
	if err == nil || method != CallTool {
		return result, err
	}
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Code == 0 {
		return TextResult(failure.Message).With("isError", True), nil
	}
	return nil, err
}

// Clip keeps the first bytes of someone else's text, for a message, and marks a cut.
func Clip(s string, longest int) string {
	if len(s) <= longest {
		return s
	}
	return strings.ToValidUTF8(s[:longest], "") + "…"
}
