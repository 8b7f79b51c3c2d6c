//go:build integration

// Package content_test checks what may land on a protected path, through the built paddock and real tools.
package content_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// prelude defines `refused CMD`, which ends the script unless CMD fails for lack of permission.
const prelude = `set -e
refused() {
	if said=$(sh -c "$1" 2>&1); then echo "worked: $1" >&2; exit 1; fi
	case $said in *"ermission denied"*|*"could not"*|*EACCES*) ;; *) echo "$1 failed otherwise: $said" >&2; exit 1;; esac
}
clean() { test -z "$(git status --porcelain)" || { git status --short >&2; exit 1; }; }
`

// run runs a script inside, and requires it to reach its end and to pass the gate.
func run(w *rig.World, script string, flags ...string) rig.Result {
	w.TB.Helper()
	return w.Sh(prelude+script+"\necho finished", flags...).OK().Prints("finished")
}

// person runs a script with no sandbox.
func person(w *rig.World, script string) rig.Result {
	w.TB.Helper()
	return w.Native(prelude + script).OK()
}

func holds(w *rig.World, path, want string) {
	w.TB.Helper()
	if got := w.Read(path); got != want {
		w.TB.Fatalf("%s holds %q, want %q", path, got, want)
	}
}

func lacks(w *rig.World, paths ...string) {
	w.TB.Helper()
	for _, path := range paths {
		if w.Exists(path) {
			w.TB.Fatalf("%s exists", path)
		}
	}
}

// proposalFor returns the id of the proposal for a path, or "".
func proposalFor(w *rig.World, path string) string {
	w.TB.Helper()
	for line := range strings.Lines(w.Paddock("proposals", "list").OK().Stdout) {
		if regexp.MustCompile(`\s` + regexp.QuoteMeta(path) + `(\s|$)`).MatchString(line) {
			return regexp.MustCompile(`[0-9a-f]{8}`).FindString(line)
		}
	}
	return ""
}

// apply applies the proposal for a path, which must exist.
func apply(w *rig.World, path string) {
	w.TB.Helper()
	id := proposalFor(w, path)
	if id == "" {
		w.TB.Fatalf("nothing is proposed for %s: %v", path, w.Paddock("proposals", "list"))
	}
	w.Paddock("proposals", "apply", id).OK()
}
