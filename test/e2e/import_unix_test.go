//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/seat"
)

func TestImportAsksBeforeReplacingAndTakesAnInputUnseen(t *testing.T) {
	t.Parallel()
	site := newcomer(t, harness.Map{"listen": "127.0.0.1:8123"})
	file := filepath.Join(site.Dir, "mcp.json")
	expect.Must(t, os.WriteFile(file, []byte(`{
		"inputs": [{"id": "key", "description": "The key", "password": true}, {"id": "other", "description": "Another"}],
		"servers": {"a": {"command": "a", "env": {"A": "${input:key}"}}, "b": {"command": "b", "env": {"B": "${input:other}"}}}
	}`), 0o600))
	read := func(path string) string {
		text, err := os.ReadFile(path)
		expect.Must(t, err)
		return string(text)
	}
	before := read(site.Config)
	begin := func(answer string) *seat.Seat {
		s := seat.Take(t, site.Command(harness.Context(t), "import", file))
		s.At("Replace it, keeping a copy? [y/N] ", answer)
		return s
	}
	const asksKey = `a needs "The key" (not shown; Enter skips): `

	begin("\r").Ends(1)
	stopped := begin("y\r")
	stopped.At(asksKey, "\x03")
	stopped.At("nothing was written", "")
	stopped.Ends(1)
	expect.Equal(t, "the config after a no and a Ctrl-C", read(site.Config), before)

	s := begin("y\r")
	s.At(asksKey, "s3cret\r")
	s.At(`b needs "Another" (not shown; Enter skips): `, "\r")
	expect.Mentions(t, "the report", s.At("Next:", ""), "b: ", "PATCHBAY_INPUT_OTHER")
	s.Ends(0)
	expect.Omits(t, "the screen and the config", s.Screen.String()+read(site.Config), "s3cret")
	expect.Mentions(t, "the config", read(site.Config), "/secrets/input_key}")
	expect.Equal(t, "the copy", read(site.Config+".bak"), before)
}
