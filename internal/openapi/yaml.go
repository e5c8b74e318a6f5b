package openapi

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// yamlWriter writes YAML as JSON. Keys and dates stay text, and numbers keep their digits.
type yamlWriter struct {
	out []byte
	// steps bounds what aliases may expand to.
	steps int
}

func fromYAML(text []byte) ([]byte, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, fmt.Errorf("it is not valid YAML: %s", wire.Clip(strings.TrimPrefix(err.Error(), "yaml: "), 300))
	} else if len(root.Content) == 0 {
		return []byte(wire.Null), nil
	}
	w := yamlWriter{steps: 1_000_000 + len(text)}
	err := w.write(root.Content[0], 0)
	return w.out, err
}

func (w *yamlWriter) step(n *yaml.Node, depth int) error {
	if w.steps--; w.steps < 0 || depth > deepestDocument || len(w.out) > largestDocument {
		return fmt.Errorf("line %d: it nests too deeply, or its aliases expand too far; use $ref in their place", n.Line)
	}
	return nil
}

func (w *yamlWriter) write(n *yaml.Node, depth int) error {
	if err := w.step(n, depth); err != nil {
		return err
	}
	switch n.Kind {
	case yaml.AliasNode:
		return w.write(n.Alias, depth+1)
	case yaml.SequenceNode:
		w.out = append(w.out, '[')
		for i, element := range n.Content {
			if i > 0 {
				w.out = append(w.out, ',')
			}
			if err := w.write(element, depth+1); err != nil {
				return err
			}
		}
		w.out = append(w.out, ']')
	case yaml.MappingNode:
		w.out = append(w.out, '{')
		if err := w.members(n, map[string]bool{}, depth+1); err != nil {
			return err
		}
		w.out = append(w.out, '}')
	default:
		w.out = append(w.out, yamlScalar(n)...)
	}
	return nil
}

// members writes a mapping's own members, and then those that it merges in and lacks.
func (w *yamlWriter) members(n *yaml.Node, written map[string]bool, depth int) error {
	var merged []*yaml.Node
	switch n.Kind {
	case yaml.AliasNode:
		merged = append(merged, n.Alias)
	case yaml.SequenceNode:
		merged = n.Content
	}
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		if err := w.step(key, depth); err != nil {
			return err
		} else if key.Tag == "!!merge" {
			merged = append(merged, value)
		} else if !written[key.Value] {
			if len(written) > 0 {
				w.out = append(w.out, ',')
			}
			written[key.Value], w.out = true, append(append(w.out, wire.Quote(key.Value)...), ':')
			if err := w.write(value, depth); err != nil {
				return err
			}
		}
	}
	for _, other := range merged {
		if err := w.step(other, depth); err != nil {
			return err
		} else if err := w.members(other, written, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func yamlScalar(n *yaml.Node) wire.JSON {
	switch n.ShortTag() {
	case "!!null":
		return wire.Null
	case "!!bool", "!!int", "!!float":
		var number float64
		if text := strings.ToLower(n.Value); jsontext.Value(text).IsValid() {
			return wire.JSON(text)
		} else if n.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
			return wire.JSON(strconv.FormatFloat(number, 'f', -1, 64))
		}
	}
	return wire.Quote(n.Value)
}
