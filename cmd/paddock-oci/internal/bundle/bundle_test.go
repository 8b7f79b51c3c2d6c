//go:build cgo

package bundle

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
)

func TestExampleLoadsAndIsNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	if err := WriteExample(dir, true); err != nil {
		t.Fatal(err)
	}
	if spec, err := Load(dir); err != nil || len(spec.Linux.UIDMappings) != 1 {
		t.Fatalf("got %+v, %v", spec, err)
	}
	if err := WriteExample(dir, false); err == nil || !strings.Contains(err.Error(), "exists") {
		t.Fatalf("a second example gave %v", err)
	}
}

func TestRead(t *testing.T) {
	if p, err := Read[specs.Process]("f", strings.NewReader("\ufeff{\r\n\"cwd\": \"/\"}\r\n")); err != nil || p.Cwd != "/" {
		t.Errorf("a file with a BOM gave %+v, %v", p, err)
	}
	for text, want := range map[string]string{"{\n\n,": "f:3", `{"cwd": 1}`: "cwd", strings.Repeat(" ", maxDocument+1): "limit"} {
		if _, err := Read[specs.Process]("f", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestExecStartsFromTheContainersProcess(t *testing.T) {
	base := specs.Process{Args: []string{"main"}, Cwd: "/work", Env: []string{"A=1"}, Terminal: true, User: specs.User{UID: 1, GID: 2}}
	p, err := ProcessRequest{Args: []string{"--", "ls"}, Env: []string{"B=2"}, User: "7", Capabilities: []string{"CAP_KILL"}}.Process(base)
	if err != nil {
		t.Fatal(err)
	}
	if p.Args[0] != "ls" || p.Cwd != "/work" || p.Terminal || p.User.UID != 7 || p.User.GID != 2 ||
		!slices.Equal(p.Env, []string{"A=1", "B=2"}) || len(p.Capabilities.Effective) != 1 || len(p.Capabilities.Ambient) != 0 {
		t.Errorf("got %+v", p)
	}
	for _, bad := range []ProcessRequest{{}, {Args: base.Args, User: "root"}, {Args: base.Args, User: "1:"}, {Args: base.Args, Cwd: "work"}} {
		if _, err := bad.Process(base); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"root": {"path": "r"}, "linux": {}, "process": {"cwd": "/", "args": ["sh"], "rlimits": [{"type": "RLIMIT_AS"}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		spec, err := Read[specs.Spec]("f", bytes.NewReader(data))
		if err != nil || check(spec) != nil {
			return
		}
		if p, err := Convert(spec.Process); err == nil && len(p.Args) == 0 {
			t.Error("a process with no command passed the checks")
		}
	})
}
