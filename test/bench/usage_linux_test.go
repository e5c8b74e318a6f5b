package main

import (
	"math"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestCPUTimeAgreesWithTheKernelsOtherAccount(t *testing.T) {
	spent := func() time.Duration {
		var r syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &r); err != nil {
			t.Fatal(err)
		}
		return time.Duration(r.Utime.Nano() + r.Stime.Nano())
	}
	before := spent()
	u, err := usageOf(os.Getpid())
	// getrusage rounds each of its two parts down to a microsecond.
	if after := spent() + 2*time.Microsecond; err != nil || u.cpu < before || u.cpu > after {
		t.Errorf("got %s, %v; want %s to %s", u.cpu, err, before, after)
	}
	if u.resident < 1<<20 || u.peak < u.resident || u.anonymous == 0 || u.mapped == 0 {
		t.Errorf("the sizes are %+v", u)
	}
}

func TestTooFewDescriptorsAreRefusedWithTheRemedy(t *testing.T) {
	if err := checkDescriptors(math.MaxInt32); err == nil || !strings.Contains(err.Error(), "ulimit") {
		t.Error(err)
	}
}
