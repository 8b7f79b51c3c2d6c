package fence

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-sandbox/paddock/policy"
)

func TestPauseNeedsTheContainersOwnID(t *testing.T) {
	own, other := strings.Repeat("a", 64), strings.Repeat("b", 64)
	for engine, keys := range map[string]struct{ kind, id string }{
		"containerd": {"io.kubernetes.cri.container-type", "io.kubernetes.cri.sandbox-id"},
		"CRI-O":      {"io.kubernetes.cri-o.ContainerType", "io.kubernetes.cri-o.SandboxID"},
	} {
		// CRI-O gives every container its own id under this key, and lets a pod's annotations replace the type.
		claiming := func(kind, id string) map[string]string {
			return map[string]string{keys.kind: kind, keys.id: id, "io.kubernetes.cri-o.ContainerID": own}
		}
		if !IsPause(own, claiming("sandbox", own)) || IsPause(own, claiming("sandbox", other)) || IsPause(own, claiming("container", own)) {
			t.Errorf("%s: the type and the id do not decide", engine)
		}
		if IsPause("agent", claiming("sandbox", "agent")) {
			t.Errorf("%s: an id that an image can guess lifts the policy", engine)
		}
	}
}

func TestRequestIsWhatPaddockReads(t *testing.T) {
	if f, err := New(nil, nil, nil); f != nil || err != nil {
		t.Fatalf("no policy gave %v, %v", f, err)
	}
	operator, err := policy.Parse("oci.toml", []byte("version = 1\nenv.pass = [\"HTTPS_PROXY\"]"))
	if err != nil {
		t.Fatal(err)
	}
	f, err := New(operator, map[string]string{Annotation: "version = 1"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	process := &libcontainer.Process{Args: []string{"sh"}, Env: []string{"HTTPS_PROXY=image", "ALL_PROXY=image", "A=1"}}
	handover, err := f.WrapFirst(process, nil, nil, nil)
	if err != nil || len(process.Env) > 0 {
		t.Fatalf("got %+v, %v", process, err)
	}
	got, _ := json.Marshal(handover.request)
	want, err := os.ReadFile("../../../../runtime/internal/outside/container/testdata/request.json")
	if err != nil || string(got)+"\n" != string(want) {
		t.Errorf("got %s, want %s (%v)", got, want, err)
	}
}

func TestDanglingOperatorFileIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "oci.toml")
	if document, err := ReadOperator("", []string{path}); document != nil || err != nil {
		t.Fatalf("no file gave %v, %v", document, err)
	}
	if err := os.Symlink("gone", path); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadOperator("", []string{path}); err == nil {
		t.Fatal("a dangling link was taken for no policy")
	}
}

func TestBundlesThatCannotHoldAPolicy(t *testing.T) {
	for want, edit := range map[string]func(*specs.Spec){
		"mount namespace": func(s *specs.Spec) { s.Linux.Namespaces = nil },
		"/proc":           func(s *specs.Spec) { s.Mounts = nil },
	} {
		spec := &specs.Spec{
			Root: &specs.Root{Path: t.TempDir()}, Process: &specs.Process{}, Mounts: []specs.Mount{{Type: "proc", Destination: "/proc"}},
			Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{{Type: specs.MountNamespace}}},
		}
		if err := Furnish(spec, "/paddock"); err != nil {
			t.Fatal(err)
		}
		edit(spec)
		if err := Furnish(spec, "/paddock"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
