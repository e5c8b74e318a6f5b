package plugins

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// buildExample builds the example as its own module, which cannot import what is internal.
func buildExample(t *testing.T) string {
	const module = "github.com/patchbay-mcp/patchbay"
	root, err := filepath.Abs("../..")
	expect.Must(t, err)
	read := func(path string) string {
		content, err := os.ReadFile(filepath.Join(root, path))
		expect.Must(t, err)
		return string(content)
	}
	// With the project's own requirements and flags, all that it needs is in the caches.
	dir := t.TempDir()
	for name, content := range map[string]string{
		"go.mod":  strings.Replace(read("go.mod"), module, "example.com/mask", 1) + fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, root),
		"go.sum":  read("go.sum"),
		"main.go": read("examples/mask/main.go"),
	} {
		expect.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", fmt.Sprint("-race=", race), "-o", "mask.exe", ".")
	build.Dir, build.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "mask.exe")
}

func TestTheExampleMasksPersonalData(t *testing.T) {
	t.Parallel()
	mask := buildExample(t)
	proxy := harness.Serve(t, harness.Map{"servers": servers(t, "old"), "plugins": []harness.Map{{
		"name": "mask", "command": mask, "sha256": checksum(t, mask), "timeout": "1m", "start_timeout": "1m",
		"env": harness.Map{"GORACE": "atexit_sleep_ms=0"},
	}}})
	host := proxy.Connect("http", newHost(wire.LatestLegacy))
	const harmless = "order 4111111111111112 at 1767225600000 on 2026-01-01T10:00:00+02:00, react@18.2.0, 1+23456789"
	for text, want := range map[string]string{
		"ana@example.com wrote to bo@example.org, cc ana@example.com.": "[email 1] wrote to [email 2], cc [email 1].",
		"call +44 20 7946 0958 or +1 (202) 555-0143":                   "call [phone 1] or [phone 2]",
		"4111 1111 1111 1111 12/30, 378282246310005, 078-05-1120":      "[card 1] 12/30, [card 2], [ssn 3]",
		`{"note":"to\nana\u0040example.com"}`:                          `{"note":"to\n[email 1]"}`,
		harmless:                                                       harmless,
	} {
		equal(t, call(t, host, "old__reply", `{"with":`+peer.Text(text)+`}`), want)
	}
	got, err := host.Call(harness.Context(t), "old__reply", `{"with":{"content":[],"structuredContent":{"z":12345678901234567890123,"ana@example.com":"\\","a":1.0},"future":true}}`)
	expect.Must(t, err)
	equal(t, got, `{"content":[],"structuredContent":{"z":12345678901234567890123,"[email 1]":"\\","a":1.0},"future":true}`)
	equal(t, call(t, host, "old__fail", `{"with":{"code":7,"message":"no ana@example.com"}}`), "error: no [email 1]")

	byHand, _ := exec.Command(mask).CombinedOutput()
	contains(t, string(byHand), "is a Patchbay plugin")

	// The checksum is taken again at a restart.
	expect.Must(t, os.Rename(mask, mask+".old"))
	expect.Must(t, os.WriteFile(mask, []byte("#!/bin/sh\n"), 0o700))
	var pid int
	_, after, _ := strings.Cut(proxy.Log.String(), "a plugin has started")
	_, after, _ = strings.Cut(after, `"pid":`)
	_, err = fmt.Sscanf(strings.TrimSpace(after), "%d", &pid)
	expect.Must(t, err)
	kill(t, pid)
	proxy.AwaitLog("has the checksum")
	contains(t, call(t, host, "old__echo", `{}`), `plugin "mask" is not running`)
}
