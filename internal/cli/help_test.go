package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var shellWord = regexp.MustCompile(`'[^']*'|"[^"]*"|[^\s()]+`)

// exampleArguments returns what a line of shell would give to patchbay.
func exampleArguments(line string) (args []string, found bool) {
	for _, word := range shellWord.FindAllString(line, -1) {
		if found && slices.Contains([]string{"|", "<", ">", "#", "&&"}, word) {
			break
		} else if found {
			args = append(args, strings.Trim(word, `'"`))
		}
		found = found || word == "patchbay"
	}
	return args, found
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		shown := false
		for line := range strings.Lines(cmd.Example) {
			args, found := exampleArguments(line)
			if !found {
				continue
			}
			named, rest, err := rootCommand().Find(args)
			if err == nil {
				err = named.ParseFlags(rest)
			}
			if err == nil {
				err = named.ValidateArgs(named.Flags().Args())
			}
			if err != nil {
				t.Errorf("the example %q: %v", line, err)
			}
			shown = shown || strings.HasPrefix(named.CommandPath(), cmd.CommandPath())
		}
		if !shown && !cmd.Hidden {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		if cmd.HasParent() && !cmd.Parent().HasParent() && !cmd.Hidden && cmd.GroupID == "" {
			t.Errorf("%s is in none of helpGroups", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(rootCommand())
}

func runRoot(args ...string) (string, error) {
	var out bytes.Buffer
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(new(bytes.Buffer))
	err := root.Execute()
	return out.String(), err
}

func useConfig(t *testing.T, text string) {
	path := filepath.Join(t.TempDir(), "patchbay.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATCHBAY_CONFIG", path)
	t.Setenv("PATCHBAY_DATA_DIR", t.TempDir())
}

func TestASlipIsAnsweredWithWhatWasMeant(t *testing.T) {
	useConfig(t, "servers: {sales: {command: unused}}\nprofiles: {lean: {}}")
	for line, meant := range map[string]string{
		"chek": "check", "chek --demo": "check", "help chek": "check", "audit lst": "list", "verify": "audit verify",
		"check --tmeout 1s": "--timeout", "check -json": "--json", "tools --confg x": "--config",
		"login slaes": "sales", "policy test sale find": "sales", "pins diff sale": "sales",
		"tools --profile laen": "lean", "keys new ana --profile laen": "lean", "zebra": "",
	} {
		_, err := runRoot(strings.Fields(line)...)
		if err == nil {
			t.Fatalf("%s did not fail", line)
		}
		if _, got, _ := strings.Cut(err.Error(), "did you mean "); strings.Trim(got, `"?`) != meant {
			t.Errorf("%s: %v; want %q suggested", line, err, meant)
		}
	}
}

func TestCompletionOffersValuesFromAConfigThatWouldNotLoad(t *testing.T) {
	useConfig(t, `{servers: {crm: {url: "${NOT_SET_ANYWHERE}"}, files: {command: x}, "$(date)": {command: x}}, profiles: {lean: {}}}`)
	// After the colon comes cobra's directive: 0 for files, 4 for none, 8 for extensions and 16 for folders.
	for line, want := range map[string]string{
		"login ": "crm files :4", "pins diff f": "files :4", "pins accept crm ": ":4", "audit list --server c": "crm :4",
		"tools --profile ": "lean :4", "check --log-level w": "warn :4", "audit export --format ": "jsonl csv :4", "chat --format g": "gemini :4",
		"audit list --outcome ok,d": "ok,denied :4", "check -c ": "yaml yml json jsonc toml :8", "serve --data-dir ": ":16",
		"approvals deny x --key-file ": ":0", "check ": ":4",
	} {
		out, err := runRoot(append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " ")...)...)
		if got := strings.Join(strings.Fields(out), " "); err != nil || got != want {
			t.Errorf("%q is completed with %q, %v; want %q", line, got, err, want)
		}
	}
}

func TestCallSaysWhatItsArgumentsShouldBe(t *testing.T) {
	for line, want := range map[string]string{"call": "patchbay tools lists", "call find {sku: 1}": "one JSON object in quotes"} {
		if _, err := runRoot(strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", line, err, want)
		}
	}
}
