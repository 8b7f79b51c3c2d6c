//go:build integration

package oci

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const (
	policyAnnotation = "io.github.paddock-sandbox.policy"
	plainPolicy      = "version = 1\n"
	workdir          = "/work"
)

func paddockOCI() string { return filepath.Join(rig.Bin(), "paddock-oci") }

var idCount atomic.Int64

func newID() string { return fmt.Sprintf("box%dx", idCount.Add(1)) }

// launch is a container whose working folder is the world's project.
type launch struct {
	id, runtime, policy string
	terminal, detach    bool
	// network shares the tests' own, which is loopback alone.
	network bool
	args    []string
}

func sh(script string) []string { return []string{"sh", "-c", script} }

// engine is a way to drive a runtime.
type engine interface {
	run(l launch) *exec.Cmd
	exec(l launch, terminal bool, args ...string) *exec.Cmd
	// control takes pause or resume.
	control(l launch, verb string)
	kill(l launch, signal string)
	// status is running, paused, stopped, or empty once removed.
	status(l launch) string
	remove(l launch)
}

func flagIf(given bool, flags ...string) []string {
	if given {
		return flags
	}
	return nil
}

type podman struct {
	w *rig.World
	// csv is set for the releases that read --annotation as one line of CSV.
	csv bool
}

func newPodman(w *rig.World) podman {
	rig.Need(w.TB, "podman")
	storage, settings := filepath.Join(w.Dir, "storage.conf"), filepath.Join(w.Dir, "containers.conf")
	w.Write(storage, fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = %q\nrootless_storage_path = %[1]q\nrunroot = %q\n", w.Dir+"/store", w.Dir+"/run/store"))
	w.Write(settings, fmt.Sprintf(`[containers]
netns = "none"
log_driver = "k8s-file"
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
tmp_dir = %q
`, w.Dir+"/run/libpod"))
	w.Setenv("CONTAINERS_STORAGE_CONF", storage)
	w.Setenv("CONTAINERS_CONF", settings)
	p := podman{w: w}
	p.csv = strings.Contains(w.Run(p.command(paddockOCI(), "run", "--help")).OK().Stdout, "--annotation strings")
	w.TB.Cleanup(func() { w.Run(p.command(paddockOCI(), "rm", "--all", "--force", "--time=0")) })
	p.load(imageName, nil)
	return p
}

func (p podman) load(name string, annotations map[string]string) {
	p.w.Run(p.command(paddockOCI(), "load", "--input", writeImage(p.w, name, annotations))).OK()
}

func (p podman) command(runtime string, args ...string) *exec.Cmd {
	return p.w.Program("podman", append([]string{"--runtime", runtime}, args...)...)
}

func (p podman) run(l launch) *exec.Cmd { return p.runImage(l, imageName) }

func (p podman) runImage(l launch, image string, flags ...string) *exec.Cmd {
	annotation := policyAnnotation + "=" + l.policy
	if p.csv {
		annotation = `"` + strings.ReplaceAll(annotation, `"`, `""`) + `"`
	}
	return p.command(l.runtime, slices.Concat(
		[]string{"run", "--pull=never", "--name", l.id, "--volume", p.w.Project + ":" + workdir, "--workdir", workdir}, flags,
		flagIf(l.policy != "", "--annotation", annotation),
		flagIf(l.network, "--network=host"), flagIf(l.terminal, "-it"), flagIf(l.detach, "--detach"), flagIf(!l.detach, "--rm"), []string{image}, l.args)...)
}

func (p podman) exec(l launch, terminal bool, args ...string) *exec.Cmd {
	return p.command(l.runtime, slices.Concat([]string{"exec"}, flagIf(terminal, "-it"), []string{l.id}, args)...)
}

func (p podman) control(l launch, verb string) {
	p.w.Run(p.command(l.runtime, strings.Replace(verb, "resume", "unpause", 1), l.id)).OK()
}

func (p podman) kill(l launch, signal string) {
	p.w.Run(p.command(l.runtime, "kill", "--signal", signal, l.id)).OK()
}

func (p podman) status(l launch) string {
	state := p.w.Run(p.command(l.runtime, "ps", "--all", "--filter", "name="+l.id, "--format", "{{.State}}")).OK().Stdout
	word, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(state)), " ")
	return strings.NewReplacer("up", "running", "exited", "stopped").Replace(word)
}

func (p podman) remove(l launch) { p.w.Run(p.command(l.runtime, "rm", l.id)).OK() }

type containerd struct {
	w      *rig.World
	socket string
}

// release is a major version of containerd: the system's 1, or the 2 that `make` builds.
type release int

