package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	serverInfo = `{"name":"bench","version":"1"}`
	// listChanged makes a proxy watch for changes, as it would on a real server.
	capabilities = `"capabilities":{"tools":{"listChanged":true}}`
	cacheHints   = `,"ttlMs":3600000,"cacheScope":"public"`
)

var emptyLists = map[string]string{
	"prompts/list":             `"prompts":[]`,
	"resources/list":           `"resources":[]`,
	"resources/templates/list": `"resourceTemplates":[]`,
}

// request is what the backend reads of a message.
type request struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Name      string `json:"name"`
		Arguments struct {
			Text  jsontext.Value `json:"text"`
			Large bool           `json:"large"`
			Image bool           `json:"image"`
		} `json:"arguments"`
		Notifications struct {
			Tools bool `json:"toolsListChanged"`
		} `json:"notifications"`
		Meta struct {
			Version      era       `json:"io.modelcontextprotocol/protocolVersion"`
			Capabilities *struct{} `json:"io.modelcontextprotocol/clientCapabilities"`
		} `json:"_meta"`
	} `json:"params"`
}

// JSON-RPC error codes.
const (
	parseError     = -32700
	invalidRequest = -32600
	methodNotFound = -32601
	invalidParams  = -32602
	headerMismatch = -32020
)

// answer is one message. Its bulk is shared, so that a large one is never copied.
type answer struct {
	head, tail string
	bulk       []byte
	// code is that of an error, or zero.
	code int
	// open marks the acknowledgement of a subscription, whose stream stays open.
	open bool
}

func (r *request) result(members string) answer {
	return answer{head: `{"jsonrpc":"2.0","id":` + string(r.ID) + `,"result":{` + members, tail: "}}"}
}

func (r *request) refusal(code int, message string) answer {
	head := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, r.ID.String(), code, message)
	return answer{head: head, code: code}
}

// writeTo leaves errors to the writer, which keeps them or has lost its reader.
func (a answer) writeTo(w io.Writer, before, after string) {
	_, _ = io.WriteString(w, before+a.head)
	_, _ = w.Write(a.bulk)
	_, _ = io.WriteString(w, a.tail+after)
}

// backend is an MCP server of one era that does as little as the protocol allows.
type backend struct {
	era    era
	stream bool
	// tools is the array that it lists.
	tools string
}

func runBackend(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("bench backend", flag.ExitOnError)
	protocol := flags.String("protocol", string(modern), "the revision to speak")
	stdio := flags.Bool("stdio", false, "serve on stdin and stdout instead of HTTP")
	stream := flags.Bool("sse", false, "answer HTTP requests with event streams")
	servers := flags.Int("servers", 1, "how many HTTP servers to be, each on a port of its own")
	tools := flags.Int("tools", 1, "the tools of each")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	b := backend{era: era(*protocol), stream: *stream, tools: toolList(0, *tools)}
	if b.era != legacy && b.era != modern {
		return fmt.Errorf("%w: -protocol is %s or %s", errUsage, legacy, modern)
	}
	if *stdio {
		return untilDone(ctx, func() error { return b.serveLines(os.Stdin, out) })
	}
	var handlers []http.Handler
	for i := range *servers {
		b.tools = toolList(i, *tools)
		handlers = append(handlers, b)
	}
	return serveRole(ctx, handlers, out)
}

func (b backend) answer(r *request) answer {
	kind, hints := "", ""
	if b.era == modern {
		kind, hints = `"resultType":"complete",`, cacheHints
		if r.Params.Meta.Version != modern || r.Params.Meta.Capabilities == nil {
			return r.refusal(invalidParams, "_meta needs the client's capabilities and the version "+string(modern))
		}
	}
	switch text := r.Params.Arguments.Text; {
	case r.Method == "tools/call" && strings.HasPrefix(r.Params.Name, toolName) && text.Kind() == '"':
		a := r.result(kind + `"content":[{"type":"text","text":` + string(text[:len(text)-1]))
		if a.tail = `"}]}}`; r.Params.Arguments.Image {
			a.head, a.bulk = a.head+`"},{"type":"image","mimeType":"image/png","data":"`, picture()
		} else if r.Params.Arguments.Large {
			a.bulk = filler()
		}
		return a
	case r.Method == "tools/call":
		return r.refusal(invalidParams, "each tool's name begins with "+toolName+", and it needs a text")
	case r.Method == "tools/list":
		return r.result(kind + `"tools":` + b.tools + hints)
	case emptyLists[r.Method] != "":
		return r.result(kind + emptyLists[r.Method] + hints)
	case b.era == legacy && r.Method == "initialize":
		return r.result(`"protocolVersion":"` + string(legacy) + `",` + capabilities + `,"serverInfo":` + serverInfo)
	case b.era == legacy && r.Method == "ping":
		return r.result("")
	case b.era == modern && r.Method == "server/discover":
		return r.result(kind + `"supportedVersions":["` + string(modern) + `"],` + capabilities +
			`,"_meta":{"io.modelcontextprotocol/serverInfo":` + serverInfo + `}` + hints)
	case b.era == modern && r.Method == "subscriptions/listen":
		granted := ""
		if r.Params.Notifications.Tools {
			granted = `"toolsListChanged":true`
		}
		return answer{open: true, head: `{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{"_meta":` +
			`{"io.modelcontextprotocol/subscriptionId":` + string(r.ID) + `},"notifications":{` + granted + `}}}`}
	}
	return r.refusal(methodNotFound, "no such method")
}

// serveLines answers in order. Like most servers, it writes each reply on its own.
func (b backend) serveLines(in io.Reader, out io.Writer) error {
	lines, w := bufio.NewScanner(in), bufio.NewWriter(out)
	for lines.Scan() {
		var r request
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			r.refusal(parseError, "unreadable request").writeTo(w, "", "\n")
		} else if r.ID != nil {
			b.answer(&r).writeTo(w, "", "\n")
		}
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return lines.Err()
}
