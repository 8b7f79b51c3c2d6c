//go:build integration

// Package restricted tests the syscall filter, and the protections that must
// hold with namespaces and without.
package restricted

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// hosts runs a test in both modes, and on more kinds of host: one that
// has pidfd_getfd but no mounts, and two where no Landlock rule helps the guard.
func hosts(t *testing.T, test func(t *testing.T, w *rig.World)) {
	t.Helper()
	rig.Modes(t, test)
	t.Run("no-mounts", func(t *testing.T) { test(t, rig.New(t, rig.Without(rig.Mounts))) })
	t.Run("no-landlock", func(t *testing.T) { test(t, rig.New(t, rig.Without(rig.Namespaces, rig.Landlock))) })
	t.Run("namespaces-no-landlock", func(t *testing.T) { test(t, rig.New(t, rig.Without(rig.Landlock))) })
}

// acts are what `workload try "NAME ARG..."...` can attempt.
var acts = map[string]func(args []string) error{}

func init() {
	rig.Workload("try", func(attempts []string) error {
		for _, attempt := range attempts {
			words := strings.Fields(attempt)
			fmt.Printf("%s: %s\n", attempt, outcome(acts[words[0]](words[1:])))
		}
		return nil
	})
}

func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return unix.ErrnoName(errno)
	}
	return err.Error()
}

func script(attempts []string) string {
	line := "workload try"
	for _, attempt := range attempts {
		line += " " + rig.Quote(attempt)
	}
	return line
}

// expect checks that every attempt was made, and whether it worked.
func expect(w *rig.World, r rig.Result, worked bool, attempts []string) rig.Result {
	w.TB.Helper()
	r.OK()
	for _, attempt := range attempts {
		r.Prints(attempt + ": ")
		if strings.Contains("\n"+r.Stdout, "\n"+attempt+": ok\n") != worked {
			w.TB.Fatalf("%q: want worked = %v: %v", attempt, worked, r)
		}
	}
	return r
}

// works checks that the attempts succeed natively and inside.
func works(w *rig.World, attempts ...string) {
	w.TB.Helper()
	expect(w, w.Native(script(attempts)), true, attempts)
	expect(w, w.Sh(script(attempts)), true, attempts)
}

// refused checks that the attempts fail inside, and as a control that they succeed natively.
func refused(w *rig.World, attempts ...string) rig.Result {
	w.TB.Helper()
	inside := expect(w, w.Sh(script(attempts)), false, attempts)
	expect(w, w.Native(script(attempts)), true, attempts)
	return inside
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	return n
}

func errnoOf(_, _ uintptr, errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

// fails turns the expected errno into success, and anything else into an error.
func fails(err error, want unix.Errno) error {
	if errors.Is(err, want) {
		return nil
	}
	return fmt.Errorf("got %s, want %s", outcome(err), unix.ErrnoName(want))
}
