package layout

import (
	"slices"
	"strings"
	"testing"
)

// mayImport says what of ours a folder, and those under it, may import beside each other.
// Every folder outside internal has a row. Those inside that have none import what they need.
var mayImport = map[string]struct {
	folders []string
	// leaves are the packages under internal, other than wire, that import nothing of ours.
	leaves bool
}{
	"internal/wire": {nil, true},
	"namespace":     {nil, false},
	"proxy":         {[]string{"internal/wire"}, true},
	"upstream":      {[]string{"internal/wire"}, true},
	"router":        {[]string{"internal/wire", "namespace"}, true},
	"audit":         {[]string{"internal/wire"}, true},
	"telemetry":     {[]string{"internal/wire"}, true},
	"plugin":        {nil, true},
	"cmd":           {[]string{"internal/cli"}, false},
	"examples":      {[]string{"plugin"}, false},
}

const sdk = "github.com/modelcontextprotocol/go-sdk"

// keptFor says which folders alone may import a package, or those under it. The first row that fits counts.
var keptFor = []struct {
	path    string
	folders []string
	why     string
}{
	{module + "internal/cli", []string{"cmd/patchbay"}, "it is the top of the program"},
	{module + "internal/app", []string{"internal/cli"}, "it wires the parts, so none of them knows it"},
	{module + "router", []string{"internal/app"}, "a part is handed the router as a wire.Source"},
	{module + "internal/demo", []string{"internal/cli"}, "it brings the SDK's server"},
	{sdk + "/auth", []string{"internal/auth", "internal/oauth"}, "it is for OAuth"},
	{sdk + "/oauthex", []string{"internal/auth", "internal/oauth"}, "it is for OAuth"},
	{sdk, []string{"internal/demo"}, "its types round integers and drop unknown members, so they stay off a call's path"},
}

func (s source) leaf(folder string) bool {
	for path := range s.imports(folder) {
		if strings.HasPrefix(path, module) {
			return false
		}
	}
	return within(folder, "internal") && folder != "internal/wire"
}

func TestPackagesImportOnlyWhatTheirRowAllows(t *testing.T) {
	t.Parallel()
	s, used := readSource(t), map[string]bool{}
	for folder := range s {
		ruled := within(folder, "internal")
		for row, rule := range mayImport {
			if !within(folder, row) {
				continue
			}
			ruled, used[row] = true, true
			for path := range s.imports(folder) {
				other, ours := strings.CutPrefix(path, module)
				if allowed := !ours || within(other, row) || slices.Contains(rule.folders, other) || rule.leaves && s.leaf(other); !allowed {
					t.Errorf("%s imports %s; have internal/app hand it what it needs", folder, other)
				}
			}
		}
		if !ruled {
			t.Errorf("%s has no row in mayImport; put it under internal, unless other programs are to import it", folder)
		}
	}
	for row := range mayImport {
		if !used[row] {
			t.Errorf("the row %s matches no folder", row)
		}
	}
}

func TestTheWiringAndTheSDKStayWhereTheyBelong(t *testing.T) {
	t.Parallel()
	s := readSource(t)
	for folder := range s {
		for path := range s.imports(folder) {
			for _, rule := range keptFor {
				if !within(path, rule.path) {
					continue
				}
				if !within(module+folder, rule.path) && !slices.ContainsFunc(rule.folders, func(f string) bool { return within(folder, f) }) {
					t.Errorf("%s imports %s, which is for %v alone: %s", folder, path, rule.folders, rule.why)
				}
				break
			}
		}
	}
}

func TestTheProductImportsNoPackageForTests(t *testing.T) {
	t.Parallel()
	s := readSource(t)
	for folder := range s {
		for path := range s.imports(folder) {
			if forTests(strings.TrimPrefix(path, module)) {
				t.Errorf("%s imports %s, which is for tests", folder, path)
			}
		}
	}
}
