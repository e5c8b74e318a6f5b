package wire

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"
)

// samples seed every fuzz target that reads JSON.
var samples = []string{
	`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"n":12345678901234567890}}}`,
	`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
	`{"result":{"content":[{"type":"text","text":"\"id\":7, } ]\\"}],"id":8},"jsonrpc":"2.0","id":"a\"b"}`,
	`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no","data":[1],"more":true}}`,
	"{\r\n \"jsonrpc\" : \"2.0\" ,\n\t\"id\" : -1.5e+3 ,\n \"result\" : { \"a\" : [ 1 ,\n null ] }\n}",
	`{"jsonrpc":"2.0","id":1,"method":"a","Method":"b","params":{"a":1,"\u0061":2}}`,
	`{"jsonrpc":"2.0","\u0069d":1,"method":null,"result":null}`,
	`{"id":1,"id":null,"error":"text"}`,
	"{\"a\xff\":\"\\ud800\",\"a\":{\"a\":[[],{}]},\"\":0}",
	`[{"a":1},{"a":"x"},[true,false],"]",0]`,
	`{"params":{"a":1},"result":{"b":2},"params":{"c":{"d":0,"d":1}},"method":"m","jsonrpc":"2.0"}`,
	`["12345678\u00e9\/ 12345678 !#[]\t", 0.5E-1, 1e9, -10]`, `"1234567\u12g4 12345678"`, "\"1234567\x1f12345678\"", `1.`, `-`, `1e+`, `[1,]`, `tru`,
	`"\\"`, `-0`, `null`, `{}`, `[]`, ``, `{"a":`, `{"a":1}}`, `{"a" 1,}`, `["\`,
}

// decode reads valid JSON with encoding/json, keeping the digits of numbers.
func decode(t *testing.T, value JSON) any {
	t.Helper()
	if !json.Valid([]byte(value)) {
		t.Fatalf("not valid JSON: %q", value)
	}
	decoder := json.NewDecoder(strings.NewReader(string(value)))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		t.Fatalf("decoding %q: %v", value, err)
	}
	return decoded
}

// means fails unless encoding/json reads value as want.
func means(t *testing.T, value JSON, want any) {
	t.Helper()
	if got := decode(t, value); !reflect.DeepEqual(got, want) {
		t.Fatalf("%q reads as %#v, want %#v", value, got, want)
	}
}

// rawMembers splits an object with encoding/json. It is empty for any other value.
func rawMembers(value JSON) map[string]JSON {
	var raw map[string]json.RawMessage
	members := map[string]JSON{}
	if json.Unmarshal([]byte(value), &raw) == nil {
		for name, member := range raw {
			members[name] = JSON(member)
		}
	}
	return members
}

// shape walks valid JSON by encoding/json's tokens.
func shape(value JSON) (depth int, repeats bool) {
	decoder := json.NewDecoder(strings.NewReader(string(value)))
	decoder.UseNumber()
	var walk func(level int)
	walk = func(level int) {
		token, _ := decoder.Token()
		opening, nested := token.(json.Delim)
		if !nested {
			return
		}
		depth = max(depth, level)
		for seen := map[json.Token]bool{}; decoder.More(); walk(level + 1) {
			if opening == '{' {
				name, _ := decoder.Token()
				repeats, seen[name] = repeats || seen[name], true
			}
		}
		_, _ = decoder.Token()
	}
	walk(1)
	return depth, repeats
}

// mended replaces each invalid byte as encoding/json does.
func mended(s string) string { return string([]rune(s)) }

func checked(t *testing.T, source string) JSON {
	t.Helper()
	value, err := Check(source, 100)
	if err != nil {
		t.Fatalf("Check(%q): %v", source, err)
	}
	return value
}

// pieces delivers text in reads whose sizes, less one, cycle through sizes.
type pieces struct {
	text  string
	sizes []byte
	reads int
}

func (p *pieces) Read(b []byte) (int, error) {
	if p.text == "" {
		return 0, io.EOF
	}
	if len(p.sizes) > 0 {
		b = b[:min(len(b), 1+int(p.sizes[p.reads%len(p.sizes)]))]
	}
	n := copy(b, p.text)
	p.text, p.reads = p.text[n:], p.reads+1
	return n, nil
}
