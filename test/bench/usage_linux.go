package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const hasUsage = true

// usageOf covers all threads of a process, in user and kernel mode, and none of its children.
func usageOf(pid int) (usage, error) {
	// This is the id that clock_getcpuclockid(3) gives. /proc counts only hundredths of a second.
	const schedulerClock = 2
	var clock unix.Timespec
	if err := unix.ClockGettime(^int32(pid)<<3|schedulerClock, &clock); err != nil {
		return usage{}, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return usage{}, err
	}
	u := usage{cpu: time.Duration(clock.Nano())}
	for field, size := range map[string]*int64{"VmRSS:": &u.resident, "VmHWM:": &u.peak, "RssAnon:": &u.anonymous, "RssFile:": &u.mapped} {
		_, rest, _ := strings.Cut(string(status), field)
		if _, err := fmt.Sscan(rest, size); err != nil {
			return usage{}, fmt.Errorf("%s %w", field, err)
		}
		*size <<= 10
	}
	return u, nil
}

// checkDescriptors fails unless a process may open so many files. Go has raised the soft limit to the hard one.
func checkDescriptors(needed int) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	if limit.Cur < uint64(needed) {
		return fmt.Errorf("this needs %d file descriptors, and the limit is %d; raise it (ulimit -Hn), or leave the scenario out with -scenarios", needed, limit.Cur)
	}
	return nil
}
