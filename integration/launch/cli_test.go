//go:build integration

package launch

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func TestExitCodes(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write("plain", "echo no shebang")
		w.Sh("exit 7").Exits(7)
		w.Sh("kill -TERM $$").Exits(143)
		w.Paddock("run", "no-such-program").Exits(127).Says("no-such-program: not found")
		w.Paddock("run", "./plain").Exits(126).Says("cannot be run")
		w.Native("chmod +x plain").OK()
		w.Paddock("run", "./plain").OK().Prints("no shebang")
		w.Paddock("run").Exits(125).Says("name the command")
		w.Paddock("run", "--nonsense", "true").Exits(125).Says("--help")
		w.Paddock("run", "--posture", "maybe", "true").Exits(125).Says("allow, ask or deny")
		w.Paddock("run", "--name", "../x", "true").Exits(125).Says("cannot name a sandbox")
		w.Paddock("run", "--project", w.Home, "true").Exits(125).Says("home folder", "--project")
	})
}

func TestStreamsAndArgumentsAreTheCommands(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		const odd = "caf\xe9 --quiet $(x) \x1b[0m"
		cmd := w.Command("run", "sh", "-c", `cat; printf %s "$1"`, "sh", odd)
		cmd.Stdin = strings.NewReader("in\x00put ")
		if got := w.Run(cmd).OK().Stdout; got != "in\x00put "+odd {
			t.Fatalf("stdout is %q", got)
		}
	})
}

func TestDisclosureIsOneLine(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		if said := w.Sh("true").OK().Says("sandbox on", "is writable").Stderr; strings.Count(said, "\n") != 1 {
			t.Fatalf("want one line, got %q", said)
		}
		w.Sh("touch f || echo refused", "--posture", "deny").Prints("refused").Says("is read-only")
		if said := w.Sh("true", "--quiet").OK().Stderr; said != "" {
			t.Fatalf("--quiet printed %q", said)
		}
		w.Policy(`write.allow = ["reviews"]`)
		w.Sh("mkdir reviews && { touch f || echo refused; }").OK().Prints("refused").Says("is partly writable")
	})
}

func TestCommandStartsInTheCallersFolder(t *testing.T) {
	w := rig.New(t)
	w.Write("a/b/file", "")
	w.Git()
	cmd := w.ShCommand("pwd; touch ../../top")
	cmd.Dir = w.Path("a/b")
	w.Run(cmd).OK().Prints(w.Path("a/b") + "\n")
}

func TestReport(t *testing.T) {
	w := rig.New(t)
	w.Write(w.Outside+"/victim", "mine")
	w.Sh("touch lefthook.yml; ln -s "+w.Outside+"/victim report.json; exit 3", "--report", "report.json", "--name", "job").Exits(3)
	report := decode[sandbox.Report](t, w.Read("report.json"))
	if report.Version != 1 || report.Name != "job" || report.ExitCode != 3 || report.Fence != "applied" || len(report.Protections) != 8 ||
		len(report.Denials) != 1 || report.Denials[0].Target != w.Path("lefthook.yml") || report.PeakMemoryBytes == 0 || report.CPUSeconds == 0 {
		t.Fatalf("the report is %+v", report)
	}
	if w.Read(w.Outside+"/victim") != "mine" {
		t.Fatal("the report was written through the sandbox's link")
	}

	w.Sh("true", "--report", "report.json", "--role", "nobody").Exits(125)
	if report = decode[sandbox.Report](t, w.Read("report.json")); report.ExitCode != 125 || report.Fence != "none" || report.Failure == "" {
		t.Fatalf("the report of a refusal is %+v", report)
	}
	w.Sh("echo ran", "--report", "missing/report.json").Exits(125).Says("--report").Hides("ran")
}

func TestLongSocketPathsWork(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Setenv("XDG_RUNTIME_DIR", "")
		w.Setenv("XDG_STATE_HOME", w.Outside+"/"+strings.Repeat("long", 30))
		w.Sh("paddock probe f").OK().Prints("writable")
		if entries, _ := os.ReadDir(w.Project); len(entries) != 0 {
			t.Fatalf("the run left %v in the project", entries)
		}
	})
}
