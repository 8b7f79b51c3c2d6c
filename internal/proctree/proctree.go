// Package proctree signals, ends and reaps all that descends from the calling process.
package proctree

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Reap collects the children that have ended or stopped, and reports whether any are left.
func Reap(changed func(pid int, status unix.WaitStatus)) (left bool) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return false
		case pid == 0:
			return true
		default:
			changed(pid, status)
		}
	}
}

// Kill kills and reaps every descendant of this process, which is pid 1 or a subreaper.
func Kill(changed func(pid int, status unix.WaitStatus)) {
	for pause := 100 * time.Microsecond; Reap(changed); pause = min(2*pause, 5*time.Millisecond) {
		if os.Getpid() == 1 {
			_ = unix.Kill(-1, unix.SIGKILL)
		} else {
			// Only a child's id is sure not to have been reused. Its own children become ours next.
			for _, pid := range children() {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		time.Sleep(pause)
	}
}

// Signal signals every descendant.
func Signal(number unix.Signal) {
	if os.Getpid() == 1 {
		_ = unix.Kill(-1, number)
		return
	}
	family := childrenByParent()
	for queue := family[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		_ = unix.Kill(pid, number)
		queue = append(queue, family[pid]...)
		delete(family, pid)
	}
}

func children() []int {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	if len(lists) == 0 {
		// The kernel was built without CONFIG_PROC_CHILDREN.
		return childrenByParent()[os.Getpid()]
	}
	var pids []int
	for _, list := range lists {
		content, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(content)) {
			if pid, err := strconv.Atoi(field); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// statFields starts with a process's state and its parent. They follow the name, which may itself hold ")".
func statFields(pid string) [][]byte {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	return bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
}

func childrenByParent() map[int][]int {
	family := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		fields := statFields(entry.Name())
		if len(fields) < 2 {
			continue
		}
		if parent, err := strconv.Atoi(string(fields[1])); err == nil {
			family[parent] = append(family[parent], pid)
		}
	}
	return family
}
