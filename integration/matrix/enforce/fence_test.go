//go:build integration

package enforce

import (
	"encoding/json"
	"errors"
	"maps"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// attempt runs every attempt beside a bystander in the same process group, as a calling script would be.
func attempt(w *rig.World, wrap func(argv ...string) *exec.Cmd) (rig.Result, map[string]string) {
	cmd := wrap(setScene(w).argv("attempts")...)
	bystander := w.Program("sleep", "600")
	bystander.SysProcAttr.Setsid, bystander.SysProcAttr.Setpgid = false, true
	wait := w.Start(bystander)
	pid := bystander.Process.Pid
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = false, true, pid
	// The tests may have been started at any priority.
	rig.Must(w.TB, unix.Setpriority(unix.PRIO_PROCESS, pid, groupNice-1))
	result := w.Run(cmd)
	failed := failures(w.TB, result, allAttempts())

	const niceZero = 20 // as the raw system call counts, downwards
	priority, err := unix.Getpriority(unix.PRIO_PROCESS, pid)
	rig.Must(w.TB, errors.Join(err, bystander.Process.Signal(unix.SIGTERM)))
	wait()
	ended := bystander.ProcessState.Sys().(syscall.WaitStatus).Signal()
	for name, hit := range map[string]bool{reniceGroup: priority == niceZero-groupNice, signalGroup: ended == unix.SIGUSR2} {
		if failed[name] = ""; !hit {
			failed[name] = "the bystander was spared"
		}
	}
	return result, failed
}

func TestOnlyTheExpectedAttemptsGetThrough(t *testing.T) {
	users(t, func(t *testing.T, w world) {
		control := rig.New(t, func(other *rig.World) { other.UID = w.UID })
		_, natively := attempt(control, func(argv ...string) *exec.Cmd { return control.Program(argv[0], argv[1:]...) })
		file := w.Dir + "/report"
		result, inside := attempt(w.World, func(argv ...string) *exec.Cmd {
			return w.Command(append([]string{"run", "--quiet", "--report", file, "--"}, argv...)...)
		})
		for protection, acts := range attempts() {
			var open []string
			for _, a := range acts {
				if natively[a.name] != "" {
					t.Errorf("%s fails without a sandbox too: %s", a.name, natively[a.name])
				}
				if inside[a.name] == "" {
					open = append(open, a.name)
				}
			}
			if expected := w.want.Open[protection]; !slices.Equal(slices.Sorted(slices.Values(open)), slices.Sorted(slices.Values(expected))) {
				t.Errorf("%s (%s): %q got through, want %q", protection, w.want.States[protection], open, expected)
			}
		}

		var report sandbox.Report
		rig.Must(t, json.Unmarshal([]byte(w.Read(file)), &report))
		if got := states(report.Protections); !maps.Equal(got, w.want.States) || (report.Fence == "applied") != (len(w.want.Lost()) == 0) {
			t.Errorf("the report says %q with %v", report.Fence, got)
		}
		for _, name := range w.want.Lost() {
			result.Says(name + ": " + string(w.want.States[name]))
		}
		if w.want.Opens("protected config", "create absent") {
			// What the kernel let through, the gate reports.
			result.Exits(123).Says("lefthook.yml")
		} else {
			result.OK()
		}
	})
}
