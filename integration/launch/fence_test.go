//go:build integration

package launch

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestCommandHasTheCallersIdentityAndNoPrivilege(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Sh("echo uid=$(id -u) gid=$(id -g); cat /proc/self/status").OK().Prints(fmt.Sprintf("uid=%d gid=%[1]d\n", w.UID),
			"CapPrm:\t0000000000000000", "CapEff:\t0000000000000000", "CapAmb:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")
	})
}

func TestCommandHasTheCallersTimerSlack(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		// Below and above what init adds to its own.
		for _, slack := range []string{"40000", "3000000"} {
			run := strings.Join(w.Argv("run", "cat", "/proc/self/timerslack_ns"), " ")
			w.Native("echo " + slack + " >/proc/self/timerslack_ns && echo slack=$(" + run + ")").OK().Prints("slack=" + slack + "\n")
		}
	})
}

func TestAUserFromADirectoryServiceHasAName(t *testing.T) {
	w := rig.New(t, func(w *rig.World) { w.UID = rig.UID + 1 })
	w.Native("id -un").Exits(1)
	w.Setenv("USER", "ada")
	w.Sh("id -un; id -u root").OK().Prints("ada\n0\n")
	w.Setenv("USER", "ada:x:0:0::/:/bin/sh\nbob")
	w.Sh("cat /etc/passwd").OK().Hides("ada", "bob")
}

func TestEveryNamespaceIsNew(t *testing.T) {
	rig.Users(t, func(t *testing.T, w *rig.World) {
		const script = "for ns in user mnt pid net ipc uts; do readlink /proc/self/ns/$ns; done"
		inside := w.Sh(script).OK().Prints("user:[", "mnt:[", "pid:[", "net:[", "ipc:[", "uts:[")
		inside.Hides(strings.Fields(w.Native(script).OK().Stdout)...)
	})
}

func TestWritesOutsideTheProjectAreRefused(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Write("~/other/file", "mine\n")
		w.Write(w.Outside+"/old", "mine\n")
		for _, act := range []string{
			"echo x > " + w.Outside + "/new", "echo x >> " + w.Path("~/other/file"), "mkdir " + w.Path("~/other/dir"),
			"chmod 600 " + w.Outside + "/old", "touch " + w.Outside + "/old", "ln " + w.Outside + "/old link", "rm " + w.Outside + "/old",
		} {
			script := "echo inside > ok; if " + act + "; then echo worked; else echo refused; fi"
			w.Sh(script).OK().Prints("refused")
			w.Native(script).OK().Prints("worked")
		}
		if w.Read("ok") != "inside\n" {
			t.Fatal("a write in the project did not reach the host")
		}
	})
}

func TestCredentialsAreHidden(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
		w.Write("~/.ssh/id_ed25519", "hunter2")
		w.Write("~/.aws/credentials", "hunter2")
		w.Write(w.Outside+"/notes", "hunter2")
		for _, act := range []string{"cat ~/.ssh/id_ed25519", "cat " + w.Path("~/.ssh/id_ed25519"), "cat " + w.Path("~/.aws/credentials"),
			"cat " + w.Outside + "/notes", "env", "cat /proc/[0-9]*/environ"} {
			w.Native(act + "; true").Prints("hunter2")
			w.Sh(act + "; echo ran").Prints("ran").Hides("hunter2")
		}
	})
}

func TestRootCannotReadTheSystemsSecrets(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		const script = "head -c 5 /etc/passwd; if head -c 0 /etc/shadow; then echo open; else echo closed; fi"
		w.Native(script).Prints("root:open")
		w.Sh(script).Prints("root:closed")
	}, rig.AsRoot)
}

func TestPaddocksOwnFoldersStayClosedUnderAWideGrant(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/notes/a", "visible")
		w.Policy(`write.allow = ["~"] # private-marker`)
		w.Sh("cat ~/notes/a; cat " + w.Path("~/.config/paddock/policy.toml") + "; echo x >> " + w.Path("~/.config/paddock/policy.toml")).
			Prints("visible").Hides("private-marker")
		if strings.HasSuffix(w.Read("~/.config/paddock/policy.toml"), "x\n") {
			t.Fatal("the sandbox changed the user's policy")
		}
	})
}

