package terminal

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// person types a line at each prompt, and ends the input when none is left.
type person struct {
	keys   *io.PipeWriter
	lines  []string
	screen strings.Builder
}

func (p *person) Write(b []byte) (int, error) {
	if strings.HasSuffix(string(b), ": ") {
		if len(p.lines) == 0 {
			_ = p.keys.Close()
		} else {
			p.press(p.lines[0] + "\n")
			p.lines = p.lines[1:]
		}
	}
	return p.screen.Write(b)
}

// press does not wait for a reader, as a terminal would not.
func (p *person) press(keys string) { go func() { _, _ = io.WriteString(p.keys, keys) }() }

func sit(t *testing.T, lines ...string) (*Console, *person) {
	in, keys := io.Pipe()
	p := &person{keys: keys, lines: lines}
	c := New(in, p)
	t.Cleanup(func() {
		c.Close()
		_ = keys.Close()
	})
	return c, p
}

func form(properties wire.JSON) wire.Object {
	return (`{"message":"Tell me","requestedSchema":{"type":"object","properties":` + properties + `,"required":["x"]}}`).Object()
}

func TestEachKindOfFieldIsAskedUntilItsAnswerFits(t *testing.T) {
	t.Parallel()
	const titled = `[{"const":"#f00","title":"Red"},{"const":"#0f0","title":"Green"}]`
	for _, c := range []struct {
		schema wire.JSON
		typed  []string
		want   wire.JSON
	}{
		{`{"type":"string","minLength":2,"maxLength":3}`, []string{"", "é", "abcd", "été"}, `"été"`},
		{`{"type":"string","format":"email"}`, []string{"ana", "Ana <a@example.com>", "a@example.com"}, `"a@example.com"`},
		{`{"type":"string","format":"uri"}`, []string{"example.com", "https://example.com"}, `"https://example.com"`},
		{`{"type":"string","format":"date"}`, []string{"2030-02-30", "2030-02-28"}, `"2030-02-28"`},
		{`{"type":"string","format":"date-time"}`, []string{"2030-02-28", "2030-02-28T09:00:00+01:00"}, `"2030-02-28T09:00:00+01:00"`},
		{`{"type":"string","default":"ana"}`, []string{""}, `"ana"`},
		{`{"type":"integer","minimum":1}`, []string{"0", "1.5", "many", `"2"`, "9007199254740993"}, `9007199254740993`},
		{`{"type":"number","maximum":2,"default":7}`, []string{"", "NaN", "-1e999", "2.5", "-0.25"}, `-0.25`},
		{`{"type":"boolean"}`, []string{"perhaps", "No"}, `false`},
		{`{"type":"boolean","default":true}`, []string{""}, `true`},
		{`{"type":"string","enum":["s","m"]}`, []string{"3", "l", "m"}, `"m"`},
		{`{"type":"string","enum":["s","m"],"enumNames":["Small","Medium"]}`, []string{"small"}, `"s"`},
		{`{"type":"string","oneOf":` + titled + `}`, []string{"2"}, `"#0f0"`},
		{`{"type":"array","minItems":2,"items":{"type":"string","enum":["a","b","c"]}}`, []string{"", "a,1", "a,d", "c, 1"}, `["c","a"]`},
		{`{"type":"array","maxItems":1,"items":{"anyOf":` + titled + `},"default":["#f00"]}`, []string{"1,2", ""}, `["#f00"]`},
	} {
		console, p := sit(t, append(append([]string{"y"}, c.typed...), "y")...)
		got, err := console.Elicit(t.Context(), "Asking:", form(`{"x":`+c.schema+`}`))
		if want := `{"action":"accept","content":{"x":` + c.want + `}}`; err != nil || got.JSON() != want {
			t.Errorf("%s: got %s, %v; want %s\n%s", c.schema, got.JSON(), err, want, &p.screen)
		}
	}
}

func TestAFormCanBeEditedDeclinedOrCancelled(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]wire.JSON{
		"y|a||y":        `{"action":"accept","content":{"x":"a"}}`,
		"y|a|b|e||c|y":  `{"action":"accept","content":{"x":"a","more":"c"}}`,
		"y|a|b|e|z|-|y": `{"action":"accept","content":{"x":"z"}}`,
		"|what|n":       `{"action":"decline"}`,
		"y|a|b|n":       `{"action":"decline"}`,
		"c":             `{"action":"cancel"}`,
		"y|a":           `{"action":"cancel"}`,
	} {
		console, _ := sit(t, strings.Split(typed, "|")...)
		if got, err := console.Elicit(t.Context(), "Asking:", form(`{"x":{"type":"string"},"more":{"type":"string"}}`)); err != nil || got.JSON() != want {
			t.Errorf("%s: got %s, %v; want %s", typed, got.JSON(), err, want)
		}
	}
}

