package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

var compiledSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:config", document); err != nil {
		return nil, err
	}
	return compiler.Compile("urn:config")
})

func schema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	compiled, err := compiledSchema()
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

var bareRevision = regexp.MustCompile(`(protocol: )(\d{4}-\d\d-\d\d)`)

func validate(t *testing.T, text string) error {
	t.Helper()
	// Editors read YAML 1.2, in which a date is text. This decoder would make a time of it.
	var value any
	if err := yaml.Unmarshal([]byte(bareRevision.ReplaceAllString(text, `$1"$2"`)), &value); err != nil {
		t.Fatal(err)
	}
	return schema(t).Validate(value)
}

// A place is a path into a config, with these steps for a list's item and for a name of the user's choice.
const anItem, aName = "0", "x"

// nest returns a file that has value at the place, and nothing else.
func nest(place, value string) string {
	for _, step := range slices.Backward(strings.Fields(place)) {
		if step == anItem {
			value = "[" + value + "]"
		} else {
			value = fmt.Sprintf("{%q: %s}", step, value)
		}
	}
	return value
}

// schemaPlaces returns what the schema says of every place.
func schemaPlaces(t *testing.T) map[string]*jsonschema.Schema {
	places := map[string]*jsonschema.Schema{}
	var walk func(string, *jsonschema.Schema)
	walk = func(place string, s *jsonschema.Schema) {
		places[place] = s
		if len(s.AllOf) == 1 {
			s = s.AllOf[0].Ref
		}
		for key, property := range s.Properties {
			walk(place+" "+key, property)
		}
		if items, ok := s.Items.(*jsonschema.Schema); ok && items.Ref == nil {
			walk(place+" "+anItem, items)
		}
		if named, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && named.Ref == nil {
			walk(place+" "+aName, named)
		}
	}
	walk("", schema(t))
	return places
}

// loaderKeys asks the loader what it takes in a mapping at the place, and then at every place below.
func loaderKeys(t *testing.T, place string, found map[string]bool) {
	r, err := newReader(Options{NoFile: true})
	if err != nil {
		t.Fatal(err)
	}
	r.root, _ = parseYAML([]byte(nest(place, "{}")))
	target := r.root
	for len(target.children) > 0 {
		target = target.children[0]
	}
	var keys []string
	r.strict, r.visit = true, func(n *node, fields []field) {
		if n == target {
			keys = append(keys, fieldNames(fields)...)
		}
	}
	_, _ = r.load() // the file lacks most of what it needs
	for _, key := range keys {
		found[place+" "+key] = true
		for _, step := range []string{"", " " + anItem, " " + aName} {
			loaderKeys(t, place+" "+key+step, found)
		}
	}
}

func TestTheSchemaHasTheLoadersKeysAndNoOthers(t *testing.T) {
	isolate(t)
	keys := map[string]bool{" $schema": true}
	loaderKeys(t, "", keys)
	for _, name := range serverMapNames {
		// YAML knows these two only to say where they belong.
		delete(keys, " "+name+" x auth")
		delete(keys, " "+name+" x scopes")
	}
	places := schemaPlaces(t)
	for key := range keys {
		if places[key] == nil {
			t.Errorf("schema.json lacks%s", key)
		} else if places[key].Description == "" {
			t.Errorf("schema.json does not describe%s", key)
		}
	}
	for place, s := range places {
		if step := place[strings.LastIndexByte(place, ' ')+1:]; place != "" && step != anItem && step != aName && !keys[place] {
			t.Errorf("the loader does not take%s", place)
		}
		if s.Properties != nil && s.AdditionalProperties != false {
			t.Errorf("schema.json takes unknown keys in%s", place)
		}
	}
}

func TestTheSchemaHasTheLoadersChoicesAndTakesVariables(t *testing.T) {
	isolate(t)
	choices, enums := regexp.MustCompile(`unknown value; use one of ([^(\n]+)`), 0
	for place, s := range schemaPlaces(t) {
		if place == "" {
			continue
		}
		text := strings.Replace(nest(place, `"${NOT_SET_ANYWHERE}"`), `"base_url"`, "openapi: a.json, base_url", 1)
		_, err := Load(Options{File: write(t, "a.yaml", text)})
		fillsIn := err != nil && strings.Contains(err.Error(), "variable NOT_SET_ANYWHERE is not set")
		if takes := s.Validate("${NAME}") == nil; takes != fillsIn && place != " $schema" {
			t.Errorf("a variable in%s: the schema takes it: %t; the loader fills it in: %t", place, takes, fillsIn)
		}
		_, err = Load(Options{File: write(t, "a.yaml", nest(place, "nonsense"))})
		if told := choices.FindStringSubmatch(fmt.Sprint(err)); told != nil {
			if enums++; len(s.AnyOf) == 0 || s.AnyOf[0].Enum == nil {
				t.Errorf("schema.json has no choices for%s", place)
				continue
			}
			expect.Alike(t, "the choices of"+place, fmt.Sprint(s.AnyOf[0].Enum.Values), fmt.Sprint(strings.Split(told[1], ", ")))
		}
	}
	if enums < 10 {
		t.Errorf("found only %d keys with choices", enums)
	}
}

