package audit

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
)

// sinkGrace is how long pruning waits for a sink that no process has in its settings.
const sinkGrace = 30 * 24 * time.Hour

// tendUntil packs and prunes after each rotation, and whenever no process has done so for a while.
func (j *Journal) tendUntil(ctx context.Context) {
	var claimed time.Time
	for wanted := false; ; {
		s := j.scribe.Load()
		if time.Since(claimed) >= time.Hour {
			claimed = time.Now()
			for _, name := range s.Sinks {
				// This tells processes with other settings that the sink is still wanted. It may have no file yet.
				_ = os.Chtimes(positionPath(j.dir, name), claimed, claimed)
			}
		}
		last, err := chain.LastUpkeep(j.dir)
		if wanted = wanted || err == nil && time.Since(last).Abs() >= s.upkeepInterval(); wanted {
			wanted = !j.tend(ctx, &s.Settings)
		}
		wait := min(max(s.upkeepInterval(), syncInterval), time.Minute)
		if wanted {
			wait = syncInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-j.rotated:
			wanted = true
		case <-time.After(wait):
		}
	}
}

// tend reports false if another process is in the way.
func (j *Journal) tend(ctx context.Context, s *Settings) bool {
	sinks, behind := j.sinkPositions(s.Sinks), map[string]bool{}
	done, err := j.chain.Tend(ctx, chain.Upkeep{Before: time.Now().Add(-s.Retention), Held: func(segment chain.Segment) bool {
		for name, cursor := range sinks {
			if !hasTaken(cursor, segment) {
				behind[name] = true
				return true
			}
		}
		return false
	}})
	for name := range behind {
		j.log.Warn("audit files are kept past audit.retention until a sink has taken them", "sink", name)
	}
	if err != nil {
		j.log.Warn("cannot compress or prune the audit trail; this is tried again", "error", err)
	}
	return done
}

// sinkPositions returns those of the sinks that pruning waits for. One without a position starts from the beginning.
func (j *Journal) sinkPositions(configured []string) map[string]chain.Cursor {
	names := slices.Clone(configured)
	files, _ := os.ReadDir(filepath.Join(j.dir, sinksFolder)) // there is no folder until a sink has run
	for _, file := range files {
		name, ok := strings.CutSuffix(file.Name(), ".json")
		if info, err := file.Info(); ok && (err != nil || time.Since(info.ModTime()) < sinkGrace) {
			names = append(names, name)
		}
	}
	positions := map[string]chain.Cursor{}
	for _, name := range names {
		positions[name], _ = loadPosition(positionPath(j.dir, name))
	}
	return positions
}

// hasTaken reports whether a finished segment has no whole line after the cursor.
func hasTaken(cursor chain.Cursor, s chain.Segment) bool {
	at := cursor[s.Chain]
	if at.Segment > s.Number {
		return true
	} else if at.Segment < s.Number {
		at.Offset = 0
	}
	rest, err := s.Open(at.Offset)
	if err != nil {
		return false
	}
	defer rest.Close()
	_, err = bufio.NewReader(rest).ReadBytes('\n')
	return errors.Is(err, io.EOF)
}
