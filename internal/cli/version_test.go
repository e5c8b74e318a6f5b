package cli

import (
	"runtime/debug"
	"testing"
)

func TestEveryKindOfBuildIsNamed(t *testing.T) {
	const commit, date = "0123456789abcdef0123456789abcdef01234567", "2026-03-04T05:06:07Z"
	const untagged = "v1.2.4-0.20260304050607-0123456789ab"
	clone := []debug.BuildSetting{{Key: "vcs.revision", Value: commit}, {Key: "vcs.time", Value: date}}
	for _, c := range []struct {
		name, release, module string
		settings              []debug.BuildSetting
		want                  build
	}{
		{"a package", "v1.2.4-snapshot", untagged, clone, build{"v1.2.4-snapshot", commit, date}},
		{"a changed clone", "", untagged + "+dirty", clone, build{untagged + "+dirty", commit, date}},
		{"a downloaded tag", "", "v1.2.3", nil, build{"v1.2.3", "", ""}},
		{"a downloaded commit", "", untagged, nil, build{untagged, commit[:12], date}},
		{"source without a repository", "", "(devel)", nil, build{"devel", "", ""}},
	} {
		if got := buildOf(c.release, &debug.BuildInfo{Main: debug.Module{Version: c.module}, Settings: c.settings}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}