func TestTheSchemasDefaultsAreTheRealOnes(t *testing.T) {
	isolate(t)
	const server = "servers: {x: {command: a}}\n"
	want := load(t, write(t, "a.yaml", server))
	for place, s := range schemaPlaces(t) {
		steps := strings.Fields(place)
		if s.Default == nil || len(steps) > 2 && (steps[0] != "servers" || len(steps) > 3) {
			continue
		}
		value := fmt.Sprintf("%q", fmt.Sprint(*s.Default))
		text := server + steps[0] + ": " + nest(strings.Join(steps[1:], " "), value)
		if steps[0] == "servers" {
			text = fmt.Sprintf("servers: {x: {command: a, %s: %s}}", steps[2], value)
		}
		expect.Alike(t, text, load(t, write(t, "a.yaml", text)), want)
	}
}

func TestMistakesFailInTheSchemaAndTheLoader(t *testing.T) {
	isolate(t)
	for _, text := range []string{
		"server: {}", "servers: [a]", "servers: {a: npx}", "servers: {a: {}}", "servers: {a: {comand: npx}}",
		"servers: {a: {command: [npx, -y]}}", "servers: {a: {command: npx, args: -y}}", "servers: {a: {command: npx, env: [A=1]}}",
		"servers: {a: {url: example.com}}", "servers: {a: {url: 'http://a', type: htp}}", "servers: {a: {command: a, timeout: soon}}",
		"servers: {a: {command: a, required: maybe}}", "servers: {a: {command: a, roots: /srv}}", "servers: {a: {command: a, tools: {alow: []}}}",
		"listen: 7373", "pinning: strict", "names: {max_length: 10}", "limits: {depth: 0}", "limits: {message_size: big}", "limits.depth: 3",
		"auth: {keys: [{key: abcdefghijklmnopq}]}", "auth: {keys: [{user: ana}]}", "auth: {oidc: {audience: a}}", "audit: {sinks: [syslog]}",
		"policy: {rules: [{name: a, when: 'true'}]}", "policy: {rules: [{name: a, when: 'true', limit: 60}]}", "profiles: {'a b': {}}",
		"plugins: [{name: a}]", "store: {url: 'mysql://a'}", "approvals: {webhook: {url: 'https://a'}}",
	} {
		if _, err := Load(Options{File: write(t, "a.yaml", text)}); err == nil {
			t.Errorf("the loader takes %s", text)
		}
		if validate(t, text) == nil {
			t.Errorf("the schema takes %s", text)
		}
	}
}

func TestAFileMayNameItsSchema(t *testing.T) {
	isolate(t)
	const text = `{"$schema": "patchbay.schema.json", "servers": {"a": {"command": "a", "protocol": "2025-06-18", "env": {"N": 1}}}}`
	for _, name := range []string{"a.json", "a.yaml"} {
		expect.Alike(t, "the keys skipped in "+name, loadText(t, name, text).Skipped, nil)
	}
	expect.Alike(t, "the schema's verdict", validate(t, text), nil)
}

func TestTheChartsSchemaHasEveryTopLevelKey(t *testing.T) {
	type object struct{ Properties map[string]object }
	var values object
	if err := json.Unmarshal([]byte(readFile(t, filepath.Join(repository, "docker/helm/patchbay/values.schema.json"))), &values); err != nil {
		t.Fatal(err)
	}
	// The chart leaves out the rarer spellings of servers.
	want := slices.DeleteFunc(fieldNames((&reader{}).rootFields()), func(key string) bool { return key == "mcp_servers" || key == "context_servers" })
	expect.Alike(t, "the keys of config in values.schema.json", slices.Sorted(maps.Keys(values.Properties["config"].Properties)), slices.Sorted(slices.Values(want)))
}
