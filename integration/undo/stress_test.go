//go:build integration

package undo

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// waiters has 50 processes wait to open a FIFO each, uses up the processes that are left, and then lets them through.
const waiters = `
import os, time
for i in range(50): os.mkfifo(f"f{i}")
started, hogs = [], 0
for i in range(50):
    try:
        if os.fork() == 0:
            os.write(os.open(f"f{i}", os.O_WRONLY), b"x"); os._exit(0)
        started.append(i)
    except BlockingIOError: pass
r, w = os.pipe()
try:
    while True:
        if os.fork() == 0:
            os.close(w); os.read(r, 1); os._exit(0)
except BlockingIOError: print("used up")
time.sleep(0.5)
for i in range(20): open(f"plain{i}", "w").close()
print("through", sum(open(f"f{i}").read() == "x" for i in started) == len(started) > 20)
`

func TestUsingUpTheProcessesCrashesNothing(t *testing.T) {
	rig.Need(t, "python3")
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		// The limit counts all of a user's processes, so this user has no others.
		w.UID = 54400
		chown := w.Program("chown", "-R", fmt.Sprintf("%d:%[1]d", w.UID), w.Dir)
		chown.SysProcAttr = nil
		w.Run(chown).OK()
		w.Run(w.Program("prlimit", append([]string{"--nproc=80"}, w.Argv("run", "--", "python3", "-c", waiters)...)...)).
			OK().Prints("used up", "through True").Says("files changed")
	})
}

func TestHugeInputIsRefusedClearly(t *testing.T) {
	w := rig.New(t)
	long := strings.Repeat("a/", 30_000) + "x"
	hook := func(tool, key, value string) rig.Result {
		payload, err := json.Marshal(map[string]any{"tool_name": tool, "tool_input": map[string]string{key: value}, "cwd": w.Project})
		rig.Must(t, err)
		cmd := w.Command("hook")
		cmd.Stdin = strings.NewReader(string(payload))
		return w.Run(cmd).Hides("goroutine", "no answer")
	}
	hook("Write", "file_path", "a/x").OK()
	hook("Bash", "command", "echo $(echo $(echo x))").OK()
	hook("Write", "file_path", long).Exits(2).Says("the path is too long")
	hook("Bash", "command", "cd "+long+" && rm x").Exits(2).Says("the path is too long")
	hook("Bash", "command", "echo "+strings.Repeat("$(", 100_000)).Exits(2).Says("too deeply")
	hook("Bash", "command", "echo $(("+strings.Repeat("1+", 300_000)+"1))").Exits(2).Says("too deeply")
	hook("Bash", "command", "sh -c '"+strings.Repeat("{ ", 100_000)+"'").Exits(2).Says("too deeply")
	w.Paddock("why", "run", strings.Repeat("$(", 50_000)).Exits(125).Says("too deeply")
	w.Paddock("why", "write", long).Exits(125).Says("the path is too long")
	w.Paddock("probe", long).OK().Prints("unknown", "the path is too long")
	w.Paddock("run", "--", "paddock", "probe", long).OK().Prints("unknown", "the path is too long")
	w.Paddock("diff", long).Exits(125).Says("does not exist")
}

func TestAStateFolderThatCannotBeWrittenIsNamed(t *testing.T) {
	w := rig.New(t)
	w.Paddock("plan").OK()
	w.Sh("true").OK()
	state := w.Path("~/.local/state/paddock")
	w.Native("chmod -R a-w " + state).OK()
	w.Sh("true").Exits(125).Says(state)
	w.Paddock("plan").Exits(125).Says("no run can keep its state in " + state + ": permission denied")
	rig.Must(t, os.Chmod(state, 0o700))
	w.Paddock("plan").Exits(125).Says(state + "/projects")
}
