//go:build integration

// Package everyday checks that ordinary work needs no configuration inside a sandbox.
package everyday

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// install makes a file or folder of this machine appear in the world, read-only.
func install(t *testing.T, w *rig.World, from, to string) {
	t.Helper()
	info, err := os.Stat(from)
	rig.Must(t, err)
	if to = w.Path(to); info.IsDir() {
		w.Mkdir(to)
	} else {
		w.Write(to, "")
	}
	rig.Must(t, unix.Mount(from, to, "", unix.MS_BIND, ""))
	t.Cleanup(func() { rig.Must(t, unix.Unmount(to, unix.MNT_DETACH)) })
	rig.Must(t, unix.Mount("", to, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
}

func realProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.EvalSymlinks(rig.Need(t, name))
	rig.Must(t, err)
	return path
}

func prependPath(w *rig.World, dir string) { w.Setenv("PATH", w.Path(dir)+":"+w.Getenv("PATH")) }

// registry serves a folder on loopback.
func registry(t *testing.T, dir string) *httptest.Server {
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return server
}

func allow(w *rig.World, server *httptest.Server) {
	w.Policy(`network.allow = ["` + server.Listener.Addr().String() + `"]`)
}

// staysUnchanged returns a check that nothing below some folders has been touched.
func staysUnchanged(t *testing.T, w *rig.World, dirs ...string) func() {
	var words []string
	for _, dir := range dirs {
		words = append(words, rig.Quote(w.Path(dir)))
	}
	dir := strings.Join(words, " ")
	list := func() string {
		return w.Native("find " + dir + ` -printf '%p %s %T@ %m\n' -type f -exec cksum {} + | sort`).OK().Stdout
	}
	before := list()
	return func() {
		t.Helper()
		if after := list(); after != before || before == "" {
			t.Errorf("%s was\n%s\nand is\n%s", dir, before, after)
		}
	}
}

// hidesSecrets checks that the files hold SECRET on the host, and that neither they,
// the private HOME nor the environment show it inside.
func hidesSecrets(w *rig.World, files ...string) {
	w.TB.Helper()
	// Go's and Node's own sources lie in HOME too, and have the word.
	script := `env; grep -rs --exclude-dir=sdk --exclude-dir=versions SECRET "$HOME"; `
	for _, file := range files {
		w.Native("cat " + rig.Quote(w.Path(file))).Prints("SECRET")
		script += "cat " + rig.Quote(w.Path(file)) + "; "
	}
	w.Sh(script + "echo ran").OK().Prints("ran").Hides("SECRET")
}
