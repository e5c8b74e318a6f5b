package schema

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const mostComplaints, longestComplaint = 10, 600

// explain puts the library's tree of causes into one line that names the fields.
func explain(err error) error {
	tree, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	return errors.New(join(complaints(tree), "; "))
}

func join(all []string, between string) string {
	slices.Sort(all)
	if all = slices.Compact(all); len(all) > mostComplaints {
		all = append(all[:mostComplaints], fmt.Sprintf("%d more", len(all)-mostComplaints))
	}
	return strings.Join(all, between)
}

func complaints(e *jsonschema.ValidationError) (all []string) {
	about := func(text string, names ...string) string {
		return clip(field(slices.Concat(e.InstanceLocation, names)) + ": " + text)
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		for _, name := range k.Missing {
			all = append(all, about("is required", name))
		}
	case *kind.AdditionalProperties:
		for _, name := range k.Properties {
			all = append(all, about("is not a known field", name))
		}
	case *kind.AnyOf, *kind.OneOf:
		var ways []string
		for _, cause := range e.Causes {
			ways = append(ways, "("+join(complaints(cause), "; ")+")")
		}
		if ways != nil {
			return []string{clip(join(ways, " or "))}
		}
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range e.Causes {
			all = append(all, complaints(cause)...)
		}
	}
	if all == nil {
		return []string{about(wording(e.ErrorKind))}
	}
	return all
}

// wording replaces the library's where that rounds a number, or repeats a value that may be a secret.
func wording(k jsonschema.ErrorKind) string {
	switch k := k.(type) {
	case *kind.Minimum:
		return "must be at least " + exact(k.Want)
	case *kind.Maximum:
		return "must be at most " + exact(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + exact(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + exact(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + exact(k.Want)
	case *kind.Pattern:
		return "must match " + k.Want
	case *kind.FalseSchema:
		return "is not allowed"
	}
	return k.LocalizedString(message.NewPrinter(language.English))
}

func exact(n *big.Rat) string {
	digits, _ := n.FloatPrec() // it was written as a decimal
	return n.FloatString(digits)
}

func field(path []string) string {
	if len(path) == 0 {
		return "the whole"
	}
	return fmt.Sprintf("%.200q", strings.Join(path, "."))
}

func clip(s string) string { return wire.Clip(s, longestComplaint) }
