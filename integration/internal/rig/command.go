//go:build integration

package rig

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is generous because guests run under software emulation.
const patience = 3 * time.Minute

// Result is what a finished command left.
type Result struct {
	tb             testing.TB
	Args           []string
	Stdout, Stderr string
	// Code is the exit status, or -1 after a signal.
	Code int
}

func (r Result) String() string {
	return fmt.Sprintf("%q exited %d\nstdout:\n%s\nstderr:\n%s", r.Args, r.Code, r.Stdout, r.Stderr)
}

// OK fails the test unless the command exited 0.
func (r Result) OK() Result {
	r.tb.Helper()
	return r.Exits(0)
}

// Exits fails the test unless the command exited with code.
func (r Result) Exits(code int) Result {
	r.tb.Helper()
	if r.Code != code {
		r.tb.Fatalf("want exit %d: %v", code, r)
	}
	return r
}

// Prints fails the test unless stdout holds every text.
func (r Result) Prints(texts ...string) Result {
	r.tb.Helper()
	return r.holds("stdout", r.Stdout, texts)
}

// Says fails the test unless stderr holds every text.
func (r Result) Says(texts ...string) Result {
	r.tb.Helper()
	return r.holds("stderr", r.Stderr, texts)
}

// Hides fails the test if stdout or stderr holds any of the texts.
func (r Result) Hides(texts ...string) Result {
	r.tb.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout+r.Stderr, text) {
			r.tb.Fatalf("did not want %q: %v", text, r)
		}
	}
	return r
}

func (r Result) holds(name, output string, texts []string) Result {
	r.tb.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			r.tb.Fatalf("want %q on %s: %v", text, name, r)
		}
	}
	return r
}

// Program prepares any program, found on the world's PATH, to run in the project as the world's user.
// It is killed when the test ends.
func (w *World) Program(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w.TB.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, w.find(name), args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.Project, w.Env, 10*time.Second
	// A session of its own keeps the tests' terminal and process group out of reach.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: uint32(w.UID), Gid: uint32(w.UID)}}
	return cmd
}

func (w *World) find(name string) string {
	if !strings.Contains(name, "/") {
		for _, dir := range filepath.SplitList(w.Getenv("PATH")) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path
			}
		}
	}
	return name
}

// Argv is the command line that runs paddock in this world, under the outer filter if it has one.
func (w *World) Argv(args ...string) []string {
	argv := append([]string{Binary()}, args...)
	if len(w.Without) == 0 {
		return argv
	}
	var features []string
	for _, feature := range w.Without {
		features = append(features, string(feature))
	}
	return append([]string{Self(), "without", strings.Join(features, ",")}, argv...)
}

// Command prepares paddock with these arguments.
func (w *World) Command(args ...string) *exec.Cmd {
	argv := w.Argv(args...)
	return w.Program(argv[0], argv[1:]...)
}

// Start starts a prepared command and returns the function that waits for it.
// Output that the caller did not redirect is collected.
func (w *World) Start(cmd *exec.Cmd) (wait func() Result) {
	w.TB.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &stderr
	}
	w.must(cmd.Start())
	return func() Result {
		w.TB.Helper()
		err := cmd.Wait()
		result := Result{tb: w.TB, Args: cmd.Args, Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
		if err != nil && result.Code == 0 {
			w.TB.Fatalf("%v: %v", err, result)
		}
		return result
	}
}

// Run runs a prepared command to its end.
func (w *World) Run(cmd *exec.Cmd) Result {
	w.TB.Helper()
	return w.Start(cmd)()
}

// Paddock runs paddock with these arguments.
func (w *World) Paddock(args ...string) Result {
	w.TB.Helper()
	return w.Run(w.Command(args...))
}

// Sh runs a shell script inside a sandbox. The flags are those of `paddock run`.
func (w *World) Sh(script string, flags ...string) Result {
	w.TB.Helper()
	return w.Run(w.ShCommand(script, flags...))
}

// ShCommand prepares what Sh runs.
func (w *World) ShCommand(script string, flags ...string) *exec.Cmd {
	return w.Command(append(append([]string{"run"}, flags...), "--", "sh", "-c", script)...)
}

// Native runs a shell script with no sandbox: the person at work, or a test's control.
func (w *World) Native(script string) Result {
	w.TB.Helper()
	return w.Run(w.Program("sh", "-c", script))
}

// Await waits until the condition holds, and fails the test if it never does.
func Await(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(patience / 3); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

// AwaitFile waits until the host has something at path.
func (w *World) AwaitFile(path string) {
	w.TB.Helper()
	Await(w.TB, path, func() bool { return w.Exists(path) })
}

// Quote makes text one shell word.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
