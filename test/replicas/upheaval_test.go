//go:build unix

package replicas

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func TestOnlyTheCallsOfAKilledReplicaFail(t *testing.T) {
	program := os.Getenv("TEST_NGINX")
	if program == "" {
		t.Skip("set TEST_NGINX to the program, such as /usr/sbin/nginx")
	}
	l, config := newLoad(t)
	f := startFleet(t, 0, config)
	for i := range 3 {
		site := f.newSite()
		site.Env = []string{fmt.Sprint("REPLICA=replica-", i)}
		f.replicas = append(f.replicas, f.serve(site))
	}
	front := startNginx(t, program, f.replicas)
	stop := l.start(front.url)
	// Each stage lasts until that many more calls have been made, so that a slow machine proves as much.
	carryOn := func(stage string) {
		t.Log(time.Now().Format("05.000"), stage)
		count := func() int { l.mu.Lock(); defer l.mu.Unlock(); return len(l.calls) }
		from := count()
		harness.Eventually(t, "calls go on with "+stage, func() bool { return count() > from+500 })
	}

	carryOn("three replicas")
	killed := time.Now()
	f.kill(0)
	dead := time.Now()
	carryOn("one killed")
	for i := range f.replicas {
		if i > 0 {
			t.Log(time.Now().Format("05.000"), "stopping", i)
			if err := f.replicas[i].Process.Signal(syscall.SIGTERM); err != nil || f.replicas[i].Wait() != 0 {
				t.Errorf("replica %d did not stop well: %v", i, err)
			}
		}
		f.revive(i)
		carryOn(fmt.Sprint("replica ", i, " restarted"))
	}
	f.db.Stop()
	carryOn("PostgreSQL stopped")
	f.replicas[0].AwaitLog("the store cannot be reached")
	f.db.Resume()
	carryOn("PostgreSQL back")
	stop()

	// The kernel takes a moment to close a dead process's sockets, and the others to see that.
	atTheKill := func(c *loadCall) bool { return c.ended.After(killed) && c.began.Before(dead.Add(250*time.Millisecond)) }
	var throughVictim string
	for line := range strings.Lines(front.log("requests.log")) {
		if strings.Contains(line, addressOf(f.replicas[0])+" ") {
			throughVictim += line
		}
	}
	var failed, resent, asked int
	for _, c := range l.calls {
		if resent += c.resent; c.asks {
			asked++
		}
		if c.runs > 1 || c.err == nil && c.runs != 1 {
			t.Errorf("%s did not run once", c)
		}
		if c.err == nil {
			continue
		}
		failed++
		// A legacy process does not say which call asks, so either call of a burst may carry the question.
		wasThere := slices.Contains(c.replicas, "replica-0") || strings.Contains(throughVictim, `"`+path.Dir(c.id)+"/") ||
			strings.Contains(c.err.Error(), "the replica that had this request stopped")
		if !wasThere || !atTheKill(c) || errors.Is(c.err, context.DeadlineExceeded) {
			t.Errorf("%s failed: %v", c, c.err)
		} else {
			t.Logf("%s failed with the killed replica: %.90q", c, c.err)
		}
	}
	for _, attempt := range l.turnedAway {
		if !atTheKill(attempt) && !isNotFound(attempt.err) {
			t.Errorf("%s could not connect: %v", attempt, attempt.err)
		}
	}
	t.Logf("%d calls, %d with a question; %d sent again after a 404; %d failed", len(l.calls), asked, resent, failed)
	if failed == 0 || resent == 0 {
		t.Error("the kill and the restarts met no call")
	}
	checkTrailOfLoad(t, f, l)
	if t.Failed() {
		for line := range strings.Lines(front.log("errors.log")) {
			if !strings.Contains(line, "while connecting") {
				t.Log(line)
			}
		}
	}
}

// checkTrailOfLoad reads the trail from an empty data folder, while the replicas still run.
func checkTrailOfLoad(t *testing.T, f *fleet, l *load) {
	site := f.newSite()
	var outcomes map[string][]string
	var wrong []string
	for deadline := time.Now().Add(harness.Patience); outcomes == nil || wrong != nil && time.Now().Before(deadline); {
		outcomes, wrong = map[string][]string{}, nil
		for _, entry := range site.Trail() {
			// The refusal of a dead replica's ticket is an entry of its own.
			if id := entry.Get("arguments", "call").Text(); entry.Get("method").Text() == wire.CallTool && !strings.Contains(entry.Get("error").Text(), ticketOfTheDead) {
				outcomes[id] = append(outcomes[id], entry.Get("outcome").Text())
			}
		}
		for id, c := range l.calls {
			if got := outcomes[id]; len(got) > 1 || len(got) < c.runs || c.err == nil && !slices.Equal(got, []string{"ok"}) {
				wrong = append(wrong, fmt.Sprint(c, " has ", got))
			}
		}
	}
	if t.Logf("the trail has %d calls", len(outcomes)); wrong != nil {
		t.Errorf("%d calls are not on record once: %.2000s", len(wrong), strings.Join(wrong, "\n"))
	}
	if result := site.Run("audit", "verify"); result.Code != 0 {
		t.Errorf("audit verify: %s%s", result.Stdout, result.Stderr)
	} else {
		t.Log(result.Stdout)
	}
}
