//go:build integration

package oci

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/opencontainers/runtime-spec/specs-go/features"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// eachVariant calls each runtime directly, as root.
func eachVariant(t *testing.T, launches []launch, test func(t *testing.T, w *rig.World, d direct, l launch)) {
	for _, l := range launches {
		t.Run(l.name(), func(t *testing.T) {
			t.Parallel()
			w := rig.New(t, rig.AsRoot)
			test(t, w, direct{w}, l)
		})
	}
}

func ours(tb testing.TB) []launch { return variants(tb)[1:] }

func refuseSyscalls(errno unix.Errno, names ...string) func(*specs.Spec) {
	return func(spec *specs.Spec) {
		spec.Linux.Seccomp = &specs.LinuxSeccomp{
			DefaultAction: specs.ActAllow,
			Syscalls:      []specs.LinuxSyscall{{Names: names, Action: specs.ActErrno, ErrnoRet: new(uint(errno))}},
		}
	}
}

func TestCreateHoldsTheProcessUntilStart(t *testing.T) {
	eachVariant(t, variants(t), func(t *testing.T, w *rig.World, d direct, l launch) {
		l = l.of(sh("touch ran; exec sleep 600")...)
		dir, pidFile := d.bundle(l), filepath.Join(w.Dir, "pid")
		w.Run(d.detached(d.command(l.runtime, "create", "--bundle="+dir, "--pid-file="+pidFile, l.id))).OK()
		w.Run(d.exec(l, false, "ls", "/work")).OK().Hides("ran")
		if state := d.state(l); state.Status != specs.StateCreated || state.Bundle != dir || fmt.Sprint(state.Pid) != w.Read(pidFile) || w.Exists("ran") {
			t.Fatalf("after create: %+v", state)
		}
		d.call(l, "start", l.id).OK()
		w.AwaitFile("ran")
		d.call(l, "start", l.id).Exits(1).Says("running")
		d.call(l, "delete", l.id).Exits(1).Says("running")
		d.call(l, "list").OK().Prints(l.id, "running", dir)
		d.call(l, "list", "--format", "json").OK().Prints(`"` + l.id + `"`)
		rig.Await(t, "ps to list sleep", func() bool { return strings.Contains(d.call(l, "ps", l.id).OK().Stdout, "sleep 600") })
		d.call(l, "ps", "--format", "json", l.id).OK().Prints(w.Read(pidFile))

		d.control(l, "pause")
		w.Run(d.exec(l, false, "true")).Exits(255).Says("paused")
		d.call(l, "delete", "--force", l.id).OK()
		d.call(l, "delete", "--force", l.id).OK()
		d.call(l, "delete", l.id).Exits(1).Says("does not exist")
		requireNoTrace(w, l.id)
	})
}

func TestSignalsReachAForegroundRun(t *testing.T) {
	eachVariant(t, variants(t), func(_ *testing.T, w *rig.World, d direct, l launch) {
		l = l.of(sh(`trap 'exit 9' TERM; touch ready; while :; do sleep 0.02; done`)...)
		run := d.run(l)
		wait := w.Start(run)
		w.AwaitFile("ready")
		exec := d.exec(l, false, sh("touch joined; exec sleep 600")...)
		waitForExec := w.Start(exec)
		w.AwaitFile("joined")
		rig.Must(w.TB, exec.Process.Signal(unix.SIGHUP))
		waitForExec().Exits(128 + int(unix.SIGHUP))
		rig.Must(w.TB, run.Process.Signal(unix.SIGTERM))
		wait().Exits(9)
		requireNoTrace(w, l.id)
	})
}

func TestProcessSettingsApply(t *testing.T) {
	eachVariant(t, variants(t), func(t *testing.T, w *rig.World, d direct, l launch) {
		w.Write("extra", "from three\n")
		extra, err := os.Open(w.Path("extra"))
		rig.Must(t, err)
		defer extra.Close()
		l = l.of(sh(`id; ulimit -n; umask; cat; cat <&3; ls /proc/$$/fd | tr '\n' ' '`)...)
		run := d.command(l.runtime, "run", "--preserve-fds", "1", "--bundle", d.bundle(l, func(spec *specs.Spec) {
			spec.Process.User = specs.User{UID: 1000, GID: 1001, AdditionalGids: []uint32{1002}, Umask: new(uint32(0o27))}
			spec.Process.Rlimits = []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: 345, Hard: 678}}
		}), l.id)
		run.Stdin, run.ExtraFiles = strings.NewReader("from stdin\n"), []*os.File{extra}
		w.Run(run).OK().Prints("uid=1000 gid=1001 groups=1002\n345\n0027\nfrom stdin\nfrom three\n0 1 2 3 ")
	})
}