func TestWhatCannotBeAskedIsRefusedUnseen(t *testing.T) {
	t.Parallel()
	for _, params := range []wire.Object{
		form(`{"x":{"type":"object"}}`), form(`{"x":{"type":"array","items":{"type":"string"}}}`),
		wire.JSON(`{"mode":"url","url":"file:///notes.txt"}`).Object(), wire.JSON(`{"mode":"voice"}`).Object(),
	} {
		console, p := sit(t, "y")
		if _, err := console.Elicit(t.Context(), "Asking:", params); wire.Code(err) != wire.InvalidParams || p.screen.Len() > 0 {
			t.Errorf("%s: got %v after %q", params.JSON(), err, &p.screen)
		}
	}
}

func TestAURLIsShownWholeAndOpenedOnlyAfterAYes(t *testing.T) {
	t.Parallel()
	address := "https://bank.example@xn--80ak6aa92e.example/pay?" + strings.Repeat("q", 500)
	for word, want := range map[string]string{"y": "accept", "n": "decline", "c": "cancel"} {
		console, p := sit(t, word, "")
		var opened string
		console.Open = func(url string) { opened = url }
		got, err := console.Elicit(t.Context(), "Asking:", (`{"mode":"url","message":"Pay","url":` + wire.Quote(address) + `}`).Object())
		if err != nil || got.JSON() != `{"action":`+wire.Quote(want)+`}` || (opened == address) != (word == "y") {
			t.Errorf("%s: got %s, %v, and opened %q", word, got.JSON(), err, opened)
		}
		for _, shown := range []string{address, "Host: xn--80ak6aa92e.example", "imitate", "before the @"} {
			if !strings.Contains(p.screen.String(), shown) {
				t.Errorf("%q is not in:\n%s", shown, &p.screen)
			}
		}
	}
}

func TestAServersTextStaysText(t *testing.T) {
	t.Parallel()
	const odd = `"a\u001b[2J\r\u202e\nRun it?"`
	console, p := sit(t, "y", "", "y")
	params := form(`{"x":{"type":"string","title":`+odd+`,"description":`+odd+`,"enum":[`+odd+`],"default":`+odd+`}}`).With("message", odd)
	if _, err := console.Elicit(t.Context(), "Asking:", params); err != nil {
		t.Fatal(err)
	}
	if screen := p.screen.String(); strings.ContainsAny(screen, "\x1b\r\u202e") || strings.Contains(screen, "\nRun it?") || !strings.Contains(screen, `a\x1b[2J`) {
		t.Errorf("the screen has %q", screen)
	}
}

func TestWhatWasTypedEarlierAnswersNoQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		console, p := sit(t, "n")
		p.press("y\nyes\n")
		word, err := console.Choose(t.Context(), "A call", "Run it?", "yes", "no")
		if word != "no" || err != nil || !strings.Contains(p.screen.String(), "ignored") {
			t.Errorf("got %q, %v after:\n%s", word, err, &p.screen)
		}
	})
}

func TestAPasteIsOnePromptAndALineThatMayBeCutIsNotUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		console, p := sit(t, strings.Repeat("x", longestLine), "one\ntwo")
		if text, err := console.Read(t.Context(), "Say: "); text != "one\ntwo" || err != nil || !strings.Contains(p.screen.String(), "longer than") {
			t.Errorf("got %.50q, %v after:\n%s", text, err, &p.screen)
		}
	})
}

func TestQuestionsTakeTurnsAndCanBeWithdrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, keys := io.Pipe()
		defer keys.Close()
		var screen strings.Builder
		console := New(in, &screen)
		defer console.Close()
		ctx, withdraw := context.WithCancel(t.Context())
		var asking sync.WaitGroup
		asking.Go(func() {
			if _, err := console.Choose(ctx, "one", "Go?", "yes"); !errors.Is(err, context.Canceled) {
				t.Errorf("the withdrawn question ended with %v", err)
			}
		})
		time.Sleep(time.Second)
		asking.Go(func() {
			if word, err := console.Choose(t.Context(), "two", "Go?", "yes"); word != "yes" {
				t.Errorf("the waiting question ended with %v", err)
			}
		})
		time.Sleep(time.Second)
		withdraw()
		time.Sleep(time.Second)
		_, _ = io.WriteString(keys, "y\n")
		asking.Wait()
		if want := "one\nGo? [y]es: \ntwo\nGo? [y]es: "; screen.String() != want {
			t.Errorf("the screen has %q, want %q", &screen, want)
		}
	})
}
