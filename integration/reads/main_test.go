//go:build integration

// Package reads_test checks read denies and hidden credentials through the built paddock.
package reads_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	secret  = "hunter2"
	denyEnv = `read.deny = ["**/.env"]`
)

// meanwhile runs one script inside, then the person's on the host, then another in the same sandbox.
func meanwhile(w *rig.World, first, person, then string) rig.Result {
	w.TB.Helper()
	wait := w.Start(w.ShCommand(first + "\ntouch up; until [ -e go ]; do sleep 0.02; done; rm up go\n" + then + "\necho finished"))
	w.AwaitFile("up")
	w.Native(person + " && touch go").OK()
	return wait().Prints("finished")
}

// layers runs a test in both modes, and with namespaces but no Landlock.
func layers(t *testing.T, test func(*testing.T, *rig.World)) {
	rig.Modes(t, test)
	if w := rig.New(t); w.Namespaces() {
		t.Run("no-landlock", func(t *testing.T) { test(t, rig.New(t, rig.Without(rig.Landlock))) })
	}
}

// refused runs the acts in one sandbox, and fails the test for each that works.
func refused(w *rig.World, acts ...string) rig.Result {
	w.TB.Helper()
	script := ""
	for _, act := range acts {
		script += "if (" + act + "); then echo worked: " + rig.Quote(act) + "; fi\n"
	}
	return w.Sh(script+"echo finished").Prints("finished").Hides("worked:", secret)
}
