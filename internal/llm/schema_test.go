package llm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// adapted returns the parameters of a tool that must be offered.
func adapted(t *testing.T, f Format, input wire.JSON) wire.JSON {
	t.Helper()
	c := f.Adapt(listing(item("t", input)))
	if found := breaches(f, c); found != nil || c.Omitted != nil {
		t.Fatalf("%s: %.2000s\nbreaches %q, omitted %v", f, input, found, c.Omitted)
	}
	return declarations(f, c)[0].parameters
}

func TestAPropertyIsSpelledAsItsAPITakesIt(t *testing.T) {
	t.Parallel()
	// An empty narrow is the same as wide.
	for name, c := range map[string]struct{ from, wide, narrow wire.JSON }{
		"an array without items": {`{"type":"array"}`, `{"type":"array","items":{}}`, ""},
		"a boolean schema":       {`true`, `{}`, ""},
		"const":                  {`{"const":"a"}`, `{"type":"string","enum":["a"]}`, ""},
		"numbers in an enum":     {`{"enum":[1,9007199254740993]}`, `{"type":"integer","enum":[1,9007199254740993]}`, `{"type":"integer","description":"One of [1,9007199254740993]."}`},
		"an empty choice":        {`{"enum":["","a"]}`, `{"type":"string","enum":["","a"]}`, `{"type":"string","description":"One of [\"\",\"a\"]."}`},
		"a list of types": {`{"type":["string","null"],"enum":["a",null],"description":"D."}`,
			`{"type":["string","null"],"enum":["a",null],"description":"D."}`, `{"anyOf":[{"type":"string","enum":["a"]},{"type":"null"}],"description":"D."}`},
		"bounds go to their type": {`{"type":["integer","array"],"minimum":1,"minItems":2}`,
			`{"type":["integer","array"],"minimum":1,"minItems":2,"items":{}}`, `{"anyOf":[{"type":"integer","minimum":1},{"type":"array","minItems":2,"items":{}}]}`},
		"a free-form object":  {`{"type":"object"}`, `{"type":"object","properties":{},"additionalProperties":true}`, `{"type":"object","additionalProperties":true}`},
		"a format":            {`{"type":"string","format":"uri","default":"x"}`, `{"type":"string","default":"x","format":"uri"}`, `{"type":"string","description":"(default: x) (format: uri)"}`},
		"a portable pattern":  {`{"type":"string","pattern":"^a+$"}`, `{"type":"string","pattern":"^a+$"}`, `{"type":"string","description":"(pattern: ^a+$)"}`},
		"a disputed pattern":  {`{"type":"string","pattern":"^\\p{L}$"}`, `{"type":"string","description":"(pattern: ^\\p{L}$)"}`, ""},
		"a lookahead":         {`{"type":"string","pattern":"^(?!a).$"}`, `{"type":"string","description":"(pattern: ^(?!a).$)"}`, ""},
		"a lone surrogate":    {`{"enum":["\ud83d"]}`, `{"type":"string","enum":["�"]}`, ""},
		"vendors' keywords":   {`{"type":"string","x-mcp-header":"A","nullable":true,"$comment":"c"}`, `{"type":"string"}`, ""},
		"oneOf of constants":  {`{"type":"string","oneOf":[{"const":"a"},{"const":"b"}]}`, `{"type":"string","enum":["a","b"]}`, ""},
		"zod's optional":      {`{"anyOf":[{"not":{}},{"type":"string"}],"description":"D."}`, `{"type":"string","description":"D."}`, ""},
		"allOf":               {`{"allOf":[{"type":"number","minimum":0},{"type":"integer"}]}`, `{"type":"integer","minimum":0}`, ""},
		"a required stranger": {`{"required":["a","a2"],"properties":{"a2":{},"b":false}}`, `{"type":"object","properties":{"a2":{},"a":{}},"required":["a","a2"]}`, ""},
		"a tuple": {`{"type":"array","prefixItems":[{"type":"string"},{"type":"number"}],"items":false}`,
			`{"type":"array","maxItems":2,"items":{"anyOf":[{"type":"string"},{"type":"number"}]},"description":"In order: string; number."}`, ""},
		"patternProperties": {`{"type":"object","patternProperties":{"^x":{"type":"string"}},"additionalProperties":false}`,
			`{"type":"object","properties":{},"additionalProperties":{"type":"string"},"description":"Keys may match ^x."}`,
			`{"type":"object","additionalProperties":{"type":"string"},"description":"Keys may match ^x."}`},
		"properties named like keywords": {`{"properties":{"type":{"type":"string"},"const":{"type":"string"}}}`,
			`{"type":"object","properties":{"type":{"type":"string"},"const":{"type":"string"}}}`, ""},
	} {
		for _, f := range formats {
			want := c.wide
			if f == Gemini && c.narrow != "" {
				want = c.narrow
			}
			expect.Equal(t, name+", "+string(f), adapted(t, f, `{"type":"object","properties":{"p":`+c.from+`}}`).Get("properties", "p"), want)
		}
	}
}

