package initproc

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// The launcher, init and the command share a process group. So a signal that both
// the launcher and init receive was sent to the group, and the command has it too.
// One that only the launcher receives must be passed on.
const (
	// groupWait is how long init waits for its own copy, and groupMemory how long it keeps one.
	groupWait   = 50 * time.Millisecond
	groupMemory = 2 * time.Second
)

// groupSignals remembers the signals that init received itself.
type groupSignals map[os.Signal][]time.Time

func (g groupSignals) record(number os.Signal) {
	g[number] = append(g.recent(number), time.Now())
}

// take reports whether init has lately received the signal too, and uses that copy up.
func (g groupSignals) take(number os.Signal) bool {
	recent := g.recent(number)
	if len(recent) == 0 {
		return false
	}
	g[number] = recent[1:]
	return true
}

func (g groupSignals) recent(number os.Signal) []time.Time {
	g[number] = slices.DeleteFunc(g[number], func(at time.Time) bool { return time.Since(at) > groupMemory })
	return g[number]
}

func inOwnGroup(pid int) bool {
	group, err := unix.Getpgid(pid)
	return err == nil && group == unix.Getpgrp()
}
