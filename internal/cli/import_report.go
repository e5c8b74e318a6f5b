package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/hosts"
)

func printImported(w io.Writer, draft *hosts.Draft) {
	table := newTable(w)
	fmt.Fprintln(table, "SERVER\tSTATE\tFROM")
	for _, s := range draft.Servers {
		var from []string
		for _, source := range s.Sources {
			if !slices.Contains(from, source.Host) {
				from = append(from, source.Host)
			}
		}
		state := "on"
		if s.Off != "" {
			state = "off"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable(s.Name), state, printable(strings.Join(from, ", ")))
	}
	_ = table.Flush()
}

// printLosses says what did not come over as it was.
func printLosses(w io.Writer, draft *hosts.Draft) {
	var off, notes []string
	for _, s := range draft.Servers {
		if s.Off != "" {
			off = append(off, s.Name+": "+s.Off)
		}
		for _, note := range s.Notes {
			notes = append(notes, s.Name+": "+note)
		}
	}
	section := func(heading string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(w, "\n%s:\n", heading)
		}
		for _, line := range lines {
			fmt.Fprintln(w, "  "+printable(line))
		}
	}
	section("Off", off)
	section("Notes", notes)
	section("Left out", draft.LeftOut)
	section("Could not read", draft.Unread)
}

var plainPath = regexp.MustCompile(`^[\w./\\:-]+$`)

// configFlag is what a suggested command needs in order to find a config.
func configFlag(m hosts.Machine, path string) string {
	switch {
	case path == "" || path == fullPath(m, cmp.Or(os.Getenv("PATCHBAY_CONFIG"), "patchbay.yaml")):
		return ""
	case plainPath.MatchString(path):
		return " -c " + path
	case m.OS == "windows":
		return ` -c "` + printable(path) + `"`
	}
	return " -c '" + strings.ReplaceAll(printable(path), "'", `'\''`) + "'"
}

func printNextSteps(w io.Writer, job hosts.Import, draft *hosts.Draft, backup string) {
	m := job.Machine
	fmt.Fprintf(w, "\nThe config is in %s.\n", printable(m.Short(job.Path)))
	if backup != "" {
		fmt.Fprintf(w, "The one before is in %s.\n", printable(m.Short(backup)))
	}
	if draft.Secrets() > 0 {
		fmt.Fprintf(w, "Its secrets are in %s, which only you can read.\n", printable(m.Short(m.SecretsFolder())))
	}
	flag := configFlag(m, job.Path)
	fmt.Fprint(w, "\nNext:\n")
	table := newTable(w)
	fmt.Fprintf(table, "  patchbay check%s\t# try each server\n  patchbay serve%[1]s\t# run the proxy\n", flag)
	for _, h := range draft.Hosts {
		fmt.Fprintf(table, "  patchbay connect %s --write%s\t# add Patchbay to %s\n", h.ID, flag, h.Name)
	}
	if len(draft.Hosts) == 0 {
		fmt.Fprintf(table, "  patchbay connect HOST%s\t# show a host's entry for Patchbay\n", flag)
	}
	_ = table.Flush()
}
