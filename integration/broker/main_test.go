//go:build integration

// Package broker_test checks the write broker through the built paddock.
package broker_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// inside runs a workload in a sandbox.
func inside(w *rig.World, args ...string) rig.Result {
	w.TB.Helper()
	return w.Paddock(append([]string{"run", "--", rig.Self()}, args...)...)
}

// layers runs a test in both modes, and with namespaces but no Landlock behind the broker.
func layers(t *testing.T, test func(*testing.T, *rig.World)) {
	rig.Modes(t, test)
	if w := rig.New(t); w.Namespaces() {
		t.Run("no-landlock", func(t *testing.T) { test(t, rig.New(t, rig.Without(rig.Landlock))) })
	}
}

// fingerprint changes with any change to what is at the paths, since each moves the ctime.
func fingerprint(w *rig.World, paths ...string) string {
	var out strings.Builder
	for _, path := range paths {
		var st syscall.Stat_t
		err := syscall.Lstat(w.Path(path), &st)
		fmt.Fprintln(&out, path, err, st.Ino, st.Mode, st.Nlink, st.Size, st.Ctim)
	}
	return out.String()
}

// describeTree lists everything about a tree that does not depend on where and when it was made.
func describeTree(root string) (string, error) {
	var out strings.Builder
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		var st syscall.Stat_t
		if err != nil || syscall.Lstat(path, &st) != nil {
			return fmt.Errorf("cannot list %s", path)
		}
		var content []byte
		switch st.Mode & syscall.S_IFMT {
		case syscall.S_IFREG:
			content, _ = os.ReadFile(path)
		case syscall.S_IFLNK:
			target, _ := os.Readlink(path)
			content = []byte(strings.TrimPrefix(target, root))
		}
		const longAgo = 1e6
		attribute := make([]byte, 16)
		n, _ := syscall.Getxattr(path, "user.test", attribute)
		fmt.Fprintf(&out, "%s %o links=%d mtime=%d %q %q\n", strings.TrimPrefix(path, root), st.Mode, st.Nlink,
			min(st.Mtim.Sec, longAgo), content, attribute[:max(n, 0)])
		return nil
	})
	return out.String(), err
}

// sameLines fails at the first line that differs.
func sameLines(t *testing.T, native, sandboxed string) {
	t.Helper()
	want, got := strings.Split(native, "\n"), strings.Split(sandboxed, "\n")
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			t.Fatalf("line %d, after\n%s\nnative: %s\ninside: %s", i+1, strings.Join(want[max(i-5, 0):i], "\n"), want[i], got[i])
		}
	}
	if len(want) != len(got) {
		t.Fatalf("%d lines natively, %d inside", len(want), len(got))
	}
}
