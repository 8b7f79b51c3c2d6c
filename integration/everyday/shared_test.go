//go:build integration

package everyday

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestNothingOutsideChangesThroughAHardLink(t *testing.T) {
	changes := []string{"echo x >> $f", "echo x > $f", "truncate -s 1 $f", "python3 -c 'import os, sys; os.truncate(sys.argv[1], 1)' $f",
		"chmod 600 $f", "touch -d 2001-01-01 $f", "ln $f $f.2; echo x >> $f.2", "mv $f $f.2; echo x >> $f.2", "mv $f /tmp/f; echo x >> /tmp/f"}
	rig.Each(t, func(t *testing.T, w *rig.World) {
		script := "set -e"
		for i, change := range changes {
			name := strconv.Itoa(i)
			w.Write("~/store/"+name, "stored\n")
			w.Native("ln ~/store/" + name + " " + name).OK()
			script += "\nf=" + name + "; " + change
		}
		w.Native("echo both > a; ln a b").OK()
		unchanged := staysUnchanged(t, w, "~/store")
		w.Sh(script + "\necho a >> a; ln a c; echo c >> c").OK()
		unchanged()
		if w.Read("0") != "stored\nx\n" || w.Read("2") != "s" || w.Read("b") != "both\na\nc\n" {
			t.Errorf("the project has %q, %q and %q", w.Read("0"), w.Read("2"), w.Read("b"))
		}
		if w.Paddock("undo").OK(); w.Read("0") != "stored\n" {
			t.Error("undo did not bring the content back")
		}
		unchanged()
	})
}

func TestPostgresRefusesAFolderThatTheHostsServerHolds(t *testing.T) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl")
	if len(found) == 0 {
		t.Fatal("this test needs postgresql, which `make test` installs")
	}
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		prependPath(w, filepath.Dir(found[0]))
		const start = `pg_ctl -D data -l log -w -o "-c listen_addresses= -k /tmp -p $((20000 + $$ % 10000))" start`
		w.Native("initdb --no-sync -D data && " + start).OK()
		t.Cleanup(func() { w.Native("pg_ctl -D data -m immediate stop") })
		lock := w.Read("data/postmaster.pid")
		w.Sh(start + "; tail -2 log").Prints(`lock file "postmaster.pid" already exists`)
		if w.Read("data/postmaster.pid") != lock {
			t.Error("the lock was broken")
		}
		w.Native("pg_ctl -D data -m fast stop").OK()
		w.Sh(start + " && pg_ctl -D data -m fast stop").OK()
	})
}

func TestAHostProcessIsAliveButOutOfReach(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		live := w.Program("sleep", "100")
		wait := w.Start(live)
		dead := strings.TrimSpace(w.Native("echo $$").Stdout)
		w.Write("ask.py", `import os, sys
def ask(call):
    try: call(); return "yes"
    except ProcessLookupError: return "dead"
    except OSError: return "refused"
live, dead = map(int, sys.argv[1:])
print(ask(lambda: os.kill(live, 0)), ask(lambda: os.kill(dead, 0)), ask(lambda: os.getpgid(dead)))
print("dead" in (ask(lambda: os.getpgid(live)), ask(lambda: os.pidfd_open(live))))
print("yes" in (ask(lambda: os.kill(live, 9)), ask(lambda: open(f"/proc/{live}/environ").read())))
`)
		ask := "python3 ask.py " + strconv.Itoa(live.Process.Pid) + " " + dead
		w.Sh(ask).OK().Prints("yes dead dead\nFalse\nFalse\n")
		w.Native(ask).OK().Prints("yes dead dead\nFalse\nTrue\n")
		wait()
	})
}
