//go:build integration

package oci

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// direct calls a runtime with no engine between.
type direct struct{ w *rig.World }

func stateRoot(w *rig.World) string { return filepath.Join(w.Dir, "run/oci") }

func (d direct) command(runtime string, args ...string) *exec.Cmd {
	return d.w.Program(runtime, append([]string{"--root", stateRoot(d.w)}, args...)...)
}

func (d direct) call(l launch, args ...string) rig.Result {
	d.w.TB.Helper()
	return d.w.Run(d.command(l.runtime, args...))
}

// bundle writes the bundle for a launch, starting from what `paddock-oci spec` gives.
func (d direct) bundle(l launch, edits ...func(*specs.Spec)) string {
	w, dir := d.w, filepath.Join(d.w.Dir, newID())
	writeRootfs(w, filepath.Join(dir, "rootfs"))
	w.Run(w.Program(paddockOCI(), append([]string{"spec", "--bundle", dir}, flagIf(w.UID != 0, "--rootless")...)...)).OK()
	var spec specs.Spec
	rig.Must(w.TB, json.Unmarshal([]byte(w.Read(filepath.Join(dir, "config.json"))), &spec))
	spec.Process.Args, spec.Process.Terminal, spec.Process.Cwd = l.args, l.terminal, workdir
	spec.Process.Env = []string{"PATH=/bin", "FROM_IMAGE=kept"}
	spec.Annotations = map[string]string{}
	if l.policy != "" {
		spec.Annotations[policyAnnotation] = l.policy
	}
	bind(w.Project, workdir)(&spec)
	if l.network {
		onTestNetwork(&spec)
	}
	for _, edit := range edits {
		edit(&spec)
	}
	w.Write(filepath.Join(dir, "config.json"), toJSON(w.TB, spec))
	w.TB.Cleanup(func() { d.call(l, "delete", "--force", l.id) })
	return dir
}

func bind(source, destination string, options ...string) func(*specs.Spec) {
	return func(spec *specs.Spec) {
		spec.Mounts = append(spec.Mounts, specs.Mount{Type: "bind", Source: source, Destination: destination, Options: append(options, "rbind")})
	}
}

// detached sends a command's output to a file, as the container would keep a pipe open.
func (d direct) detached(cmd *exec.Cmd) *exec.Cmd {
	log, err := os.Create(filepath.Join(d.w.Dir, "detached.log"))
	rig.Must(d.w.TB, err)
	d.w.TB.Cleanup(func() {
		log.Close()
		if d.w.TB.Failed() {
			d.w.TB.Log(d.log())
		}
	})
	cmd.Stdout, cmd.Stderr = log, log
	return cmd
}

// log is the output of the latest detached command.
func (d direct) log() string { return d.w.Read(filepath.Join(d.w.Dir, "detached.log")) }

func (d direct) create(l launch, edits ...func(*specs.Spec)) rig.Result {
	result := d.w.Run(d.detached(d.command(l.runtime, "create", "--bundle", d.bundle(l, edits...), l.id)))
	result.Stderr = d.log()
	return result
}

func (d direct) run(l launch) *exec.Cmd { return d.runEdited(l) }

func (d direct) runEdited(l launch, edits ...func(*specs.Spec)) *exec.Cmd {
	cmd := d.command(l.runtime, slices.Concat([]string{"run", "--bundle", d.bundle(l, edits...)}, flagIf(l.detach, "--detach"), []string{l.id})...)
	if l.detach {
		return d.detached(cmd)
	}
	return cmd
}

func (d direct) exec(l launch, terminal bool, args ...string) *exec.Cmd {
	return d.command(l.runtime, slices.Concat([]string{"exec"}, flagIf(terminal, "--tty"), []string{l.id}, args)...)
}

func (d direct) control(l launch, verb string) { d.call(l, verb, l.id).OK() }
func (d direct) kill(l launch, signal string)  { d.call(l, "kill", l.id, signal).OK() }
func (d direct) remove(l launch)               { d.call(l, "delete", l.id).OK() }
func (d direct) status(l launch) string        { return string(d.state(l).Status) }

func (d direct) state(l launch) (state specs.State) {
	if result := d.call(l, "state", l.id); result.Code == 0 {
		rig.Must(d.w.TB, json.Unmarshal([]byte(result.Stdout), &state))
	}
	return state
}
