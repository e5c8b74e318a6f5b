package upstream

import (
	"errors"
	"fmt"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// parseItem refuses what would make a host drop the whole merged list.
func (c *connection) parseItem(kind wire.Kind, definition wire.JSON) (wire.Item, error) {
	members, key := definition.Object(), wire.Forms[kind].Key
	item := wire.Item{Name: members.Get(key).Text(), Definition: definition}
	switch {
	case item.Name == "":
		return item, fmt.Errorf("it has no %s", key)
	case !members.Get("name").IsString():
		return item, errors.New("it has no name")
	case members.Twin(key) != "":
		return item, fmt.Errorf("its member %q is ambiguous", members.Twin(key))
	}
	for _, shape := range shapes {
		switch value := members.Get(shape.member); {
		case value == wire.Null:
			// Serializers write null for what is absent, and the TypeScript SDK refuses it.
			members = members.Without(shape.member)
			item.Definition = members.JSON()
		case value != "" && !shape.fits(value):
			return item, fmt.Errorf("its %s has the wrong type", shape.member)
		}
	}
	if kind != wire.Tools {
		return item, nil
	}

	schema, output := members.Get("inputSchema"), members.Get("outputSchema")
	switch kind := schema.Get("type"); {
	case schema == "":
		return item, errors.New("it has no inputSchema")
	case kind == "":
		// Arguments are always an object, so this changes nothing but whether hosts accept the list.
		item.Definition = members.With("inputSchema", schema.Object().With("type", `"object"`).JSON()).JSON()
	case kind.Text() != "object":
		return item, errors.New("its inputSchema is not of an object")
	}
	item.Wrapped = output != "" && output.Get("type").Text() != "object"
	var err error
	if item.Mirrors, err = wire.ParseMirrors(schema); c.modern && c.transport == "http" {
		return item, err
	}
	return item, nil
}

var shapes = []struct {
	member string
	fits   func(wire.JSON) bool
}{
	{"title", wire.JSON.IsString}, {"description", wire.JSON.IsString}, {"mimeType", wire.JSON.IsString},
	{"inputSchema", wire.JSON.IsObject}, {"outputSchema", wire.JSON.IsObject}, {"annotations", wire.JSON.IsObject},
	{"execution", wire.JSON.IsObject}, {"_meta", wire.JSON.IsObject},
	{"arguments", wire.JSON.IsArray}, {"icons", wire.JSON.IsArray}, {"size", wire.JSON.IsNumber},
}
