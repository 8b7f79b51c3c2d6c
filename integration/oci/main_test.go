//go:build integration

// Package oci tests paddock-oci directly and through podman and containerd, beside runc.
package oci

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// Engines write to /run, /var/lib and the root of the cgroup tree whatever they
// are told, so the tests run in three stages: the first builds and makes
// cgroups below its own, the second is pid 1 of namespaces in which those places
// are private, and the third is the rig.
const (
	stageVar    = "PADDOCK_TEST_OCI_STAGE"
	cgroupVar   = "PADDOCK_TEST_OCI_CGROUP"
	binariesVar = "PADDOCK_TEST_BINARIES"
	cgroupRoot  = "/sys/fs/cgroup"
	module      = "github.com/paddock-sandbox/paddock"
)

func TestMain(m *testing.M) {
	stage := os.Getenv(stageVar)
	if stage == "rig" || filepath.Base(os.Args[0]) == "workload" {
		rig.Main(m)
	}
	run := runOutermost
	if stage == "init" {
		run = runAsInit
	}
	code, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "oci tests:", err)
		code = 2
	}
	os.Exit(code)
}

func nextStage(env ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Args[0] = os.Args[0]
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func runOutermost() (code int, err error) {
	if os.Geteuid() != 0 {
		return 0, errors.New("container engines need root; `make test` uses sudo")
	}
	binaries, err := os.MkdirTemp("/var/tmp", "paddock-oci-test-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(binaries)
	if err := build(binaries); err != nil {
		return 0, err
	}
	hierarchies, err := ownCgroups()
	if err != nil {
		return 0, err
	}
	name := filepath.Base(binaries)
	for _, h := range hierarchies {
		dir := filepath.Join(h.own, name)
		if err := makeCgroup(dir); err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, removeCgroups(dir)) }()
	}
	cmd := nextStage(stageVar+"=init", cgroupVar+"="+name, binariesVar+"="+binaries)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // stay to clean up
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

// build takes what is prebuilt, and builds the rest.
func build(dir string) error {
	for program, cgo := range map[string]string{"paddock": "0", "paddock-oci": "1"} {
		cmd := exec.Command("go", "build", "-tags", "seccomp", "-o", dir, module+"/cmd/"+program)
		cmd.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
		if prebuilt := os.Getenv(binariesVar); prebuilt != "" {
			if path, err := exec.LookPath(filepath.Join(prebuilt, program)); err == nil {
				cmd = exec.Command("cp", path, dir)
			}
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", program, err, out)
		}
	}
	return nil
}

// hierarchy is one mounted cgroup tree, and this process's place in it.
type hierarchy struct{ mountpoint, fsType, options, own string }

func ownCgroups() ([]hierarchy, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	var found []hierarchy
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		controller, _, _ := strings.Cut(fields[1], ",")
		at := slices.IndexFunc(mounts, func(m *mountinfo.Info) bool {
			return controller == "" && m.FSType == "cgroup2" || slices.Contains(strings.Split(m.VFSOptions, ","), controller)
		})
		if at >= 0 {
			m := mounts[at]
			found = append(found, hierarchy{m.Mountpoint, m.FSType, fields[1], filepath.Join(m.Mountpoint, strings.TrimPrefix(fields[2], m.Root))})
		}
	}
	return found, err
}

func makeCgroup(dir string) error {
	err := os.Mkdir(dir, 0o755)
	// A version 1 cpuset starts with no CPUs.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		if inherited, missing := os.ReadFile(filepath.Join(dir, "..", file)); missing == nil && exists(filepath.Join(dir, "tasks")) {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), inherited, 0))
		}
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func cgroupsBelow(top string) (dirs []string) {
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}

func removeCgroups(top string) (err error) {
	for range 100 {
		err = nil
		for _, dir := range slices.Backward(cgroupsBelow(top)) {
			err = errors.Join(err, os.Remove(dir))
		}
		if err == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}

func runAsInit() (int, error) {
	runtime.LockOSThread() // the cgroup namespace is this thread's
	if err := errors.Join(isolateCgroups(), isolateFolders()); err != nil {
		return 0, err
	}
	cmd := nextStage(stageVar + "=rig")
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if pid == cmd.Process.Pid {
			thaw()
			return status.ExitStatus(), nil
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
}

// thaw lets the namespace end though a failed test left a container paused.
func thaw() {
	for _, dir := range cgroupsBelow(filepath.Join(cgroupRoot, "freezer")) {
		_ = os.WriteFile(filepath.Join(dir, "freezer.state"), []byte("THAWED"), 0)
	}
}

// isolateCgroups makes the tests' own cgroups the root of every hierarchy.
func isolateCgroups() error {
	hierarchies, err := ownCgroups()
	for _, h := range hierarchies {
		err = errors.Join(err, os.WriteFile(filepath.Join(h.own, os.Getenv(cgroupVar), "cgroup.procs"), []byte("0"), 0))
	}
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Unshare(unix.CLONE_NEWCGROUP), unix.Unmount(cgroupRoot, unix.MNT_DETACH)); err != nil {
		return err
	}
	unified := hierarchies[0].mountpoint == cgroupRoot
	if !unified {
		err = mount("tmpfs", cgroupRoot, "mode=755")
	}
	for _, h := range hierarchies {
		err = errors.Join(err, mount(h.fsType, h.mountpoint, h.options))
	}
	if unified && err == nil {
		// A version 2 cgroup hands controllers down only if it holds no process.
		leaf := filepath.Join(cgroupRoot, "tests")
		err = errors.Join(os.Mkdir(leaf, 0o755), os.WriteFile(filepath.Join(leaf, "cgroup.procs"), []byte("0"), 0))
	}
	return err
}

func isolateFolders() error {
	const upper, work = "/run/etc/upper", "/run/etc/work"
	ids := fmt.Appendf(nil, "%s:100000:65536\n", rig.UserName)
	err := errors.Join(
		mount("proc", "/proc", ""),
		mount("tmpfs", "/run", "mode=755"), mount("tmpfs", "/var/lib", "mode=755"), mount("tmpfs", "/dev/shm", ""),
		os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755),
		mount("overlay", "/etc", "lowerdir=/etc,upperdir="+upper+",workdir="+work),
	)
	if err != nil {
		return err
	}
	return errors.Join(
		mount("tmpfs", "/etc/paddock", "mode=755"), mount("tmpfs", "/etc/cni", "mode=755"),
		os.WriteFile("/etc/subuid", ids, 0o644), os.WriteFile("/etc/subgid", ids, 0o644),
	)
}

func mount(fsType, target, options string) error {
	if err := errors.Join(os.MkdirAll(target, 0o755), unix.Mount(fsType, target, fsType, 0, options)); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", fsType, target, err)
	}
	return nil
}
