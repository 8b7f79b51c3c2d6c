//go:build integration

package launch

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// background starts a script in a named sandbox, and returns once it runs.
func background(w *rig.World, name, script string, flags ...string) (pid int, wait func() rig.Result) {
	w.TB.Helper()
	cmd := w.ShCommand("touch "+name+".up; "+script, append([]string{"--name", name}, flags...)...)
	wait = w.Start(cmd)
	w.AwaitFile(name + ".up")
	return cmd.Process.Pid, wait
}

// untilGo is a script's way to wait for the test.
const untilGo = "until [ -e go ]; do sleep 0.02; done; "

func decode[T any](tb testing.TB, text string) (value T) {
	tb.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		tb.Fatalf("%v in %q", err, text)
	}
	return value
}

type process struct {
	pid, parent int
	state, args string
}

func processes() (list []process) {
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) < 2 {
			continue
		}
		args, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "cmdline"))
		p := process{state: fields[0], args: strings.ReplaceAll(string(args), "\x00", " ")}
		p.pid, _ = strconv.Atoi(filepath.Base(filepath.Dir(file)))
		p.parent, _ = strconv.Atoi(fields[1])
		list = append(list, p)
	}
	return list
}

// descendants lists a process's whole tree as the host sees it.
func descendants(root int) (tree []process) {
	all := processes()
	for queue := []int{root}; len(queue) > 0; queue = queue[1:] {
		for _, p := range all {
			if p.parent == queue[0] {
				tree, queue = append(tree, p), append(queue, p.pid)
			}
		}
	}
	return tree
}

func initOf(tb testing.TB, launcher int) int {
	tb.Helper()
	for _, p := range descendants(launcher) {
		if strings.HasPrefix(p.args, "paddock-init ") {
			return p.pid
		}
	}
	tb.Fatal("the launcher has no init")
	return 0
}

func alive(tree []process) (left []process) {
	for _, now := range processes() {
		for _, then := range tree {
			if now.pid == then.pid && now.state != "Z" {
				left = append(left, now)
			}
		}
	}
	return left
}

// runtimeFiles lists the runtime folder, but for the one lock that all runs share.
func runtimeFiles(w *rig.World) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(w.Getenv("XDG_RUNTIME_DIR"), "paddock"))
	for _, entry := range entries {
		if entry.Name() != "broker.lock" {
			names = append(names, entry.Name())
		}
	}
	return names
}