func TestAWholeSchemaBecomesOneSelfContainedObject(t *testing.T) {
	t.Parallel()
	const text = `{"type":"object","properties":{"a":{"type":"string"}}}`
	for name, c := range map[string]struct{ from, want wire.JSON }{
		"a union at the root": {
			`{"oneOf":[{"properties":{"op":{"const":"get"},"id":{"type":"integer"}},"required":["op","id"]},{"properties":{"op":{"const":"list"}},"required":["op"]}]}`,
			`{"type":"object","properties":{"op":{"type":"string","enum":["get","list"]},"id":{"type":"integer"}},"required":["op"],"description":"Give (op=\"get\", id) or (op=\"list\")."}`},
		"at least one of": {`{"type":"object","properties":{"a":{},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
			`{"type":"object","properties":{"a":{},"b":{}},"description":"Give (a) or (b)."}`},
		"a condition":         {`{"if":{"required":["x"]},"then":{"properties":{"a":{"type":"string"}},"required":["a"]}}`, text},
		"a $ref at the root":  {`{"$ref":"#/$defs/A","$defs":{"A":` + text + `}}`, text},
		"an escaped pointer":  {`{"properties":{"a":{"$ref":"#/definitions/x~1y%20z/anyOf/0"}},"definitions":{"x/y z":{"anyOf":[{"type":"string"}]}}}`, text},
		"an anchor":           {`{"properties":{"a":{"$ref":"#s"}},"$defs":{"S":{"$anchor":"s","type":"string"}}}`, text},
		"an $id within":       {`{"$id":"https://example.com/r","properties":{"a":{"$ref":"s"}},"$defs":{"T":{},"S":{"$id":"s","$ref":"#/$defs/T","$defs":{"T":{"type":"string"}}}}}`, text},
		"words beside a $ref": {`{"properties":{"a":{"$ref":"#/$defs/S","description":"Mine."}},"$defs":{"S":{"type":"string","description":"Its."}}}`, `{"type":"object","properties":{"a":{"type":"string","description":"Mine."}}}`},
	} {
		for _, f := range formats {
			expect.Equal(t, name+", "+string(f), adapted(t, f, c.from), c.want)
		}
	}
	draft4 := adapted(t, Anthropic, `{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"n":{"minimum":1,"exclusiveMinimum":true},"t":{"items":[{"type":"string"}]}}}`)
	expect.Equal(t, "draft 4", draft4.Get("properties"), `{"n":{"exclusiveMinimum":1},"t":{"type":"array","items":{"type":"string"},"description":"In order: string."}}`)
	expect.Equal(t, "no arguments, OpenAI", adapted(t, OpenAIChat, `{"type":"object"}`), `{"type":"object","properties":{}}`)
	expect.Equal(t, "no arguments, Gemini", adapted(t, Gemini, `{"type":"object","properties":{},"additionalProperties":false}`), "")
	expect.Equal(t, "any arguments, Gemini", adapted(t, Gemini, `{"type":"object","additionalProperties":true}`), `{"type":"object","additionalProperties":true}`)
}

func TestRecursionIsCutAndAliasesHoldBelowTheCut(t *testing.T) {
	t.Parallel()
	const tree = `{"type":"object","properties":{"a[b]":{"type":"integer"},"kids":{"type":"array","items":{"$ref":"#"}},"free":{"type":"object"}}}`
	for _, f := range []Format{Anthropic, Gemini} {
		kid := adapted(t, f, tree).Get("properties", "kids", "items")
		if kid.Get("additionalProperties") != wire.True || !strings.Contains(kid.Get("description").Text(), "Recursive") {
			t.Errorf("%s: the cut is %s", f, kid)
		}
		call := mappedBack(t, f, f.Adapt(listing(item("t", tree))), "t", `{"kids":[{"kids":[{"a_b":9007199254740993}],"a[b]":2}],"free":{"a_b":1.10},"a_b":1}`)
		expect.Equal(t, string(f), call.Arguments, `{"kids":[{"kids":[{"a[b]":9007199254740993}],"a[b]":2}],"free":{"a_b":1.10},"a[b]":1}`)
	}
}

// web has definitions whose properties refer to those that next gives.
func web(size, width int, next func(from, property int) int) wire.JSON {
	definitions := wire.Fields(wire.Field(fmt.Sprint(size), `{"type":"string"}`))
	for i := range size {
		properties := wire.Object{}
		for p := range width {
			properties = properties.With(fmt.Sprint("p", p), object(word("$ref", fmt.Sprint("#/$defs/", next(i, p)))))
		}
		definitions = definitions.With(fmt.Sprint(i), object(word("title", fmt.Sprint(i)), wire.Field("properties", properties.JSON())))
	}
	return `{"$ref":"#/$defs/0","$defs":` + definitions.JSON() + `}`
}

func TestDefinitionsThatAllReferToEachOtherAreOfferedToASmallerDepth(t *testing.T) {
	t.Parallel()
	s := adapted(t, Anthropic, web(10, 10, func(_, p int) int { return p }))
	if s.Get("properties", "p1", "properties", "p2", "properties", "p3") == "" {
		t.Errorf("too little is left: %.500s", s)
	}
}

func TestAToolThatCannotBeExpressedIsLeftOutAlone(t *testing.T) {
	t.Parallel()
	for why, input := range map[string]wire.JSON{
		"too large":             web(25, 10, func(from, _ int) int { return from + 1 }),
		"levels deep":           web(100, 1, func(from, _ int) int { return from + 1 }),
		"KiB":                   `{"properties":{"a":{"description":` + wire.Quote(strings.Repeat("x", 300<<10)) + `}}}`,
		"ever fetched":          `{"properties":{"a":{"$ref":"https://example.invalid/a.json"}}}`,
		"check arguments":       `{"properties":{"a":{"type":"text"}}}`,
		"cannot be used":        `{"properties":{"a":{"$ref":"#/$defs/lost"}}}`,
		"admits no object":      `{"type":"string"}`,
		"no object as argument": `{"properties":{"a":false},"required":["a"]}`,
		"is not an object":      ``,
	} {
		for _, f := range formats {
			c := f.Adapt(listing(item("before", wire.Empty), item("odd", input), item("after", wire.Empty)))
			if len(c.Omitted) != 1 || c.Omitted[0].Tool != "odd" || !strings.Contains(c.Omitted[0].Reason, why) || len(declarations(f, c)) != 2 {
				t.Errorf("%s, %s: omitted %v from %.300s", f, why, c.Omitted, c.Tools)
			}
		}
	}
}
