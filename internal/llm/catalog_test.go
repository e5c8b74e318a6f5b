package llm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func TestEachFormatHasItsOwnEnvelope(t *testing.T) {
	t.Parallel()
	const s = `{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"integer","maximum":18446744073709551615}}}`
	for f, want := range map[Format]wire.JSON{
		OpenAIChat:      `[{"type":"function","function":{"name":"t","description":"Title","parameters":` + s + `}}]`,
		OpenAIResponses: `[{"type":"function","name":"t","description":"Title","parameters":` + s + `,"strict":false}]`,
		Anthropic:       `[{"name":"t","description":"Title","input_schema":` + s + `}]`,
		Gemini:          `[{"functionDeclarations":[{"name":"t","description":"Title","parametersJsonSchema":` + s + `}]}]`,
	} {
		expect.Equal(t, string(f), f.Adapt(listing(item("t", s, word("title", "Title")))).Tools, want)
		expect.Equal(t, "no tools", f.Adapt(listing()).Tools, "[]")
	}
}

func TestAToolsAliasDependsOnItsNameAlone(t *testing.T) {
	t.Parallel()
	names := []string{"a.b", "a b", "a/b", "a_b", "1st", "-", "検索", strings.Repeat("x", 65), strings.Repeat("x", 66), "line\n"}
	for _, f := range formats {
		all := f.Adapt(listing(each(names, func(name string) wire.Item { return item(name, wire.Empty) })...))
		if found := breaches(f, all); found != nil || all.Omitted != nil {
			t.Fatalf("%s: breaches %q, omitted %v", f, found, all.Omitted)
		}
		for i, d := range declarations(f, all) {
			alone := f.Adapt(listing(item(names[i], wire.Empty)))
			expect.Equal(t, d.name, mappedBack(t, f, alone, d.name, wire.Empty).Tool, names[i])
		}
	}
	// Conversations are stored with these names in them.
	expect.Equal(t, "the form", gemini.nameOf("a.b"), "a_b_2e7336dc")
}

func TestOfTwoToolsWithOneAliasTheEarlierKeepsIt(t *testing.T) {
	t.Parallel()
	c := Anthropic.Adapt(listing(item("a.b", wire.Empty), item("a_b_2e7336dc", wire.Empty)))
	if len(c.Omitted) != 1 || c.Omitted[0].Tool != "a_b_2e7336dc" {
		t.Errorf("omitted %v", c.Omitted)
	}
	expect.Equal(t, "the tool", mappedBack(t, Anthropic, c, "a_b_2e7336dc", wire.Empty).Tool, "a.b")
}

func TestToolsPastAnAPIsLimitAreReportedAndStillMapBack(t *testing.T) {
	t.Parallel()
	var items []wire.Item
	for i := range 520 {
		items = append(items, item(fmt.Sprint("t.", i), `{"properties":{"a b":{}}}`))
	}
	for f, most := range map[Format]int{OpenAIChat: 128, OpenAIResponses: 520, Anthropic: 520, Gemini: 512} {
		c := f.Adapt(listing(items...))
		expect.Equal(t, string(f), [2]int{len(declarations(f, c)), len(c.Omitted)}, [2]int{most, 520 - most})
	}
	call := mappedBack(t, Gemini, Gemini.Adapt(listing(items...)), gemini.nameOf("t.519"), `{"a_b":1}`)
	expect.Equal(t, "the call", call.Tool+call.Arguments, `t.519{"a b":1}`)
}

func TestALongDescriptionGoesOnInTheParameters(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("héllo wörld ", 200) + "end"
	c := OpenAIChat.Adapt(listing(item("t", wire.Empty, word("description", text))))
	d := declarations(OpenAIChat, c)[0]
	expect.Equal(t, "breaches", len(breaches(OpenAIChat, c)), 0)
	expect.Equal(t, "the whole", strings.Replace(d.description+d.parameters.Get("description").Text(), "……", "", 1), text)
}

func TestPropertiesThatCleanToOneNameStayApart(t *testing.T) {
	t.Parallel()
	const input = `{"properties":{"a-b":{},"a_b":{},"a.b":{},"":{}},"required":["x y"]}`
	arguments := wire.Object{}
	for i, property := range adapted(t, Gemini, input).Get("properties").Object() {
		arguments = arguments.With(property.Name, wire.Int(int64(i)))
	}
	call := mappedBack(t, Gemini, Gemini.Adapt(listing(item("t", input))), "t", arguments.JSON())
	expect.Equal(t, "the arguments", call.Arguments, `{"a-b":0,"a_b":1,"a.b":2,"":3,"x y":4}`)
}