func TestBundleSeccompProfileApplies(t *testing.T) {
	eachVariant(t, variants(t), func(_ *testing.T, w *rig.World, d direct, l launch) {
		w.Run(d.run(l.of("mkdir", "allowed"))).OK()
		w.Run(d.runEdited(l.of("mkdir", "refused"), func(spec *specs.Spec) {
			// Only for the mode that busybox asks for, so that paddock can make its own folders.
			refuseSyscalls(unix.EMLINK, "mkdir")(spec)
			mode := specs.LinuxSeccompArg{Index: 1, Op: specs.OpEqualTo, Value: 0o777}
			at := spec.Linux.Seccomp.Syscalls[0]
			at.Names, at.Args = []string{"mkdirat"}, []specs.LinuxSeccompArg{{Index: 2, Op: mode.Op, Value: mode.Value}}
			spec.Linux.Seccomp.Syscalls[0].Args = []specs.LinuxSeccompArg{mode}
			spec.Linux.Seccomp.Syscalls = append(spec.Linux.Seccomp.Syscalls, at)
		})).Exits(1).Says("Too many links")
	})
}

func TestHooksRunInTheSpecifiedOrder(t *testing.T) {
	eachVariant(t, ours(t), func(t *testing.T, w *rig.World, d direct, l launch) {
		// A slow startContainer shows a poststart that does not wait for it.
		hook := func(name, folder string) []specs.Hook {
			return []specs.Hook{{Path: "/bin/sh", Args: append(sh(`cd "$0"; [ $1 != startContainer ] || sleep 0.2; echo $1 >> order && cat > $1`), folder, name)}}
		}
		l = l.of("sleep", "600")
		d.create(l, func(spec *specs.Spec) {
			spec.Hooks = &specs.Hooks{
				CreateRuntime: hook("createRuntime", w.Project), CreateContainer: hook("createContainer", w.Project),
				StartContainer: hook("startContainer", workdir),
				Poststart:      hook("poststart", w.Project), Poststop: hook("poststop", w.Project),
			}
		}).OK()
		w.Native("echo start >> order").OK()
		d.call(l, "start", l.id).OK()
		d.call(l, "delete", "--force", l.id).OK()
		if got, want := w.Read("order"), "createRuntime\ncreateContainer\nstart\nstartContainer\npoststart\npoststop\n"; got != want {
			t.Fatalf("order:\n%swant:\n%s", got, want)
		}
		for name, status := range map[string]string{"createRuntime": "creating", "startContainer": "created", "poststart": "running", "poststop": "stopped"} {
			if state := w.Read(name); !strings.Contains(state, `"status":"`+status+`"`) || !strings.Contains(state, l.id) {
				t.Errorf("%s got %s", name, state)
			}
		}
	})
}

// pidsLimit reads the container's pids.max from the host.
func pidsLimit(w *rig.World, id string) string {
	for _, dir := range cgroupsBelow(cgroupRoot) {
		if file := filepath.Join(dir, "pids.max"); filepath.Base(dir) == id && exists(file) {
			return strings.TrimSpace(w.Read(file))
		}
	}
	return "none"
}

func TestUpdateChangesOnlyWhatItNames(t *testing.T) {
	eachVariant(t, variants(t), func(t *testing.T, w *rig.World, d direct, l launch) {
		l = l.of("sleep", "600").inBackground()
		w.Run(d.run(l)).OK()
		d.call(l, "update", "--pids-limit", "77", l.id).OK()
		d.call(l, "update", "--memory", "256m", l.id).OK()
		if got := pidsLimit(w, l.id); got != "77" {
			t.Fatalf("pids.max is %s, want 77", got)
		}
		update := d.command(l.runtime, "update", "--resources", "-", l.id)
		update.Stdin = strings.NewReader(`{"pids": {"limit": 88}}`)
		w.Run(update).OK()
		if got := pidsLimit(w, l.id); got != "88" {
			t.Fatalf("pids.max is %s, want 88", got)
		}
	})
}

