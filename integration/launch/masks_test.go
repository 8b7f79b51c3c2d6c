//go:build integration

package launch

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// Masks hold the read denies only where there is no broker. Package reads tests the others.
func TestReadDeniesAreMasked(t *testing.T) {
	rig.Users(t, func(t *testing.T, w *rig.World) {
		for _, path := range []string{".env", "a/b/.env", "secrets/one", "secrets/deep/two", "dotfiles/env"} {
			w.Write(path, "hunter2\n")
		}
		w.Symlink("../dotfiles/env", "linked/.env")
		w.Write("fixtures/.env", "fixture\n")
		w.Write("secrets2/open", "neighbour\n")
		const script = "grep -rh . .; cat linked/.env; true"
		w.Sh(script).Prints("hunter2")

		w.Policy(`read.deny = ["**/.env", "!fixtures/.env", "secrets"]`)
		w.Sh(script).Prints("fixture", "neighbour").Says("Permission denied").Hides("hunter2")
		for _, act := range []string{"chmod 644 .env", "mv .env moved", "ln .env hard", "echo x > .env", "touch secrets/new", "mv secrets open"} {
			w.Sh("if " + act + "; then echo worked; else echo refused; fi").Prints("refused")
		}
		if masks := w.Sh("grep -c /secrets /proc/self/mountinfo").Stdout; masks != "1\n" {
			t.Fatalf("a denied folder took %q masks", masks)
		}
	}, rig.Without(rig.Listener))
}

func TestMaskComesBackAfterTheHostSaves(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Listener))
	w.Write("config/.env", "old\n")
	w.Write("config/open", "old\n")
	w.Policy(`read.deny = ["config/.env", "later"]`)
	_, wait := background(w, "box", untilGo+"cat config/.env config/open later; echo ran")
	masked := func(path string) {
		t.Helper()
		rig.Await(t, "the mask on "+path, func() bool {
			return strings.Contains(w.Paddock("exec", "box", "cat", path).Stderr, "cat: "+path+": Permission denied")
		})
	}
	w.Native("cd config; for f in .env open; do echo new-$f > saved; mv saved $f; done").OK()
	masked("config/.env")
	w.Native("mkdir fresh; echo new-.env > fresh/.env; cp config/open fresh; rm -r config; mv fresh config; echo hunter2 > later").OK()
	masked("config/.env")
	masked("later")
	w.Write("go", "")
	wait().Prints("new-open", "ran").Hides("new-.env", "hunter2")
}

func TestTroubleInTheWalkNeitherAbortsNorUnmasks(t *testing.T) {
	w := rig.New(t)
	w.Write("locked/.env", "hunter2")
	w.Write("odd \n\xff name/.env", "hunter2")
	w.Write("listable/.env", "hunter2")
	// A namespace's capabilities do not reach a folder of another group.
	if err := os.Chown(w.Path("listable"), w.UID, w.UID+1); err != nil {
		t.Fatal(err)
	}
	w.Symlink(".", "loop")
	w.Symlink("nowhere", "dangling/.env")
	const script = "chmod 755 locked listable; cat locked/.env listable/.env odd*/.env; echo ran"
	w.Native("mkfifo fifo; chmod 0 locked").OK()
	w.Sh(script).Prints("hunter2hunter2hunter2ran")

	w.Native("chmod 0 locked; chmod 400 listable").OK()
	var denies []string
	for i := range 14 {
		denies = append(denies, fmt.Sprintf(`"**/*.key%d"`, i))
	}
	w.Policy(`read.deny = ["**/.env", ` + strings.Join(denies, ", ") + "]")
	w.Sh(script).OK().Prints("ran").Hides("hunter2")
	w.Native("chmod 0 locked; chmod 400 listable").OK()
	w.Without = []rig.Feature{rig.Listener}
	w.Sh(script).OK().Prints("ran").Hides("hunter2")
}

func TestADeniedLinkCannotHideTheAgentsRules(t *testing.T) {
	w := rig.New(t)
	w.Write("codex", "#!/bin/sh\ncat /etc/codex/requirements.toml /etc/passwd")
	w.Symlink("/etc", "sub/.env")
	w.Paddock("run", "./codex").OK().Prints("PreToolUse", "root:")
	w.Policy(`read.deny = ["**/.env"]`)
	w.Paddock("run", "./codex").Exits(1).Prints("PreToolUse").Hides("root:")
}

func TestNarrowReadAllowHidesTheRestOfTheProject(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write("src/a", "source")
		w.Write("private/b", "hunter2")
		const script = "cat src/a private/b; true"
		w.Sh(script).Prints("sourcehunter2")
		w.Policy("read.allow = [\"src\"]\nwrite.allow = []")
		w.Sh(script).OK().Prints("source").Hides("hunter2")
	})
}
