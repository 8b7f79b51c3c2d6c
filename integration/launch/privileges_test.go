//go:build integration

package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// threadStatus maps the numeric fields of each thread's status file, read as hexadecimal.
func threadStatus(t *testing.T, pid int) (threads []map[string]uint64) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			continue // a worker has retired
		}
		fields := map[string]uint64{}
		for line := range strings.Lines(string(content)) {
			name, value, _ := strings.Cut(line, ":")
			fields[name], _ = strconv.ParseUint(strings.TrimSpace(value), 16, 64)
		}
		threads = append(threads, fields)
	}
	if len(threads) < 3 {
		t.Fatalf("process %d has %d threads", pid, len(threads))
	}
	return threads
}

func TestInitKeepsOnlyWhatItNeeds(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		launcher, wait := background(w, "box", untilGo)
		outer := threadStatus(t, launcher)[0]
		if w.UID == 0 && outer["CapEff"]&(1<<unix.CAP_SYS_ADMIN) == 0 {
			t.Fatal("the control failed: root's launcher shows no CAP_SYS_ADMIN")
		}
		var needed uint64
		if w.Namespaces() {
			needed = 1<<unix.CAP_SYS_PTRACE | 1<<unix.CAP_NET_BIND_SERVICE
		}
		stacked := 0
		for _, thread := range threadStatus(t, initOf(t, launcher)) {
			if held := thread["CapEff"] | thread["CapPrm"]; held&^needed != 0 || thread["CapInh"]|thread["CapAmb"] != 0 {
				t.Errorf("a thread keeps %#x, and passes on %#x", held, thread["CapInh"]|thread["CapAmb"])
			}
			// An ordinary user cannot change the bounding set outside a namespace.
			if thread["CapBnd"]&(1<<unix.CAP_SYS_ADMIN) != 0 && (w.Namespaces() || w.UID == 0) {
				t.Error("a thread has CAP_SYS_ADMIN in its bounding set")
			}
			own := thread["Seccomp_filters"] - outer["Seccomp_filters"]
			if thread["NoNewPrivs"] != 1 || thread["Seccomp"] != unix.SECCOMP_MODE_FILTER || own == 0 {
				t.Errorf("a thread has no_new_privs %d and %d filters of its own", thread["NoNewPrivs"], own)
			}
			if own > 1 {
				stacked++
			}
		}
		if stacked < 2 {
			t.Errorf("%d threads have a second filter; the forking thread and the broker's should", stacked)
		}
		w.Write("go", "")
		wait().OK()
	})
}

func TestTheSandboxEndsWithItsMounter(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Listener))
	w.Write(".env", "hunter2")
	w.Policy(`read.deny = [".env"]`)
	launcher, wait := background(w, "box", untilGo)
	rig.Await(t, "the mounter", func() bool {
		for _, p := range descendants(launcher) {
			if strings.HasPrefix(p.args, "paddock-mounter") {
				return unix.Kill(p.pid, unix.SIGKILL) == nil
			}
		}
		return false
	})
	wait().Exits(125).Says("keeps denied files hidden, has ended")
}
