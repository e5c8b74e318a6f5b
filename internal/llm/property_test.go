package llm

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

var propertyNames = []string{"a", "a_b", "a-b", "a.b", "a[b]", "$top", "1", "", "名前", "type", "properties", "$ref", "*", strings.Repeat("long", 20)}

// sampler makes a schema together with a value that fits it.
type sampler struct {
	*rand.Rand
	definitions wire.Object
}

func (s *sampler) value(depth int) (schema, value wire.JSON) {
	leaves := [][2]wire.JSON{
		{`true`, `1`}, {`{"type":["integer","null"],"minimum":1}`, `9007199254740993`}, {`{"const":2.50}`, `2.50`}, {`{"enum":["a",1,null]}`, `null`},
		{`{"type":"array"}`, `[1]`}, {`{"type":"object"}`, `{"a_b":1,"top":2}`}, {`{"type":"string","format":"uri","pattern":"(?<=a)b"}`, `"ab"`},
	}
	if depth == 0 {
		leaf := leaves[s.IntN(len(leaves))]
		return leaf[0], leaf[1]
	}
	schema, value = s.value(depth - 1)
	switch other, _ := s.value(s.IntN(depth)); s.IntN(8) {
	case 0:
		return `{"type":["array","null"],"items":` + schema + `}`, wire.Array(value, value)
	case 1:
		return `{"type":"array","prefixItems":[` + schema + `,` + other + `]}`, wire.Array(value)
	case 2:
		return `{"anyOf":[` + other + `,` + schema + `]}`, value
	case 3:
		name := fmt.Sprint("d", len(s.definitions))
		s.definitions = s.definitions.With(name, schema)
		return object(word("$ref", "#/$defs/"+name), word("description", "D.")), value
	case 4:
		return `{"type":"object","additionalProperties":` + schema + `}`, `{"key":` + value + `}`
	}
	return s.object(depth)
}

func (s *sampler) object(depth int) (schema, value wire.JSON) {
	var parts []wire.JSON
	members := wire.Object{}
	for _, i := range s.Perm(len(propertyNames))[:1+s.IntN(3)] {
		name := propertyNames[i]
		schema, value := s.value(s.IntN(depth))
		members = members.With(name, value)
		parts = append(parts, `{"type":"object","properties":`+object(wire.Field(name, schema))+`,"required":`+wire.Strings([]string{name})+`}`)
	}
	if s.IntN(3) == 0 {
		return `{"anyOf":[{"type":"object","properties":{"other way":{"type":"string"}},"required":["other way"]},{"allOf":` + wire.Array(parts...) + `}]}`, members.JSON()
	}
	return `{"allOf":` + wire.Array(parts...) + `}`, members.JSON()
}

// asShown spells a value as a model would: it learns the aliases from the schema that it was given.
func asShown(value wire.JSON, aliasOf map[string]string) wire.JSON {
	if value.IsArray() {
		return wire.Array(each(value.Elements(), func(e wire.JSON) wire.JSON { return asShown(e, aliasOf) })...)
	}
	members := value.Object()
	for i, member := range members {
		if alias, ok := aliasOf[member.Name]; ok {
			member.Name = alias
		}
		members[i] = wire.Field(member.Name, asShown(member.Value, aliasOf))
	}
	if members == nil {
		return value
	}
	return members.JSON()
}

func learnAliases(schema wire.JSON, aliasOf map[string]string) {
	for _, child := range schema.Elements() {
		learnAliases(child, aliasOf)
	}
	for _, member := range schema.Object() {
		if _, quoted, ok := strings.Cut(member.Value.Get("description").Text(), "Stands for "); ok {
			name, _ := strconv.Unquote(strings.TrimSuffix(quoted, "."))
			aliasOf[name] = member.Name
		}
		learnAliases(member.Value, aliasOf)
	}
}

func fits(schema, value wire.JSON) error {
	document, _ := jsonschema.UnmarshalJSON(strings.NewReader(string(schema)))
	instance, _ := jsonschema.UnmarshalJSON(strings.NewReader(string(value)))
	compiler := jsonschema.NewCompiler()
	_ = compiler.AddResource("tool:///s", document)
	compiled, err := compiler.Compile("tool:///s")
	if err != nil {
		return err
	}
	return compiled.Validate(instance)
}

func TestAdaptedSchemasObeyTheRulesAdmitGoodArgumentsAndMapThemBack(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		s := sampler{rand.New(rand.NewPCG(seed, 8)), wire.Object{}}
		input, value := s.object(4)
		input = input.Object().With("$defs", s.definitions.JSON()).JSON()
		for _, f := range formats[1:] {
			parameters, aliasOf := adapted(t, f, input), map[string]string{}
			learnAliases(parameters, aliasOf)
			written := asShown(value, aliasOf)
			if err := fits(parameters, written); err != nil {
				t.Fatalf("seed %d, %s: %v\n%s\n%s\n%s", seed, f, err, input, parameters, written)
			}
			if got := mappedBack(t, f, f.Adapt(listing(item("t", input))), "t", written).Arguments; got != string(value) {
				t.Fatalf("seed %d, %s: %s\n got %s\nwant %s", seed, f, input, got, value)
			}
		}
	}
}

func FuzzSchema(f *testing.F) {
	for seed := range uint64(8) {
		s := sampler{rand.New(rand.NewPCG(seed, 1)), wire.Object{}}
		input, value := s.object(3)
		f.Add("a.b", string(input.Object().With("$defs", s.definitions.JSON()).JSON()), string(value))
	}
	f.Add("t", `{"$id":"a","properties":{"a b":{"$ref":"#"},"c":{"$ref":"#n"},"d":{"$anchor":"n","oneOf":[{"$ref":"#n"},{"enum":[1,{}]}]}},"then":{"required":["e"]}}`, `{"a_b":{"a_b":[]}}`)
	f.Fuzz(func(t *testing.T, name, text, arguments string) {
		input, err := wire.Check(text, 64)
		if err != nil || !jsontext.Value(input).IsValid() {
			return
		}
		for _, format := range formats[1:] {
			c := format.Adapt(listing(item(name, input)))
			if found := breaches(format, c); found != nil || len(c.Omitted)+len(declarations(format, c)) != 1 {
				t.Fatalf("%s: breaches %q, omitted %v", format, found, c.Omitted)
			}
			if value, err := wire.Check(arguments, 64); err == nil && value.IsObject() {
				if _, err := wire.Check(mappedBack(t, format, c, c.dialect.nameOf(name), value).Arguments, 64); err != nil {
					t.Fatalf("%s: %v", format, err)
				}
			}
		}
	})
}

func FuzzTurn(f *testing.F) {
	for _, c := range turns {
		f.Add(string(c.turn), pictured)
	}
	for result := range results {
		f.Add(string(turns[len(turns)-1].turn), string(result))
	}
	f.Fuzz(func(t *testing.T, turnText, resultText string) {
		turn, _ := wire.Check(turnText, 64)
		result, _ := wire.Check(resultText, 64)
		for _, format := range formats {
			c := format.Adapt(listing())
			calls, _ := c.Calls(turn)
			if reply := c.Reply(calls, each(calls, func(Call) wire.Object { return result.Object() })); !jsontext.Value(reply).IsValid() {
				t.Fatalf("%s: %s", format, reply)
			}
		}
	})
}