func TestMalformedBundleLeavesNothing(t *testing.T) {
	eachVariant(t, ours(t), func(_ *testing.T, w *rig.World, d direct, l launch) {
		for message, edit := range map[string]func(*specs.Spec){
			"process section is missing":  func(s *specs.Spec) { s.Process = nil },
			"process.args is empty":       func(s *specs.Spec) { s.Process.Args = nil },
			"must be an absolute path":    func(s *specs.Spec) { s.Process.Cwd = "work" },
			"root.path is missing":        func(s *specs.Spec) { s.Root = nil },
			"this runtime reads 1.x":      func(s *specs.Spec) { s.Version = "2.0.0" },
			"absent: no such file":        func(s *specs.Spec) { s.Root.Path = "absent" },
			"needs --console-socket":      func(s *specs.Spec) { s.Process.Terminal = true },
			"RLIMIT_NONSENSE":             func(s *specs.Spec) { s.Process.Rlimits[0].Type = "RLIMIT_NONSENSE" },
			"/no/such/source":             bind("/no/such/source", "/data"),
			"createRuntime hook #0: exit": func(s *specs.Spec) { s.Hooks = &specs.Hooks{CreateRuntime: []specs.Hook{{Path: "/bin/false"}}} },
		} {
			l = l.of("true")
			d.create(l, edit).Exits(1).Says(message)
			requireNoTrace(w, l.id)
		}
		d.call(l, "create", l.id).Exits(1).Says("has no config.json")
		d.call(l, "run", "--bundle", d.bundle(l), "../up").Exits(1).Says("invalid container ID")
		w.Write("config.json", "{\n\"root\": ,\n}")
		log := filepath.Join(w.Dir, "log.json")
		d.call(l, "--log="+log, "--log-format", "json", "create", l.id).Exits(1).Says("config.json:2")
		var entry struct{ Level, Msg string }
		rig.Must(w.TB, json.Unmarshal([]byte(w.Read(log)), &entry))
		if entry.Level != "error" || !strings.Contains(entry.Msg, "config.json:2") {
			w.TB.Fatalf("the log has %+v", entry)
		}
	})
}

func TestDuplicateIDLeavesTheFirstAlone(t *testing.T) {
	eachVariant(t, ours(t), func(t *testing.T, w *rig.World, d direct, l launch) {
		l = l.of("sleep", "600").inBackground()
		w.Run(d.run(l)).OK()
		d.create(l).Exits(1).Says("already exists")
		w.Run(d.exec(l, false, "true")).OK()
	})
}

func TestCreateKilledHalfWay(t *testing.T) {
	eachVariant(t, ours(t), func(t *testing.T, w *rig.World, d direct, l launch) {
		interrupt := func(l launch) {
			freshProject(w)
			create := d.detached(d.command(l.runtime, "create", "--bundle", d.bundle(l, func(spec *specs.Spec) {
				stall := sh(`cd "$0"; cat > state; touch stalled; while [ -e stalled ]; do sleep 0.02; done`)
				spec.Hooks = &specs.Hooks{CreateRuntime: []specs.Hook{{Path: "/bin/sh", Args: append(stall, w.Project)}}}
			}), l.id))
			wait := w.Start(create)
			w.AwaitFile("stalled")
			d.call(l, "delete", "--force", l.id).Exits(1).Says("still being created")
			rig.Must(t, create.Process.Kill())
			wait()
			rig.Must(t, os.Remove(w.Path("stalled")))
			var state specs.State
			rig.Must(t, json.Unmarshal([]byte(w.Read("state")), &state))
			rig.Await(t, "the half-made process to end", func() bool { return !exists(fmt.Sprint("/proc/", state.Pid)) })
			d.call(l, "state", l.id).Exits(1).Says("does not exist")
		}
		l = l.of("true")
		interrupt(l)
		d.call(l, "delete", l.id).OK()
		requireNoTrace(w, l.id)

		interrupt(l)
		w.Run(d.run(l)).OK()
		requireNoTrace(w, l.id)
	})
}

func TestFeatures(t *testing.T) {
	w := rig.New(t)
	var got features.Features
	rig.Must(t, json.Unmarshal([]byte(w.Run(w.Program(paddockOCI(), "features")).OK().Stdout), &got))
	if !*got.Linux.Seccomp.Enabled || !slices.Contains(got.Linux.Namespaces, "user") || !slices.Contains(got.Hooks, "poststop") {
		t.Fatalf("features: %s", toJSON(t, got))
	}
}
