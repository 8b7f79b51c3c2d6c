//go:build integration

// Package rig runs the built binaries against the real kernel, in worlds that
// share nothing with the machine's own user: no environment, settings or network.
package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	// stageVar carries the scratch folder to the isolated copy of the test binary.
	stageVar = "PADDOCK_TEST_SCRATCH"
	// binariesVar names a folder of prebuilt binaries, in place of building paddock.
	binariesVar = "PADDOCK_TEST_BINARIES"
	// toolsVar names the folder where `make` keeps the agent CLIs and other tools.
	toolsVar = "PADDOCK_TEST_TOOLS"

	// base is where the scratch folder appears to the tests. It is outside
	// /tmp because real homes are, and the sandbox treats /tmp specially.
	base = "/srv"

	// UID is the ordinary user's id and group id. It exists only in the tests' mount namespace.
	UID = 54321
	// UserName is the ordinary user's name.
	UserName = "tester"
)

// Main is every integration package's TestMain. It runs the tests in private
// mount and network namespaces, where only loopback exists.
func Main(m *testing.M) {
	runWorkload()
	scratch := os.Getenv(stageVar)
	if scratch == "" {
		code, err := runIsolated()
		exitOn(err)
		os.Exit(code)
	}
	exitOn(furnish(scratch))
	os.Exit(m.Run())
}

// Bin is the folder that holds paddock and the test binary. It is on every world's PATH.
func Bin() string { return filepath.Join(base, "bin") }

// Binary is the path of the built paddock.
func Binary() string { return filepath.Join(Bin(), "paddock") }

// Tools is the tool cache of `make`, readable by the ordinary user.
func Tools() string { return filepath.Join(base, "tools") }

// Need returns the path of a program, and fails the test if the machine lacks it.
func Need(tb testing.TB, program string) string {
	tb.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		tb.Fatalf("this test needs %s, which `make test` installs: %v", program, err)
	}
	return path
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		os.Exit(2)
	}
}

func runIsolated() (int, error) {
	if os.Geteuid() != 0 {
		return 0, errors.New("the integration tests switch users and make namespaces, so they need root; `make test` uses sudo")
	}
	scratch, err := os.MkdirTemp("/var/tmp", "paddock-test-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	if err := stock(scratch); err != nil {
		return 0, err
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Args[0] = os.Args[0]
	cmd.Env = append(os.Environ(), stageVar+"="+scratch)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	// The copy gets the terminal's interrupt too; this process stays to clean up.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

// stock puts the binaries where the ordinary user can run them.
func stock(scratch string) error {
	bin := filepath.Join(scratch, "bin")
	if err := errors.Join(os.Chmod(scratch, 0o755), os.Mkdir(bin, 0o755), os.Mkdir(filepath.Join(scratch, "tools"), 0o755)); err != nil {
		return err
	}
	if err := copyProgram("/proc/self/exe", filepath.Join(bin, workloadProgram)); err != nil {
		return err
	}
	prebuilt := os.Getenv(binariesVar)
	if prebuilt == "" {
		build := exec.Command("go", "build", "-o", bin, "github.com/paddock-sandbox/paddock/cmd/paddock")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building paddock: %w\n%s", err, out)
		}
		return nil
	}
	entries, err := os.ReadDir(prebuilt)
	for _, entry := range entries {
		err = errors.Join(err, copyProgram(filepath.Join(prebuilt, entry.Name()), filepath.Join(bin, entry.Name())))
	}
	return err
}

func copyProgram(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o755)
}

// furnish runs inside the private namespaces, so the host sees none of its mounts.
func furnish(scratch string) error {
	if err := loopbackUp(); err != nil {
		return err
	}
	if tools := toolCache(); tools != "" {
		if err := bind(tools, filepath.Join(scratch, "tools")); err != nil {
			return err
		}
	}
	if err := showGo(scratch); err != nil {
		return err
	}
	for file, line := range map[string]string{
		"/etc/passwd": fmt.Sprintf("%s:x:%d:%[2]d::/nonexistent:/bin/bash\n", UserName, UID),
		"/etc/group":  fmt.Sprintf("%s:x:%d:\n", UserName, UID),
	} {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		extended := filepath.Join(scratch, filepath.Base(file))
		if err := os.WriteFile(extended, []byte(strings.TrimRight(string(content), "\n")+"\n"+line), 0o644); err != nil {
			return err
		}
		if err := bind(extended, file); err != nil {
			return err
		}
	}
	return bind(scratch, base)
}

// showGo puts the Go toolchain on the worlds' PATH, if it is somewhere that the ordinary user may not reach.
func showGo(scratch string) error {
	program, err := exec.LookPath("go")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil || strings.HasPrefix(program, "/usr/") {
		return nil //nolint:nilerr // The tests that need Go say so.
	}
	root := filepath.Join(scratch, "go")
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	return bind(filepath.Dir(filepath.Dir(program)), root)
}

func toolCache() string {
	dir := os.Getenv(toolsVar)
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(cache, "paddock-dev")
	}
	if _, err := os.Stat(dir); err != nil {
		return ""
	}
	return dir
}

func bind(from, to string) error {
	if err := unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("bind %s on %s: %w", from, to, err)
	}
	return nil
}

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
