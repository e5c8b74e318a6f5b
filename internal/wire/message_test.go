package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestCheckRefusesWhatIsNotOneValue(t *testing.T) {
	for _, source := range []string{"", " ", "{", `{"a":1,}`, "{}{}", "{} x", "[NaN]", "01", `"` + "\n" + `"`, "{'a':1}", "\v{}"} {
		if _, err := Check(source, 10); Code(err) != ParseError {
			t.Errorf("Check(%q): %v", source, err)
		}
	}
}

func TestCheckNamesTheDepthLimit(t *testing.T) {
	if _, err := Check(`[{"a":["[[[[{{{{"]},[[]]]`, 3); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	for _, source := range []string{`[{"a":[[]]}]`, strings.Repeat("[", 1<<20)} {
		if _, err := Check(source, 3); Code(err) != InvalidRequest || !strings.Contains(err.Error(), "limits.depth (3)") {
			t.Errorf("past the limit: %v", err)
		}
	}
}

func TestMessagesPassThroughUnchanged(t *testing.T) {
	for _, source := range []string{
		`{"jsonrpc":"2.0","id":18446744073709551617,"method":"m","params":{"z":1.10,"\u0061":"\ud800<"}}`,
		`{"jsonrpc":"2.0","id":"","method":"m","params":{}}`,
		`{"jsonrpc":"2.0","method":"m"}`,
		`{"jsonrpc":"2.0","id":"\u0031","result":{"a":1,"a":[ 2 ]}}`,
		`{"jsonrpc":"2.0","id":null,"error":{"future":1,"message":"\u00e9","code":-5,"data":null}}`,
	} {
		for _, parse := range []func(JSON) (Message, error){Parse, ParseStrict} {
			m, err := parse(checked(t, source))
			if got := string(m.Encode()); err != nil || got != source {
				t.Errorf("%s became %s, %v", source, got, err)
			}
		}
	}
}

func TestSloppyMessagesAreTidied(t *testing.T) {
	for source, want := range map[string]string{
		`{"id":1,"result":null}`:                               `{"jsonrpc":"2.0","id":1,"result":{}}`,
		`{"id":1,"method":null,"result":{},"error":null}`:      `{"jsonrpc":"2.0","id":1,"result":{}}`,
		`{"id":1,"result":null,"error":"boom"}`:                `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"malformed error","data":"boom"}}`,
		`{"id":null,"method":"m","params":null}`:               `{"jsonrpc":"2.0","method":"m"}`,
		" {\"id\":1,\n\"result\":{\"a\":[\r\n\"\\n\"\n]}}\r\n": `{"jsonrpc":"2.0","id":1,"result":{"a":["\n"]}}`,
	} {
		m, err := Parse(checked(t, source))
		if got := string(m.Encode()); err != nil || got != want {
			t.Errorf("%s became %s, %v", source, got, err)
		}
	}
}

func TestBadEnvelopesAreRefusedWithTheirID(t *testing.T) {
	for _, c := range []struct {
		source     string
		code       int
		id         JSON
		strictOnly bool
	}{
		{`[]`, InvalidRequest, "", false},
		{`{"id":1}`, InvalidRequest, "1", false},
		{`{"id":true,"method":"m"}`, InvalidRequest, "", false},
		{`{"id":1,"method":7}`, InvalidRequest, "1", false},
		{`{"id":1,"method":""}`, InvalidRequest, "1", false},
		{`{"id":1,"method":"m","params":[]}`, InvalidParams, "1", false},
		{`{"id":1,"result":[]}`, InvalidRequest, "1", false},
		{`{"id":1,"method":"m"}`, InvalidRequest, "1", true},
		{`{"jsonrpc":2.0,"id":1,"method":"m"}`, InvalidRequest, "1", true},
		{`{"jsonrpc":"2.0","id":null,"method":"m"}`, InvalidRequest, "", true},
		{`{"jsonrpc":"2.0","id":1,"method":"m","Method":"n"}`, InvalidRequest, "1", true},
		{`{"jsonrpc":"2.0","id":1,"method":"m","paramſ":{}}`, InvalidRequest, "1", true},
		{`{"jsonrpc":"2.0","id":1,"method":"m","method":"n"}`, InvalidRequest, "1", true},
		{`{"jsonrpc":"2.0","id":1,"method":"m","params":{"a":[{"b":1,"\u0062":2}]}}`, InvalidRequest, "1", true},
	} {
		value := checked(t, c.source)
		if m, err := ParseStrict(value); Code(err) != c.code || !reflect.DeepEqual(m, Message{ID: c.id}) {
			t.Errorf("ParseStrict(%s) = %+v, %v", value, m, err)
		}
		if _, err := Parse(value); (err == nil) != c.strictOnly {
			t.Errorf("Parse(%s): %v", value, err)
		}
	}
}

func TestReplyCarriesAResultOrAnError(t *testing.T) {
	for want, reply := range map[string]Message{
		`"result":{}`: Reply("1", nil, nil),
		`"error":{"code":-32603,"message":"a\nb"}`: Reply("1", Object{}, errors.New("a\nb")),
		`"error":{"code":-32601,"message":"no"}`:   Reply("1", nil, fmt.Errorf("wrapped: %w", Errorf(MethodNotFound, "no"))),
	} {
		if got := string(reply.Encode()); got != `{"jsonrpc":"2.0","id":1,`+want+"}" {
			t.Errorf("got %s, want %s", got, want)
		}
		if _, err := reply.Outcome(); (err != nil) != strings.HasPrefix(want, `"error"`) {
			t.Errorf("the outcome of %s is %v", want, err)
		}
	}
}