// newContainerd starts a daemon with these further settings, and gives it the image.
func newContainerd(w *rig.World, major release, namespace, settings string) containerd {
	c, program := containerd{w, filepath.Join(w.Dir, "containerd.sock")}, "containerd"
	if major == 2 {
		dir := filepath.Join(rig.Tools(), "containerd-v2.4.3")
		program = filepath.Join(dir, program)
		w.Setenv("PATH", dir+":"+w.Getenv("PATH"))
		settings += "\n[plugins.\"io.containerd.nri.v1.nri\"]\ndisable = true"
	}
	config := filepath.Join(w.Dir, "containerd.toml")
	w.Write(config, fmt.Sprintf(`root = "%s/root"
state = "%[1]s/state"
%s
[grpc]
address = "%s"
[ttrpc]
address = "%[3]s.ttrpc"
[plugins."io.containerd.internal.v1.opt"]
path = "%[1]s/opt"
`, w.Dir, settings, c.socket))
	w.Setenv("CONTAINERD_ADDRESS", c.socket)
	w.Setenv("CONTAINERD_NAMESPACE", namespace)
	w.Setenv("CONTAINERD_SNAPSHOTTER", "native")
	daemon := w.Program(rig.Need(w.TB, program), "--config", config, "--log-level", "warn")
	wait := w.Start(daemon)
	w.TB.Cleanup(func() {
		_ = daemon.Process.Signal(unix.SIGTERM)
		if log := wait(); w.TB.Failed() {
			w.TB.Log(log)
		}
	})
	w.AwaitFile(c.socket)
	c.ctr(slices.Concat([]string{"images", "import"}, flagIf(major == 2, "--local"), []string{writeImage(w, imageName, nil)})...)
	return c
}

const withoutCRI = "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]"

func (c containerd) ctr(args ...string) string {
	c.w.TB.Helper()
	return c.w.Run(c.w.Program("ctr", args...)).OK().Stdout
}

func (c containerd) run(l launch) *exec.Cmd {
	return c.w.Program("ctr", slices.Concat(
		[]string{"run", "--runc-binary", l.runtime, "--seccomp", "--cwd", workdir, "--mount", "type=bind,options=rbind:rw,dst=" + workdir + ",src=" + c.w.Project},
		flagIf(l.policy != "", "--annotation", policyAnnotation+"="+l.policy),
		flagIf(l.network, "--net-host"), flagIf(l.terminal, "--tty"), flagIf(l.detach, "--detach", "--null-io"), flagIf(!l.detach, "--rm"), []string{imageName, l.id}, l.args)...)
}

func (c containerd) exec(l launch, terminal bool, args ...string) *exec.Cmd {
	return c.w.Program("ctr", slices.Concat([]string{"tasks", "exec", "--exec-id", newID()}, flagIf(terminal, "--tty"), []string{l.id}, args)...)
}

func (c containerd) control(l launch, verb string) { c.ctr("tasks", verb, l.id) }
func (c containerd) kill(l launch, signal string) {
	c.ctr("tasks", "kill", "--signal", "SIG"+signal, l.id)
}

func (c containerd) status(l launch) string {
	for row := range strings.Lines(c.ctr("tasks", "list")) {
		if fields := strings.Fields(row); fields[0] == l.id {
			return strings.ToLower(fields[2])
		}
	}
	return ""
}

func (c containerd) remove(l launch) {
	c.w.Run(c.w.Program("ctr", "tasks", "delete", l.id)) // exits with the task's status
	c.ctr("containers", "delete", l.id)
}

// eachEngine gives every way of driving a runtime a world of its own.
func eachEngine(t *testing.T, test func(t *testing.T, w *rig.World, e engine)) {
	for _, way := range []struct {
		name    string
		options []rig.Option
		start   func(w *rig.World) engine
	}{
		{"direct", []rig.Option{rig.AsRoot}, func(w *rig.World) engine { return direct{w} }},
		{"direct-rootless", nil, func(w *rig.World) engine { return direct{w} }},
		{"podman", []rig.Option{rig.AsRoot}, func(w *rig.World) engine { return newPodman(w) }},
		{"podman-rootless", nil, func(w *rig.World) engine { return newPodman(w) }},
		{"containerd", []rig.Option{rig.AsRoot}, func(w *rig.World) engine { return newContainerd(w, 1, "default", withoutCRI) }},
		{"containerd-2", []rig.Option{rig.AsRoot}, func(w *rig.World) engine { return newContainerd(w, 2, "default", withoutCRI) }},
	} {
		t.Run(way.name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t, way.options...)
			test(t, w, way.start(w))
		})
	}
}

// requireNoTrace fails if a cgroup or a runtime's state still bears the container's id.
func requireNoTrace(w *rig.World, id string) {
	w.TB.Helper()
	for _, dir := range slices.Concat(cgroupsBelow(cgroupRoot), cgroupsBelow(stateRoot(w))) {
		if filepath.Base(dir) == id {
			w.TB.Fatalf("%s was left behind", dir)
		}
	}
}

// freshProject empties the project, keeping the folder.
func freshProject(w *rig.World) {
	entries, err := os.ReadDir(w.Project)
	rig.Must(w.TB, err)
	for _, entry := range entries {
		rig.Must(w.TB, os.RemoveAll(w.Path(entry.Name())))
	}
}
