//go:build integration

package sandbox_test

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// TestMain runs the examples in an empty project, with a fresh HOME and paddock on PATH.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "paddock-examples-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-o", filepath.Join(dir, "bin")+"/", "../../cmd/paddock")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	project := filepath.Join(dir, "project")
	err = errors.Join(build.Run(), os.Mkdir(project, 0o700), os.Chdir(project))
	os.Clearenv()
	if err := errors.Join(err, os.Setenv("HOME", dir), os.Setenv("PATH", dir+"/bin:/usr/bin:/bin")); err != nil {
		log.Panic(err)
	}
	m.Run()
}