func TestPiecesAreTheLineWithoutACopyOfItsBulk(t *testing.T) {
	long := Quote(strings.Repeat("a", bulky))
	for value, kept := range map[JSON]bool{`"a"`: false, long: true, "[\n" + long + "]": false} {
		m := Message{ID: "1", Result: Fields(Field("a", "[\n1]"), Field("b", value), Field("c", value))}
		pieces, line := m.Pieces(), m.Encode()
		if string(pieces.Join()) != string(line) || pieces.Size() != len(line) {
			t.Errorf("%.40q became %.80q", value, pieces.Join())
		}
		if (pieces[1] != nil && &pieces[1][0] == &view(string(value))[0]) != kept {
			t.Errorf("%.40q is left in place: %t", value, !kept)
		}
	}
}

func TestALinkIsFoundInABulkyResult(t *testing.T) {
	text := `{"text":` + Quote(strings.Repeat(`"uri" `, bulky)) + `}`
	for block, links := range map[JSON]bool{`{}`: false, `{"uri":"a"}`: true, `{"resource":{"uri":"a"}}`: true} {
		checked, _ := CheckMessage(string(`{"id":1,"result":{"uri":"b","content":[`+text+`,`+block+`]}}`), 9)
		m, _ := checked.Parse()
		if m.Result.MayLink("content") != links || !m.Result.With("content", `[{"uri":"a"}]`).MayLink("content") {
			t.Errorf("%s is taken for a link: %t", block, !links)
		}
	}
}

func TestALinkIsFoundHoweverItsNameIsSpelled(t *testing.T) {
	for name, links := range map[string]bool{`\u0075ri`: true, `u\u0072i`: true, `ur\u0069`: true, `caf\u00e9`: false} {
		for _, size := range []int{0, bulky} {
			checked, _ := CheckMessage(`{"id":1,"result":{"content":[{"`+name+`":"`+strings.Repeat("a", size)+`"}]}}`, 9)
			if m, _ := checked.Parse(); m.Result.MayLink("content") != links {
				t.Errorf("%s with %d bytes is taken for a link: %t", name, size, !links)
			}
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample, uint8(2))
		f.Add(" "+sample+"\r\n", uint8(9))
	}
	f.Fuzz(func(t *testing.T, source string, limit uint8) {
		value, err := Check(source, int(limit))
		var want json.RawMessage
		if json.Unmarshal([]byte(source), &want) != nil {
			if err == nil {
				t.Fatalf("accepted %q", source)
			}
			return
		}
		if depth, _ := shape(JSON(want)); depth > int(limit) {
			if Code(err) != InvalidRequest {
				t.Fatalf("%q nests %d deep, past %d: %v", source, depth, limit, err)
			}
		} else if err != nil || value != JSON(want) {
			t.Fatalf("Check(%q) = %q, %v", source, value, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, source string) {
		value, err := Check(source, 50)
		if err != nil {
			return
		}
		m, err := Parse(value)
		if err != nil {
			if !reflect.DeepEqual(m, Message{ID: m.ID}) {
				t.Fatalf("%q gave %+v beside an error", value, m)
			}
			return
		}
		line := string(m.Encode())
		if strings.ContainsAny(line, "\r\n") {
			t.Fatalf("%q is not one line", line)
		}
		before, after := rawMembers(value), rawMembers(JSON(line))
		kept := []string{"id", "method", "params"}
		if m.Method == "" {
			kept = []string{"id", "result"}
		}
		for _, name := range kept {
			if before[name].Given() && (name != "result" || !before["error"].Given()) {
				means(t, after[name], decode(t, before[name]))
			}
		}
		if (m.Error != nil) != (before["error"].Given() && !before["method"].Given()) {
			t.Fatalf("%q gave the error %v", value, m.Error)
		}
		if again, err := Parse(checked(t, line)); err != nil || string(again.Encode()) != line {
			t.Fatalf("%q became %q, %v", line, again.Encode(), err)
		}
	})
}

// FuzzParseStrict holds that a server written with encoding/json reads an
// accepted request as we do, and that no plain request is refused.
func FuzzParseStrict(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, source string) {
		checked, _ := CheckMessage(source, 50)
		value := checked.JSON
		loose, looseErr := Parse(value)
		m, err := checked.ParseStrict()
		if apart, trouble := ParseStrict(value); len(value) >= bulky {
			return // only the one pass marks its members
		} else if !reflect.DeepEqual(m, apart) || Code(err) != Code(trouble) {
			t.Fatalf("%q: in one pass %+v, %v; apart %+v, %v", value, m, err, apart, trouble)
		}
		if looseErr != nil || loose.Method == "" {
			if !reflect.DeepEqual(m, loose) || Code(err) != Code(looseErr) {
				t.Fatalf("%q: strictly %+v, %v; loosely %+v, %v", value, m, err, loose, looseErr)
			}
			return
		}
		members := rawMembers(value)
		_, ambiguous := shape(value)
		for name := range members {
			// encoding/json itself says whether it takes this name for one of the four.
			var taken struct{ JSONRPC, ID, Method, Params bool }
			probe, _ := json.Marshal(map[string]bool{name: true})
			_ = json.Unmarshal(probe, &taken)
			ambiguous = ambiguous || taken.JSONRPC && name != "jsonrpc" || taken.ID && name != "id" ||
				taken.Method && name != "method" || taken.Params && name != "params"
		}
		plain := !ambiguous && members["id"] != Null && members["jsonrpc"] != "" && decode(t, members["jsonrpc"]) == "2.0"
		if plain != (err == nil) || plain && !reflect.DeepEqual(m, loose) {
			t.Fatalf("%q is plain: %t; got %+v, %v", value, plain, m, err)
		}
	})
}
