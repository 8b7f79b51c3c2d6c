//go:build integration

package undo

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func TestUndoBringsBackWhatWasWrecked(t *testing.T) {
	for name, script := range map[string]string{
		"reset and clean": "git reset -q --hard; git clean -qfdx",
		"no repository":   "rm -rf .git",
		"everything":      "rm -rf ./* ./.[!.]*",
		"history":         "git commit -qam two; git commit -q --amend -m three; git switch -qc side; git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now",
		"folders":         "mv src lib; echo new > lib/a; mkdir src; ln -s ../lib/b src/b; mv node_modules lib/m; rm notes; mkdir notes; chmod 500 lib; chmod 0 notes",
		"attributes":      "chmod 755 .env; touch -d 2001-01-01 notes; truncate -s 1 src/b; ln src/a twin; echo more >> twin; mkfifo pipe",
		"odd names":       `mv notes "$(printf 'a\nb\377')"; echo x > ./-rf; mv .env "$(printf '\033[2J')"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Modes(t, func(_ *testing.T, w *rig.World) {
				before := snapshot(atWork(w))
				w.Sh(script).Says("(paddock diff, paddock undo)").Hides("\x1b")
				before.isGone(w)
				after := snapshot(w)
				w.Paddock("diff").OK().Hides("\x1b")
				w.Paddock("undo").OK().Prints("took back the run").Hides("\x1b")
				before.isBack(w)
				w.Native("git fsck --strict").OK().Hides("error", "missing", "dangling")
				w.Paddock("undo").OK().Prints("took back the undo")
				after.isBack(w)
			})
		})
	}
}

func TestUndoWorksFromAFolderOfAProjectThatLostItsRepository(t *testing.T) {
	w := atWork(rig.New(t, rig.AsRoot))
	before := snapshot(w)
	w.Sh("rm -rf .git", "--unprotect", ".git/config", "--unprotect", ".git/hooks")
	w.Native("cd src && paddock undo").OK()
	before.isBack(w)
}

func TestUndoOfSomePaths(t *testing.T) {
	w := atWork(rig.New(t))
	before := snapshot(w)
	w.Sh("rm -r .env src; echo mine > notes; mv node_modules/x y", "--name", "job").OK()
	w.Paddock("undo", "nowhere").Exits(125).Says("nowhere does not exist", "paddock diff --stat")
	w.Paddock("undo", "--dry-run", ".env").OK().Prints("restore  .env")
	if w.Exists(".env") {
		t.Fatal("a dry run changed the tree")
	}
	w.Native("cd node_modules && paddock undo ../.env ../src/a x").OK()
	w.Native("ls -A . src node_modules").Prints(".env", "src:\na\n", "node_modules:\nx\n").Hides("\ny\n", "\nb\n")
	holds(w, "notes", "mine\n")
	w.Paddock("undo").OK()
	before.isBack(w)
	w.Paddock("undo", "--run", "job").OK().Prints("nothing to take back")
	w.Paddock("undo", "--run", "other").Exits(125).Says(`no journal of "other"`, "job")
}

func TestUndoLeavesWhatChangedAfterwards(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		before := snapshot(atWork(w))
		w.Sh("echo agent > src/a; echo agent > src/b; echo agent > new; mkdir out; echo agent > out/1; rm notes .env").OK()
		w.Native("echo human > src/a; echo human >> new; echo human > out/2; echo human > notes").OK()
		edited := snapshot(w)
		w.Paddock("undo").Exits(1).Prints("src/a: changed afterwards", "new: changed afterwards", "notes: changed afterwards", "out: holds")
		for path, want := range map[string]string{"src/a": "human\n", "new": "agent\nhuman\n", "out/2": "human\n", "notes": "human\n", "src/b": "two\n", ".env": "KEY=1\n"} {
			holds(w, path, want)
		}
		w.Paddock("undo", "--force").Exits(1).Prints("out: holds")
		w.Native("mv out " + w.Outside).OK()
		before.isBack(w)
		w.Native("mv " + w.Outside + "/out .").OK()
		w.Paddock("undo", "--to", "1").OK()
		edited.isBack(w)
	})
}

func TestGitGoesBackAsAWholeOrNotAtAll(t *testing.T) {
	w := atWork(rig.New(t))
	w.Sh("git commit -qam agent; git branch side; rm .env").OK()
	w.Native("git commit -q --allow-empty -m human").OK()
	repository := snapshotOf(w, w.Path(".git"))
	delete(repository, "index")
	w.Paddock("undo").Exits(1).Prints(".git: git's state goes back only as a whole")
	now := snapshotOf(w, w.Path(".git"))
	delete(now, "index")
	if lines := repository.differences(now); len(lines) > 0 {
		t.Fatal(lines)
	}
	holds(w, ".env", "KEY=1\n")

	// Looking is no change, and a branch of the person's keeps the commits that it needs.
	w.Sh("echo more >> notes; git add -A; git commit -qm again").OK()
	w.Native("git status; git log; git branch keep").OK()
	w.Paddock("undo").OK()
	w.Native("git fsck --strict && git log --format=%s -1 && git log --format=%s -1 keep").OK().Prints("human\nagain\n")
}

func TestUndoFollowsNoLink(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		before := snapshot(atWork(w))
		w.Write(w.Outside+"/a", "outside\n")
		w.Write(w.Outside+"/b", "outside\n")
		outside := snapshotOf(w, w.Outside)
		w.Sh("rm -r src notes; ln -s " + w.Outside + " src; ln -s " + w.Outside + "/a notes").OK()
		w.Paddock("diff").OK().Hides("+outside")
		w.Paddock("undo").OK()
		before.isBack(w)

		// Nor one that a later run has put in the way.
		w.Sh("echo changed > src/a; rm src/b", "--name", "first").OK()
		w.Sh("rm -r src; ln -s " + w.Outside + " src").OK()
		w.Paddock("undo", "--run", "first", "--force").Exits(1).Prints("src/b: the folder that held it is no longer one")
		if lines := outside.differences(snapshotOf(w, w.Outside)); len(lines) > 0 {
			t.Fatal(lines)
		}
		w.Paddock("undo").OK()
		w.Paddock("undo", "--run", "first").OK()
		before.isBack(w)
	})
}

func TestUndoRefusesWhileARunCanWriteThere(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		before := snapshot(atWork(w))
		w.Policy("[roles.reader]\nwrite.allow = []")
		w.Sh("rm notes", "--name", "first").OK()
		writer := openShell(w, "writer")
		w.Paddock("undo", "--run", "first").Exits(125).Says("the sandbox writer is running and can write notes")
		writer.do("rm .env")
		w.Paddock("undo").Exits(125).Says("the run writer is still going")
		writer.do("! paddock undo --run first && ! paddock diff && ! env -u PADDOCK_SANDBOX paddock undo --run first")
		writer.end().OK().Says("does not work inside a sandbox")

		reader := openShell(w, "reader", "--role", "reader")
		w.Paddock("undo", "--run", "first").OK()
		w.Paddock("undo", "--run", "writer").OK()
		before.isBack(w)
		reader.end().OK()
		w.Paddock("undo", "--run", "reader").OK().Prints("nothing to take back")
	})
}

func TestEveryWriteGrantIsJournalledAndTheJournalIsOutOfReach(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Write(w.Outside+"/data/file", "precious\n")
		outside := snapshotOf(w, w.Outside)
		w.Mkdir("~/.local")
		state := w.Path("~/.local/state/paddock")
		flags := []string{"--allow-write", w.Outside}
		if w.Namespaces() {
			flags = append(flags, "--allow-write", w.Path("~/.local"))
		}
		s := openShell(w, "box", flags...)
		s.do("rm -r " + w.Outside + "/data; echo x > $HOME/private; echo x > $TMPDIR/scratch")
		logs, _ := filepath.Glob(state + "/projects/*/runs/*/log")
		if len(logs) != 1 {
			t.Fatalf("the journals are %v", logs)
		}
		s.do("! cat " + logs[0] + " && ! rm " + logs[0] + " && ! mv " + state + " " + state + "2")
		s.end().OK().Says("1 file changed")
		w.Paddock("diff", "--stat").OK().Prints(w.Outside + "/data/file")
		w.Paddock("undo").OK()
		if lines := outside.differences(snapshotOf(w, w.Outside)); len(lines) > 0 {
			t.Fatal(lines)
		}
	})
}

func TestUndoInAWorktree(t *testing.T) {
	w := atWork(rig.New(t))
	w.Native("git worktree add -q -b side ../side").OK()
	before := snapshot(w)
	w.Native("cd ../side && paddock run -- sh -c 'echo x > new; git add new; git commit -qm new'").OK().Says("1 file changed, 1 commit on side")
	w.Native("cd ../side && paddock undo && git fsck --strict && test -z \"$(git status --porcelain)\"").OK()
	w.Native("git log --format=%s side").Prints("first").Hides("new")
	if got := snapshot(w); len(got) != len(before) {
		t.Fatal(before.differences(got))
	}
}

// onTerminal runs paddock with a terminal, types at it, and returns the screen.
func onTerminal(w *rig.World, typed string, args ...string) (string, rig.Result) {
	master, terminal, err := pty.Open()
	rig.Must(w.TB, err)
	defer master.Close()
	cmd := w.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	wait := w.Start(cmd)
	terminal.Close()
	_, _ = master.WriteString(typed)
	screen, _ := io.ReadAll(master)
	return string(screen), wait()
}

func TestUndoAsksOnlyOnATerminal(t *testing.T) {
	w := atWork(rig.New(t))
	before := snapshot(w)
	w.Sh("rm .env; echo x > new").OK()
	screen, result := onTerminal(w, "\n", "undo")
	if result.Exits(1); !strings.Contains(screen, "restore  .env") || !strings.Contains(screen, "remove   new") || w.Exists(".env") {
		t.Fatalf("after a no: %s", screen)
	}
	_, result = onTerminal(w, "y\n", "undo")
	result.OK()
	before.isBack(w)
	w.Paddock("undo").OK().Hides("[y/N]")
	before.isGone(w)
}

func TestAFileTooLargeToCopyIsNamed(t *testing.T) {
	w := rig.New(t)
	w.Native("truncate -s 3G huge.db removed.db; echo old > small").OK()
	inode := w.Native("stat -c %i removed.db").OK().Stdout
	s := openShell(w, "box", "--report", w.Outside+"/report.json")
	s.do("echo x >> huge.db; rm removed.db; echo new > small")
	result := s.end().OK()
	// Where the file system has reflinks, no size is too large.
	reflinks := w.Native("cp --reflink=always small clone && rm clone").Code == 0
	report := decode[sandbox.Report](t, w.Read(w.Outside+"/report.json"))
	if reflinks {
		w.Paddock("undo").OK()
	} else {
		result.Says("not kept, so undo cannot bring it back: "+w.Path("huge.db"), "1 file not kept").Hides("removed.db")
		w.Paddock("undo").Exits(1).Prints("huge.db: its old content was not kept")
	}
	if (report.Changes.NotKept == 0) != reflinks {
		t.Errorf("the report has %+v", report.Changes)
	}
	holds(w, "small", "old\n")
	w.Native("stat -c %i removed.db").Prints(inode)
}

func TestWithoutABrokerThereIsNoUndo(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Listener))
	w.Sh("echo x > file").OK().Says("there is no undo on this host")
	w.Paddock("doctor").Prints("there is no undo: there is no broker")
	w.Paddock("undo").Exits(125).Says("no write broker")
	rig.New(t).Sh("true").OK().Hides("no undo")
}

func TestNoUndoKeepsNothing(t *testing.T) {
	w := atWork(rig.New(t))
	w.Sh("rm .env; echo x > notes", "--no-undo").OK().Says("2 files changed (paddock diff)")
	w.Paddock("diff", "--stat").OK().Prints(".env", "deleted")
	w.Paddock("undo").Exits(125).Says("--no-undo")
	w.Native("grep -r -e KEY=1 -e draft ~/.local/state/paddock").Exits(1)
}

func TestOldJournalsArePruned(t *testing.T) {
	w := rig.New(t)
	for _, name := range []string{"old", "recent"} {
		w.Sh("echo x > "+name, "--name", name).OK()
	}
	// The first run is made two months old.
	w.Native(`set -e; cd ~/.local/state/paddock/projects/*/runs/*-old; then=$(date -u -d '60 days ago' +%F)
		sed -i -E "s/\"[0-9-]{10}T/\"${then}T/" start.json end.json; touch -d $then log`).OK()
	w.Paddock("ps", "--all").OK().Prints("old")
	w.Sh("echo x > third").OK()
	w.Paddock("ps", "--all").OK().Prints("recent").Hides("old ")
	stored := decode[[]sandbox.Stored](t, w.Paddock("state", "--json").OK().Stdout)
	if left, _ := os.ReadDir(stored[0].Dir + "/runs"); len(left) != 2 || stored[0].Runs != 2 || stored[0].JournalBytes == 0 {
		t.Fatalf("state has %+v, and the folder %v", stored, left)
	}
	w.Paddock("state").OK().Prints("JOURNALS")
}

func TestWhatGitCheckedOutStaysWithItsCommits(t *testing.T) {
	w := rig.New(t)
	w.Write("shared", "old\n")
	w.Write("precious", "mine\n")
	w.Git()
	w.Native("git switch -qc next; echo colleague > shared; git commit -qam theirs; git switch -q main").OK()
	w.Sh("git switch -q next; echo agent > precious; git commit -qam agent").OK()
	w.Native("git commit -q --allow-empty -m human").OK()
	w.Paddock("undo").Exits(1).Prints("shared: git checked it out")
	holds(w, "shared", "colleague\n")
	holds(w, "precious", "mine\n")
	w.Paddock("undo", "shared").OK()
	holds(w, "shared", "old\n")
}

func TestDiffKeepsWhatCameBeforeThePersonsTurn(t *testing.T) {
	w := rig.New(t)
	w.Write("file", "first\n")
	w.Git()
	s := openShell(w, "box")
	s.do("echo agent1 >> file; git commit -qam one")
	w.Paddock("diff").OK()
	w.Native("echo human >> file; git commit -qam human").OK()
	s.do("echo agent2 >> file; git commit -qam two")
	s.end().OK().Says("2 commits on main")
	w.Paddock("diff").OK().Prints("+agent1", "+agent2", " one\n", " two\n").Hides("+human")
}

// npm opens a file in each of a thousand folders before it writes any.
func TestManyFilesOpenAtOnceAreAllTheRuns(t *testing.T) {
	w := rig.New(t)
	w.Sh(`python3 -c "
import os, time
files = [os.mkdir(f'd{i}') or open(f'd{i}/f', 'w') for i in range(900)]
time.sleep(0.1)
for f in files: f.write('late'); f.close()"`).OK()
	w.Paddock("undo").OK().Prints("900 files removed")
}