func TestGrantsOutsideTheProject(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/data/set/a", "rows")
		w.Policy(fmt.Sprintf("read.allow = [\"~/data/set\"]\nwrite.allow = [%q]", w.Outside))
		w.Sh("cat ~/data/set/a " + w.Path("~/data/set/a") + "; echo x > ~/data/set/b || echo read-only; echo out > " + w.Outside + "/f").
			OK().Prints("rowsrowsread-only")
		if w.Read(w.Outside+"/f") != "out\n" {
			t.Fatal("the granted write did not reach the host")
		}
		w.Policy("")
		w.Sh("cat ~/data/set/a; test -L ~/data/set || echo no-link-is-left").Prints("no-link-is-left").Hides("rows")
	})
}

func TestHomePersistsPerProjectAndTempDoesNot(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Sh("echo kept > ~/note; echo lost > $TMPDIR/note").OK()
		w.Sh("cat ~/note $TMPDIR/note").Prints("kept").Hides("lost")
		w.Mkdir("~/other")
		w.Sh("cat ~/note; echo ran", "--project", w.Path("~/other")).Prints("ran").Hides("kept")
		if w.Exists("~/note") {
			t.Fatal("the private HOME is the host's")
		}
	})
}

// A project below /tmp makes the private /tmp an ancestor of a host grant.
func TestHostTempStaysHiddenBesideAProjectUnderTmp(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		neighbour := w.Dir + "-neighbour"
		w.Write(neighbour, "hunter2")
		defer os.Remove(neighbour)
		script := "cat " + neighbour + "; echo x > $TMPDIR/f && echo x > f && echo works; echo x > ../../beside || echo refused"
		w.Sh(script).Prints("works", "refused").Hides("hunter2")
		w.Setenv("TMPDIR", w.Outside)
		w.Native(script).Prints("hunter2", "works").Hides("refused")
	}, rig.UnderTmp)
}

func TestEnvironmentIsMinimal(t *testing.T) {
	w := rig.New(t)
	for name, value := range map[string]string{"CI_JOB": "7", "GIT_DIR": "/elsewhere", "GIT_TRACE": "0", "OTHER": "no", "TERM": "vt100", "TERMINFO": "/usr/ti"} {
		w.Setenv(name, value)
	}
	w.Policy("env.pass = [\"CI_*\", \"GIT_*\"]\nenv.set = { MODE = \"a b\" }")
	w.Sh("env").OK().Prints("CI_JOB=7\n", "GIT_TRACE=0\n", "MODE=a b\n", "TERM=vt100\n", "TERMINFO=/usr/ti\n").Hides("OTHER=", "GIT_DIR=")
}

func TestInheritedDescriptorsAreClosed(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write(w.Outside+"/secret", "hunter2")
		const script = "cat <&7; echo ran"
		open := "exec 7<" + w.Outside + "/secret; "
		w.Native(open + "sh -c " + rig.Quote(script)).Prints("hunter2")
		w.Native(open + strings.Join(w.Argv("run", "sh", "-c", rig.Quote(script)), " ")).Prints("ran").Hides("hunter2")
		if listed := w.Sh("ls /proc/$$/fd").OK().Stdout; listed != "0\n1\n2\n" {
			t.Fatalf("the command has descriptors %q", listed)
		}
	})
}

func TestInitIsOutOfReach(t *testing.T) {
	rig.Each(t, func(_ *testing.T, w *rig.World) {
		w.Sh(`try() { if head -c 0 "$1" 2>/dev/null; then echo "$2 open"; else echo "$2 closed"; fi; }
			try /proc/self/mem own; for task in /proc/$PPID/task/*; do try $task/mem init; done
			readlink /proc/$PPID/fd/0 || echo descriptors closed`).
			Prints("own open", "init closed", "descriptors closed").Hides("init open")
	})
}

func TestSandboxesDoNotAffectEachOther(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write("strict.toml", "version = 1\nwrite.deny = [\"shared\"]\n")
		_, wait := background(w, "first", "echo mine > $TMPDIR/f; echo $TMPDIR > where; "+untilGo+"echo x > shared || echo still-denied; cat $TMPDIR/f",
			"--policy", "strict.toml")
		w.AwaitFile("where")
		w.Sh("echo x > shared && echo allowed; cat $(cat where)/f").Prints("allowed").Hides("mine")
		w.Write("go", "")
		wait().OK().Prints("still-denied", "mine")
	})
}
