package llm

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// origin is the address of a schema that gives itself none.
const origin = "tool:///inputSchema"

// document finds what a $ref names within one schema. It fetches nothing.
type document struct {
	text wire.JSON
	// named has the parts that have an $id or an anchor, by address, and ids has the address of each $id's part.
	named map[string]wire.JSON
	ids   map[wire.JSON]string
	// members has the objects that pointers have passed through, by the address and pointer that lead there.
	members map[string]map[string]wire.JSON
}

var unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")

// baseOf returns the address against which the references in a part resolve.
func (d *document) baseOf(part wire.JSON, outer string) string {
	if d.named == nil {
		d.named, d.ids, d.members = map[string]wire.JSON{origin: d.text}, map[wire.JSON]string{}, map[string]map[string]wire.JSON{}
		if text := string(d.text); strings.Contains(text, `"$id"`) || strings.Contains(text, `nchor"`) {
			allowance := mostScanned
			d.index(d.text, origin, &allowance)
		}
	}
	if len(d.ids) > 0 && d.ids[part] != "" {
		return d.ids[part]
	}
	return outer
}

func (d *document) index(part wire.JSON, base string, allowance *int) {
	if *allowance -= len(part); *allowance < 0 {
		return
	}
	members := part.Object()
	if id := members.Get("$id"); id.IsString() {
		if address, anchor := join(base, id.Text()); anchor != "" {
			d.named[address+"#"+anchor] = part
		} else {
			base, d.named[address], d.ids[part] = address, part, address
		}
	}
	for _, member := range members {
		if (member.Name == "$anchor" || member.Name == "$dynamicAnchor") && member.Value.IsString() {
			d.named[base+"#"+member.Value.Text()] = part
		}
		d.index(member.Value, base, allowance)
	}
	for _, element := range part.Elements() {
		d.index(element, base, allowance)
	}
}

// resolve returns a reference's target and the base that holds there. The target is absent if it is
// elsewhere: that is a meta-schema, which is left free-form, or else the schema will not compile.
func (d *document) resolve(ref, base string) (wire.JSON, string) {
	address, fragment := join(base, ref)
	if fragment != "" && fragment[0] != '/' {
		return d.named[address+"#"+fragment], address
	}
	target, path := d.named[address], address+"#"
	for _, token := range strings.Split(fragment, "/")[1:] {
		if target == "" {
			break
		}
		if d.members[path] == nil {
			d.members[path] = map[string]wire.JSON{}
			for _, member := range target.Object() {
				d.members[path][member.Name] = member.Value
			}
			for i, element := range target.Elements() {
				d.members[path][strconv.Itoa(i)] = element
			}
		}
		target, path = d.members[path][unescapeToken.Replace(token)], path+"/"+token
	}
	return target, address
}

func join(base, ref string) (address, fragment string) {
	ref, fragment, _ = strings.Cut(ref, "#")
	if plain, err := url.PathUnescape(fragment); err == nil {
		fragment = plain
	}
	if ref == "" {
		return base, fragment
	}
	from, err := url.Parse(base)
	if err == nil {
		from, err = from.Parse(ref)
	}
	if err != nil {
		return ref, fragment
	}
	return from.String(), fragment
}
