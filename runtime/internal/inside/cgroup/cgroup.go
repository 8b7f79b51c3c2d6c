// Package cgroup puts a command in its cgroups on the way to exec.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// verb is the first argument of the process that joins.
const verb = "__limit"

// Through returns the program and arguments that run path inside the group.
// The new process must have the group's Files as count descriptors from first.
//
// A process has to join between fork and exec, where Go runs no code, and
// clone3, which could do it for v2, is closed to the thread that forks.
func Through(paddock string, first, count int, path string, argv []string) (string, []string) {
	return paddock, append([]string{paddock, verb, strconv.Itoa(first), strconv.Itoa(count), path}, argv...)
}

// Dispatch joins the group and becomes the command, if this process was started by Through.
func Dispatch() {
	if len(os.Args) < 2 || os.Args[1] != verb {
		return
	}
	status, err := enter(os.Args[2:])
	fmt.Fprintln(os.Stderr, "paddock:", printable.Text(err.Error()))
	os.Exit(status)
}

func enter(args []string) (status int, err error) {
	if len(args) < 4 {
		return 125, errors.New(verb + " is for paddock's own use")
	}
	first, firstErr := strconv.Atoi(args[0])
	count, countErr := strconv.Atoi(args[1])
	if err := errors.Join(firstErr, countErr); err != nil {
		return 125, err
	}
	env, self := os.Environ(), []byte("0")
	for fd := first; fd < first+count; fd++ {
		syscall.CloseOnExec(fd)
		// Raw, or the runtime would answer this slow call with a new thread,
		// which the pids limit may refuse.
		if _, _, errno := syscall.RawSyscall(syscall.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(&self[0])), 1); errno != 0 {
			return 125, fmt.Errorf("cannot enforce the limits: joining the cgroup: %w", errno)
		}
	}
	err = syscall.Exec(args[2], args[3:], env)
	if errors.Is(err, syscall.ENOEXEC) && isScript(args[2]) {
		// As init does, and execvp, for a script with no #! line.
		err = syscall.Exec("/bin/sh", append([]string{"sh", args[2]}, args[4:]...), env)
	}
	status = 126
	if errors.Is(err, syscall.ENOENT) {
		status = 127
	}
	return status, fmt.Errorf("%s: %w", args[3], err)
}

func isScript(path string) bool {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	head := make([]byte, 128)
	n, err := syscall.Read(fd, head)
	return err == nil && !slices.Contains(head[:n], 0)
}
