package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// release is set by the linker, so that a package and its binary name the same version.
var release string

// build is what the binary was made from. The date is the commit's; both are empty if Go did not record them.
type build struct{ version, commit, date string }

var thisBuild = sync.OnceValue(func() build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return buildOf(release, info)
})

func version() string { return thisBuild().version }

func buildOf(release string, info *debug.BuildInfo) build {
	b := build{version: cmp.Or(release, info.Main.Version)}
	if b.version == "" || b.version == "(devel)" {
		b.version = "devel"
	}
	// A module that go install downloads has no repository, but an untagged version names its commit.
	if parts := regexp.MustCompile(`[-.](\d{14})-([0-9a-f]{12})$`).FindStringSubmatch(info.Main.Version); parts != nil {
		if date, err := time.Parse("20060102150405", parts[1]); err == nil {
			b.commit, b.date = parts[2], date.Format(time.RFC3339)
		}
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.commit = setting.Value
		case "vcs.time":
			b.date = setting.Value
		}
	}
	return b
}

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version, its commit and the protocol revisions",
		Example: "  patchbay version\n  patchbay version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b, platform := thisBuild(), runtime.GOOS+"/"+runtime.GOARCH
			text := fmt.Sprintf("patchbay %s (%s, %s)\n", b.version, runtime.Version(), platform)
			if b.commit != "" {
				text += fmt.Sprintf("commit %s of %s\n", b.commit, b.date)
			}
			text += fmt.Sprintf("MCP revisions %s to %s", wire.Revision20241105, wire.Modern)
			if asJSON {
				text = string(wire.Fields(
					wire.Field("version", wire.Quote(b.version)), wire.Field("commit", wire.Quote(b.commit)),
					wire.Field("date", wire.Quote(b.date)), wire.Field("go", wire.Quote(runtime.Version())),
					wire.Field("platform", wire.Quote(platform)), wire.Field("revisions", wire.Strings(wire.Revisions)),
				).JSON())
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
