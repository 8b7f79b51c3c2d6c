//go:build integration

package undo

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func listed(c sandbox.Changes) (list []string) {
	for _, f := range c.Files {
		list = append(list, f.Status+" "+f.Path)
	}
	return list
}

func TestDiffShowsTheRunsChangesAndNotThePersons(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		s := openShell(atWork(w), "box")
		s.do(`echo agent >> src/a; git mv src/b src/c; git commit -qam "Move b"; rm notes; echo t > temp; rm temp; printf 'a\0b' > blob
			cat .env > same; cat same > .env; rm same; for i in 1 2 3; do echo $i > node_modules/$i; done`)
		w.Native("echo human > mine; echo human >> .gitignore").OK()
		want := []string{"added blob", "ignored node_modules/", "deleted notes", "modified src/a", "renamed src/c"}
		check := func() {
			t.Helper()
			w.Paddock("diff").OK().Prints("branch main: ", "1 commit made", " Move b\n", " unsaved\n+agent\n", "-draft\n", "rename from src/b",
				"Binary files", " | 3 files changed, ignored").Hides("human", "mine", ".git/", "temp", "\x1b")
			if got := listed(decode[sandbox.Changes](t, w.Paddock("diff", "--json").OK().Stdout)); !slices.Equal(got, want) {
				t.Fatalf("the diff lists %q", got)
			}
		}
		check()
		s.end().OK()
		w.Native("echo human >> src/a").OK()
		check()
		w.Paddock("diff", "--stat").OK().Prints("modified +1 -0 (changed afterwards)", "7 files changed, 1 commit on main")
		w.Paddock("diff", "node_modules").OK().Prints("+++ b/node_modules/2").Hides("src/a", "branch")
	})
}

func TestDiffIsAPatch(t *testing.T) {
	w := atWork(rig.New(t))
	w.Native(`printf 'dos\r\nlines\r\n' > crlf; printf 'no end' > 'with space'; cp -a . ../copy`).OK()
	w.Sh(`printf 'more\r\n' >> crlf; echo more >> 'with space'; rm notes; mv src/b moved; chmod +x src/a; echo new > new; ln -s new link; : > empty`).OK()
	w.Native("paddock diff > ../patch && cd ../copy && git apply ../patch && diff -r --no-dereference . ../project && test -x src/a").OK()
}

func TestDiffIsColouredAndPagedOnATerminal(t *testing.T) {
	w := atWork(rig.New(t))
	w.Write("~/pager", "#!/bin/sh\nsed 's/^/paged:/'\n")
	w.Setenv("PATH", w.Path("bin")+":"+w.Getenv("PATH"))
	w.Sh(`printf 'new\033[2J\n' >> notes; mkdir bin; printf '#!/bin/sh\necho planted' > bin/sed; cp bin/sed bin/git; chmod +x bin/*`).OK()
	w.Setenv("PAGER", w.Path("~/pager"))
	screen, result := onTerminal(w, "", "diff", "notes")
	if result.OK(); !strings.Contains(screen, "paged:\x1b[32m+new\\x1b[2J\x1b[m") {
		t.Fatalf("the screen has %q", screen)
	}
	w.Setenv("NO_COLOR", "1")
	if screen, _ = onTerminal(w, "", "diff", "--no-pager"); strings.Contains(screen, "\x1b") || strings.Contains(screen, "paged") {
		t.Fatalf("the screen has %q", screen)
	}
}

func TestEveryRunHasAnAccount(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		atWork(w).Sh("git status; git log; echo x > temp; rm temp", "--name", "idle").OK().Hides("paddock: exit")
		w.Sh("git switch -qc fix; git commit -qam one; echo x > new; git add new; git commit -qm two; rm .env; exit 3", "--name", "busy", "--report", w.Outside+"/r").
			Exits(3).Says("paddock: exit 3 after ", "; 2 files changed, 2 commits on fix (paddock diff, paddock undo)\n")
		report := decode[sandbox.Report](t, w.Read(w.Outside+"/r"))
		if got := listed(report.Changes); !slices.Equal(got, []string{"deleted .env", "added new"}) || report.Changes.Refs[1].Commits[0].Subject != "two" {
			t.Errorf("the report has %+v", report.Changes)
		}
		if a := accountOf(w, "busy"); a.Status() != "exit 3" || a.Gate != "passed" || a.Files != 2 || a.Commits != 2 {
			t.Errorf("ps --all has %+v", a)
		}
		w.Paddock("log", "busy").OK().Prints("exit 3; gate passed; 2 files changed, 2 commits")
		w.Sh("true", "--name", "later").OK()
		w.Paddock("undo").OK().Prints("nothing to take back", "paddock undo --run busy")
		s := openShell(w, "live")
		w.Paddock("ps", "--all").OK().Prints("idle", "exit 0", "running")
		w.Paddock("ps").OK().Hides("idle")
		s.end().OK()
	})
}

func TestAFailedGateGivesTheUndoThatRepairsIt(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		before := snapshot(atWork(w))
		w.Sh(`git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),.envrc"; git commit -qm forged`, "--name", "bad", "--quiet").
			Exits(123).Says("`paddock undo --run bad`")
		w.Paddock("log").OK().Prints("exit 123; gate failed")
		w.Paddock("ps", "--all").OK().Prints("failed")
		w.Paddock("gate", "--base", "HEAD~").Exits(123)
		w.Paddock("undo", "--run", "bad").OK()
		before.isBack(w)
		w.Paddock("gate").OK()
		w.Sh("true").OK()
	})
}

func TestCheckpoints(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		start := snapshot(atWork(w))
		w.Paddock("checkpoint").Exits(125).Says("no run is going")
		s := openShell(w, "box")
		s.do("echo made > own; git add own; git commit -qm own; exec 3>> open; echo first >&3")
		w.Paddock("checkpoint", "tests", "pass").OK().Prints("checkpoint 1 of box")
		good := snapshot(w)
		s.do("echo second >&3; exec 3>&-; git reset -q --hard HEAD~; git clean -qfdx")
		w.Paddock("diff", "--stat", "--since", "last").OK().Prints("own", "1 commit dropped")
		w.Paddock("undo", "--to", "missing").Exits(125).Says("no checkpoint")
		w.Paddock("undo", "--to", "tests pass").OK()
		good.isBack(w)

		// The run goes on, and nothing that it does takes a checkpoint away.
		s.do("test -s own && git fsck --strict && for i in $(seq 30); do echo $i > own; paddock checkpoint tests pass || exit; done; rm -r src")
		s.end().OK()
		log := decode[sandbox.Log](t, w.Paddock("log", "--json").OK().Stdout)
		if got := fmt.Sprint(len(log.Checkpoints), log.Checkpoints[0].By, log.Checkpoints[1].By, log.Checkpoints[2].By); got != "32personundoprompt" {
			t.Fatalf("the log has %+v", log.Checkpoints)
		}
		w.Paddock("log").OK().Prints("person  tests pass")
		w.Paddock("undo", "--to", "12").OK()
		holds(w, "own", "10\n")
		w.Paddock("undo", "--to", "tests pass").OK()
		good.isBack(w)
		w.Paddock("undo").OK()
		start.isBack(w)
	})
}
