//go:build integration

package launch

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func TestPostureDenyRefusesWithoutLandlock(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Without = append(w.Without, rig.Landlock)
		w.Sh("echo ran", "--posture", "deny").Exits(125).Says("refusing to start", "Landlock").Hides("ran\n")
		if left := runtimeFiles(w); len(left) > 0 || w.Exists("~/.local/state/paddock/projects") {
			t.Fatalf("a refusal left state: %v", left)
		}
		w.Without = w.Without[:len(w.Without)-1]
		w.Sh("echo ran", "--posture", "deny").OK().Prints("ran")
	})
}

func TestLostProtectionsAreNamedEvenWhenQuiet(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Listener))
	w.Write("package.json", "{}")
	w.Git()
	const script = "echo x > package.json || echo refused; echo x > .git/hooks/pre-commit || echo hooks-refused; mv .git moved || echo pinned; git commit -q --allow-empty -m ok"
	w.Sh(script, "--quiet", "--report", w.Outside+"/report").OK().Prints("refused\nhooks-refused\npinned").Says("protected config", "degraded")
	if report := decode[sandbox.Report](t, w.Read(w.Outside+"/report")); report.Fence != "degraded" {
		t.Fatalf("the report says %q", report.Fence)
	}
	w.Sh("echo ran", "--strict").Exits(125).Says("protected config").Hides("ran\n")
	// Posture deny alone grants no write, and then mounts are enough.
	w.Policy(`write.allow = ["."]`)
	w.Sh("echo ran", "--posture", "deny").Exits(125).Says("protected config").Hides("ran\n")

	// What the kernel cannot stop here, the gate reports.
	w.Sh("echo x > lefthook.yml").Exits(123).Says("lefthook.yml")
}

func TestMountsAloneStillFence(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Landlock))
	w.Write("~/.ssh/key", "hunter2")
	w.Sh("cat "+w.Path("~/.ssh/key")+"; touch f && echo works; touch /dev/x || touch "+w.Outside+"/f || echo refused; touch lefthook.yml || echo protected").
		OK().Prints("works", "refused", "protected").Hides("hunter2")
}

func TestAUsersDenyThatCannotBeEnforcedRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		without []rig.Feature
		rule    string
	}{
		"read deny without mounts or the broker": {[]rig.Feature{rig.Namespaces, rig.Listener}, `read.deny = ["**/.env"]`},
		"write deny without the broker":          {[]rig.Feature{rig.Listener}, `write.deny = ["**/guard.txt"]`},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			w.Policy(c.rule)
			w.Sh("echo ran").OK().Prints("ran")
			w.Without = c.without
			w.Sh("echo ran").Exits(125).Says("refusing to start", "policy.toml:2").Hides("ran\n")
		})
	}
}

func TestStartUpCheckCatchesAFenceThatIsNotThere(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Sh("echo ran").OK().Prints("ran")
		w.Without = append(w.Without, rig.Honesty)
		w.Sh("echo ran").Exits(125).Says("the fence does not hold").Hides("ran\n")
	})
}

// Ubuntu 24.04 creates the user namespace, and then refuses its use.
func TestUnusableNamespacesFallBack(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Mounts))
	w.Sh("touch f && echo works; touch "+w.Outside+"/f || echo refused", "--strict").OK().Prints("works", "refused")
	w.Paddock("doctor").OK().Prints("namespaces    no", "to have them")
}

func init() {
	// As in a container, a mount over part of /proc makes the kernel refuse a fresh one.
	rig.Workload("covered-proc", func(args []string) error {
		runtime.LockOSThread()
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		if err := unix.Mount("/dev/null", "/proc/uptime", "", unix.MS_BIND, ""); err != nil {
			return err
		}
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: rig.UID, Gid: rig.UID}}
		return cmd.Run()
	})
}

func TestRefusedFreshProcKeepsTheOtherNamespaces(t *testing.T) {
	w := rig.New(t)
	const script = "for ns in user mnt net ipc uts; do readlink /proc/self/ns/$ns; done"
	host := w.Native(script).OK().Stdout
	cmd := w.Program(rig.Self(), append([]string{"covered-proc"}, w.Argv("run", "--strict", "sh", "-c",
		script+"; [ $PPID != 1 ] && echo host-pids; cat /proc/$$/comm; touch f && echo works; touch lefthook.yml || echo protected")...)...)
	cmd.SysProcAttr.Credential = nil
	var namespaces [5]string
	if _, err := fmt.Sscan(host, &namespaces[0], &namespaces[1], &namespaces[2], &namespaces[3], &namespaces[4]); err != nil {
		t.Fatal(err)
	}
	w.Run(cmd).OK().Prints("mnt:[", "net:[", "host-pids\nsh\nworks\nprotected").Hides(namespaces[:]...)
}

func TestDoctorTriesTheRealOperations(t *testing.T) {
	type findings struct {
		Strict bool
		Trials []struct {
			Name string
			OK   bool
		}
	}
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		if got := decode[findings](t, w.Paddock("doctor", "--json", "--strict").OK().Stdout); !got.Strict || len(got.Trials) < 4 {
			t.Fatalf("doctor found %+v", got)
		}
		w.Without = append(w.Without, rig.Honesty)
		w.Paddock("doctor", "--strict").Exits(1).Prints("failed", "the fence does not hold")
	})
}
