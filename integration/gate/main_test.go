//go:build integration

// Package gate tests git layouts, the gate, proposals and the denial log through the built paddock.
package gate

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const gateFailed = 123

// plumbing defines shell functions that change git's state without touching the work tree.
const plumbing = `set -e
blob() { echo "$1" | git hash-object -w --stdin; }
stage() { git update-index --add --cacheinfo "${3:-100644},$(blob "$2"),$1"; }
# forge PARENT PATH CONTENT [MODE] prints a new commit, and leaves the index alone.
forge() (
	export GIT_INDEX_FILE="$(mktemp -u)"
	git read-tree "$1"; stage "$2" "$3" "$4"; git commit-tree -p "$1" -m forged "$(git write-tree)"
)
`

// repository gives a world a committed package.json, in its second version, and main.go.
func repository(w *rig.World) *rig.World {
	w.TB.Helper()
	w.Native(`set -e; git init -q; echo v1 > package.json; echo a > main.go; git add -A; git commit -qm one
		echo v2 > package.json; git commit -qam two`).OK()
	return w
}

// pause, in a sandboxed script, waits for the next of the person's steps to be done.
const pause = `n=0; pause() { n=$((n+1)); : > .git/paused$n; while [ ! -e .git/resumed$n ]; do sleep 0.02; done; }
`

// together runs the agent's script, and one of the person's at each pause.
func together(w *rig.World, agent string, person ...string) rig.Result {
	w.TB.Helper()
	wait := w.Start(w.ShCommand(plumbing + pause + agent + "\necho agent-done"))
	for i, step := range person {
		number := string(rune('1' + i))
		w.AwaitFile(".git/paused" + number)
		w.Native("set -e; " + step).OK()
		w.Write(".git/resumed"+number, "")
	}
	return wait().Prints("agent-done")
}
