package pin

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Difference returns a line for each value that only the pinned definition has,
// after "- ", and for each that only the current one has, after "+ ".
func Difference(pinned, current wire.JSON) []string {
	// Each leaf repeats its path, so long names over many leaves could take any amount of memory.
	room := 1<<20 + 8*(len(pinned)+len(current))
	before, after := leaves(nil, "", pinned, &room), leaves(nil, "", current, &room)
	lines := slices.Concat(only("- ", before, after), only("+ ", after, before))
	if lines == nil || room < 0 {
		// Repeated members or broken Unicode can make texts differ whose values do not.
		return []string{"- " + string(pinned), "+ " + string(current)}
	}
	return lines
}

func only(mark string, these, others []string) (lines []string) {
	others = slices.Sorted(slices.Values(others))
	for _, line := range these {
		if _, found := slices.BinarySearch(others, line); !found {
			lines = append(lines, mark+line)
		}
	}
	return lines
}

var plainName = regexp.MustCompile(`^[\w$-]+$`)

// leaves appends each innermost value after its path, until the paths have used up room.
func leaves(lines []string, path string, value wire.JSON, room *int) []string {
	*room -= len(path)
	members, elements := value.Object(), value.Elements()
	for _, member := range members {
		if *room < 0 {
			break
		}
		name := member.Name
		if !plainName.MatchString(name) {
			name = string(wire.Quote(name))
		}
		if path != "" {
			name = path + "." + name
		}
		lines = leaves(lines, name, member.Value, room)
	}
	for i, element := range elements {
		if *room >= 0 {
			lines = leaves(lines, fmt.Sprintf("%s[%d]", path, i), element, room)
		}
	}
	if value != "" && len(members)+len(elements) == 0 {
		lines = append(lines, path+": "+string(value))
	}
	return lines
}
