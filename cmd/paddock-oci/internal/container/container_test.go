package container

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRecordVersions(t *testing.T) {
	r, err := readRecord("testdata/current")
	if err != nil || !r.Fenced || r.Limits.Pids != 200 || r.Process.Cwd != "/work" || r.Poststart[0].Path != "/bin/true" || r.Cgroup.Name != "box" {
		t.Errorf("got %+v, %v", r, err)
	}
	if _, err := readRecord("testdata/future"); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a future record gave %v", err)
	}
}

func TestParseSignal(t *testing.T) {
	for text, want := range map[string]unix.Signal{"9": unix.SIGKILL, "0": 0, "37": 37, "term": unix.SIGTERM, "SIGHUP": unix.SIGHUP} {
		if got, err := ParseSignal(text); err != nil || got != want {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "65", "SIG", "NOPE"} {
		if _, err := ParseSignal(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestKeepRows(t *testing.T) {
	got, err := keepRows("UID PID CMD\nroot 1 init\nme 12 sh \x1b[2J\n12 123 other\n", []int{12})
	if err != nil || !strings.HasPrefix(got, "UID PID CMD\nme 12 sh") || strings.Count(got, "\n") != 2 || strings.Contains(got, "\x1b") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhoseSystemd(t *testing.T) {
	for name, c := range map[string]struct {
		euid, owner int
		err         error
		want        bool
	}{
		"ordinary user":   {1000, -1, os.ErrNotExist, true},
		"rootless engine": {0, 1000, nil, true},
		"nested system":   {0, 0, nil, false},
		"no session bus":  {0, -1, os.ErrNotExist, false},
	} {
		if got := usersSystemd(c.euid, func() (int, error) { return c.owner, c.err }); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
