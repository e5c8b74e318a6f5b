package cli

import (
	"log/slog"
	"math"
	"os"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// memoryShare is the part of a cgroup's limit that Go may fill. The rest is for
// servers' processes, plugins and SQLite, which the collector does not see.
const memoryShare = 0.75

// limitMemory makes the collector work harder before the kernel would kill the process. GOMEMLIMIT wins.
func limitMemory(log *slog.Logger) {
	limit, err := memlimit.Set(memlimit.WithRatio(memoryShare))
	switch {
	case err != nil && os.Getenv("AUTOMEMLIMIT") != "":
		log.Warn("no soft memory limit is set; AUTOMEMLIMIT takes off, or a share of a cgroup's limit such as 0.5", "error", err)
	case err != nil: // as on any system without cgroups
		log.Debug("no soft memory limit is set", "error", err)
	case limit < math.MaxInt64:
		log.Info("soft memory limit", "bytes", limit)
	}
}
