package wire

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// FuzzChecker holds the one pass to jsontext, and what it notes of a bulky member to what is there.
func FuzzChecker(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample)
	}
	for _, sample := range []string{
		`{"\u0075ri":1}`, `[{"uri":1}]`, "[\r]", `"\ud800\u0041\udc00\ud800"`, `"\ud800\u12"`, "{\"\xff\":1,\"\xfe\":2}", "{\"\xc3\xa9\":1,\"\\u00e9\":2}", "[1\x00]",
		`{"a":0,"b":0,"c":0,"d":0,"e":0,"f":0,"g":0,"h":0,"i":0,"j":0,"k":0,"l":0,"m":0,"m":0}`,
		strings.Repeat("[", deepest) + strings.Repeat("]", deepest), strings.Repeat("[", deepest+1) + strings.Repeat("]", deepest+1),
	} {
		f.Add(sample)
	}
	padding := string(Quote(strings.Repeat("a", bulky)))
	f.Fuzz(func(t *testing.T, source string) {
		checked, err := CheckMessage(source, 2*deepest)
		if jsontext.Value(source).IsValid(lenient) != (err == nil) {
			t.Fatalf("%q: %v", source, err)
		} else if err != nil {
			return
		}
		if checked.repeats() == jsontext.Value(source).IsValid(strict) {
			t.Fatalf("%q repeats a member: %t", source, checked.repeats())
		}

		if checked, err = CheckMessage(`{"id":1,"result":{"content":[`+source+`,`+padding+`]}}`, 100); err != nil {
			return // too deep
		}
		m, _ := checked.Parse()
		if line := m.Pieces().Join(); !bytes.Equal(line, m.Encode()) || bytes.ContainsAny(line, "\r\n") {
			t.Fatalf("%q became %.200q", source, line)
		}
		if namesURI(source) && !m.Result.MayLink("content") {
			t.Fatalf("%q has a uri", source)
		}
	})
}

func namesURI(source string) bool {
	for decoder := jsontext.NewDecoder(strings.NewReader(source), lenient); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		if within, read := decoder.StackIndex(decoder.StackDepth()); within == '{' && read%2 == 1 && token.String() == "uri" {
			return true
		}
	}
}
