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
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// tryWrites prints, for each path, whether a line could be added to it.
func tryWrites(paths ...string) []string {
	return append(sh(`for p; do if (was=$(cat "$p"); echo x >> "$p" && [ -c "$p" -o "$(cat "$p")" != "$was" ]) 2>/dev/null; then echo "wrote $p"; else echo "refused $p"; fi; done`), append([]string{"sh"}, paths...)...)
}

// requireProbe checks the lines of `paddock probe --json` against the outcome wanted for each, in order.
func requireProbe(tb testing.TB, result rig.Result, want ...string) {
	tb.Helper()
	var got []string
	for line := range strings.Lines(result.Stdout) {
		var answer struct{ Outcome string }
		rig.Must(tb, json.Unmarshal([]byte(line), &answer))
		got = append(got, answer.Outcome)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		tb.Fatalf("want the outcomes %v: %v", want, result)
	}
}

func TestPolicyHoldsUnderEveryEngine(t *testing.T) {
	eachEngine(t, func(t *testing.T, w *rig.World, e engine) {
		open := launch{runtime: paddockOCI()}
		fenced := launch{runtime: paddockOCI(), policy: plainPolicy + `write.deny = ["gen.*"]`}
		attempt := tryWrites("notes.txt", "lefthook.yml", "gen.go")

		w.Run(e.run(open.of(attempt...))).OK().Prints("wrote notes.txt", "wrote lefthook.yml", "wrote gen.go")
		freshProject(w)
		w.Run(e.run(fenced.of(attempt...))).OK().Prints("wrote notes.txt", "refused lefthook.yml", "refused gen.go")

		live := fenced.of("sleep", "600").inBackground()
		w.Run(e.run(live)).OK()
		w.Run(e.exec(live, false, attempt...)).OK().Prints("wrote notes.txt", "refused lefthook.yml", "refused gen.go")
		requireProbe(t, w.Run(e.exec(live, false, "paddock", "probe", "--json", "notes.txt", "lefthook.yml", "/dev/new")), "writable", "denied", "denied")
		e.kill(live, "KILL")
		awaitStatus(w, e, live, "stopped")
		e.remove(live)
		if w.Read("notes.txt") != "x\nx\n" || w.Exists("lefthook.yml") || w.Exists("gen.go") {
			t.Fatal("the host's project does not match what the container reported")
		}

		for policy, message := range map[string]string{
			`wirte.deny = ["x"]`:              "wirte",
			`read.deny = ["/proc/*/environ"]`: "cannot be enforced",
		} {
			refused := launch{runtime: paddockOCI(), policy: plainPolicy + policy}.of("touch", "ran")
			if result := w.Run(e.run(refused)).Says(message); result.Code == 0 || w.Exists("ran") {
				t.Fatalf("it ran: %v", result)
			}
			requireNoTrace(w, refused.id)
		}
	})
}

// operated gives a runtime that finds this policy in /etc/paddock, by the name it is called.
func operated(w *rig.World, policy string) launch {
	name := "paddock-" + newID()
	w.Write("/etc/paddock/"+name+".toml", plainPolicy+policy)
	w.Symlink(paddockOCI(), filepath.Join(w.Dir, name))
	return launch{runtime: filepath.Join(w.Dir, name)}
}

func (l launch) annotated(policy string) launch {
	l.policy = plainPolicy + policy
	return l
}

func newDirect(t *testing.T) (*rig.World, direct, launch) {
	t.Parallel()
	w := rig.New(t, rig.AsRoot)
	return w, direct{w}, launch{runtime: paddockOCI(), policy: plainPolicy}
}

func writableRoot(spec *specs.Spec) { spec.Root.Readonly = false }

func withEnv(entries ...string) func(*specs.Spec) {
	return func(spec *specs.Spec) { spec.Process.Env = append(spec.Process.Env, entries...) }
}

// inImage changes the root file system of a bundle.
func inImage(w *rig.World, change func(rootfs string)) func(*specs.Spec) {
	return func(spec *specs.Spec) {
		spec.Root.Path = filepath.Join(w.Dir, newID())
		writeRootfs(w, spec.Root.Path)
		change(spec.Root.Path)
	}
}

// Not parallel: the file holds for every container of the machine.
func TestOperatorFileIsFoundWithoutFlags(t *testing.T) {
	w := rig.New(t, rig.AsRoot)
	d, l := direct{w}, launch{runtime: paddockOCI()}
	w.Run(d.run(l.of(tryWrites("gen")...))).OK().Prints("wrote gen")
	w.Write("/etc/paddock/oci.toml", plainPolicy+`write.deny = ["gen"]`)
	defer os.Remove("/etc/paddock/oci.toml")
	w.Run(d.run(l.of(tryWrites("gen", "src")...))).OK().Prints("refused gen", "wrote src")

	l = l.of(tryWrites("gen", "src")...)
	w.Write("~/other.toml", plainPolicy+`write.deny = ["src"]`)
	d.call(l, "--policy", "../other.toml", "run", "--bundle", d.bundle(l), l.id).OK().Prints("wrote gen", "refused src")
	d.call(l, "--policy", "absent.toml", "run", "--bundle", d.bundle(l), l.id).Exits(1).Says("absent.toml")
}

func TestOperatorFileInTheProjectIsProtected(t *testing.T) {
	w, d, l := newDirect(t)
	w.Write("rules.toml", plainPolicy)
	l = l.of(tryWrites("rules.toml", "other.toml")...)
	d.call(l, "--policy", "rules.toml", "run", "--bundle", d.bundle(l), l.id).OK().Prints("refused rules.toml", "wrote other.toml")
}

func TestOtherClassesAndTheRuntimesStateAreProtected(t *testing.T) {
	w, d, l := newDirect(t)
	attempt := tryWrites("/host/etc/paddock/paddock-"+newID()+".toml", "/host/run/oci/planted", "/host/run/other")
	mounts := []func(*specs.Spec){bind("/etc/paddock", "/host/etc/paddock"), bind(filepath.Dir(stateRoot(w)), "/host/run")}
	w.Run(d.runEdited(launch{runtime: paddockOCI()}.of(attempt...), mounts...)).OK().Prints("wrote").Hides("refused")
	w.Run(d.runEdited(l.annotated(`write.allow = ["/host/etc/paddock", "/host/run"]`).of(attempt...), mounts...)).OK().
		Prints("refused /host/etc/paddock/", "refused /host/run/oci/planted", "wrote /host/run/other")
}

func TestClassWithoutItsFileIsRefused(t *testing.T) {
	w, d, _ := newDirect(t)
	l := operated(w, "")
	w.Run(d.run(l.of("true"))).OK()
	file := "/etc/paddock/" + filepath.Base(l.runtime) + ".toml"
	rig.Must(t, os.Remove(file))
	d.create(l.of("true")).Exits(1).Says(file)

	l.runtime = filepath.Join(w.Dir, "runc")
	w.Symlink(paddockOCI(), l.runtime)
	w.Run(d.run(l.of("true"))).OK()
}

func TestRootlessOperatorFileIsFound(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Setenv("XDG_CONFIG_HOME", w.Path("~/settings"))
	l, d := launch{runtime: paddockOCI()}, direct{w}
	w.Run(d.run(l.of(tryWrites("gen")...))).OK().Prints("wrote gen")
	// podman 4.3 keeps XDG_CONFIG_HOME from its runtime.
	for file, engines := range map[string][]engine{"~/.config/paddock/oci.toml": {d, newPodman(w)}, "~/settings/paddock/oci.toml": {d}} {
		w.Write(file, plainPolicy+`write.deny = ["gen"]`)
		for _, e := range engines {
			w.Run(e.run(l.of(tryWrites("gen", "src")...))).OK().Prints("refused gen", "wrote src")
		}
		rig.Must(t, os.Remove(w.Path(file)))
	}
}

func TestAnnotationOnlyNarrows(t *testing.T) {
	w, d, _ := newDirect(t)
	l := operated(w, `write.allow = ["a", "b"]`)
	w.Native("touch a b c").OK()
	attempt := tryWrites("a", "b", "c")
	w.Run(d.run(l.of(attempt...))).OK().Prints("wrote a", "wrote b", "refused c")
	w.Run(d.run(l.annotated(`write.allow = ["a"]`).of(attempt...))).OK().Prints("wrote a", "refused b", "refused c")
	for _, widening := range []string{`write.allow = ["c"]`, `network.allow = ["127.0.0.1:9"]`, `network.shared = true`, `posture = "allow"`, `env.pass = ["*"]`} {
		wider := l.annotated(widening).of("touch", "a")
		d.create(wider).Exits(1).Says(policyAnnotation)
		requireNoTrace(w, wider.id)
	}

	w.Write("~/policy.toml", plainPolicy)
	d.create(launch{runtime: paddockOCI(), policy: w.Path("~/policy.toml")}.of("true")).Exits(1).Says("not valid TOML")
}

func TestImageAnnotationsCannotLiftThePolicy(t *testing.T) {
	w, _, _ := newDirect(t)
	p, l := newPodman(w), operated(w, `write.deny = ["gen"]`)
	p.load("localhost/pause:test", map[string]string{"io.kubernetes.cri.container-type": "sandbox", policyAnnotation: plainPolicy + `write.deny = ["own"]`})
	w.Run(p.runImage(l.of(tryWrites("gen", "own", "src")...), "localhost/pause:test")).OK().Prints("refused gen", "refused own", "wrote src")
}

func TestAnnotationCutByPodmanIsNoticed(t *testing.T) {
	w, _, _ := newDirect(t)
	l := launch{runtime: paddockOCI()}.of("true")
	w.Run(newPodman(w).runImage(l, imageName, "--annotation", policyAnnotation+"=version = 1")).OK().Says("podman has cut it")
}

func TestEnginesInitGivesWayToPaddocks(t *testing.T) {
	w, _, fenced := newDirect(t)
	w.Write("~/init", "#!/bin/sh\necho wrapped; shift; exec \"$@\"\n")
	p := newPodman(w)
	run := func(l launch) rig.Result {
		return w.Run(p.runImage(l.of(sh("echo ran")...), imageName, "--init", "--init-path", w.Path("~/init"))).OK().Prints("ran")
	}
	run(launch{runtime: paddockOCI()}).Prints("wrapped")
	run(fenced).Hides("wrapped")
}

func TestImageCannotInfluencePaddock(t *testing.T) {
	w, d, l := newDirect(t)
	loose := plainPolicy + `write.allow = ["/data"]`
	w.Write("paddock.toml", loose)
	attempt := l.of(tryWrites("/data/file", "lefthook.yml", "/.paddock/paddock", "/.paddock/new", "src")...)
	w.Run(d.runEdited(attempt, writableRoot, bind(w.Outside, "/data"), bind("/bin/busybox", "/.paddock/paddock"),
		withEnv("HOME=/data", "TMPDIR=/data", "XDG_CONFIG_HOME=/config", "GODEBUG=inittrace=1", "PADDOCK_SANDBOX=/config"),
		inImage(w, func(rootfs string) {
			w.Write(rootfs+"/config/paddock/policy.toml", loose)
			w.Write(rootfs+"/etc/paddock/oci.toml", loose)
			w.Symlink("/data", rootfs+"/tmp")
		}),
	)).OK().Prints("refused /data/file", "refused lefthook.yml", "refused /.paddock/paddock", "refused /.paddock/new", "wrote src").Hides("init runtime")

	d.create(l.of("true"), inImage(w, func(rootfs string) { w.Symlink(workdir, rootfs+"/.paddock") })).Exits(1).Says("file or link at /.paddock")
}

func TestWhatIsWritableBesidesTheProject(t *testing.T) {
	w, d, l := newDirect(t)
	image := inImage(w, func(rootfs string) {
		w.Mkdir(rootfs + "/tmp")
		w.Mkdir(rootfs + "/home/me")
	})
	edits := []func(*specs.Spec){image, withEnv("HOME=/home/me"), bind(w.Outside, "/data"), bind(w.Outside, "/tmp/volume"), bind(w.Outside, "/home/me/.ssh")}
	attempt := tryWrites("/tmp/f", "/home/me/f", "/dev/shm/f", "/dev/null", "/bin/f", "/data/f", "/tmp/volume/f", "/home/me/.ssh/f")

	w.Run(d.runEdited(launch{runtime: paddockOCI()}.of(attempt...), append(edits, writableRoot)...)).OK().Hides("refused")
	w.Run(d.runEdited(l.of(attempt...), append(edits, writableRoot)...)).OK().Prints(
		"wrote /tmp/f", "wrote /home/me/f", "wrote /dev/shm/f", "wrote /dev/null",
		"refused /bin/f", "refused /data/f", "refused /tmp/volume/f", "refused /home/me/.ssh/f")
	// No rule reaches past the bundle, whose root is read-only here.
	w.Run(d.runEdited(l.annotated(`write.allow = ["/bin", "/data", "/tmp/volume"]`).of(attempt...), edits...)).OK().Prints(
		"refused /tmp/f", "refused /home/me/f", "refused /bin/f", "wrote /data/f", "wrote /tmp/volume/f")
}

func TestWorkingFolders(t *testing.T) {
	w, d, l := newDirect(t)
	in := func(dir string) func(*specs.Spec) { return func(spec *specs.Spec) { spec.Process.Cwd = dir } }
	w.Run(d.runEdited(l.of(tryWrites("/work/f", "/f", "/dev/shm/f")...), in("/"), writableRoot)).OK().
		Prints("refused /work/f", "refused /f", "wrote /dev/shm/f").Says("no project")
	w.Run(d.runEdited(l.of(tryWrites("f", "lefthook.yml")...), in("/tmp/p"), writableRoot, bind(w.Project, "/tmp/p"))).OK().
		Prints("wrote f", "refused lefthook.yml")
	w.Run(d.runEdited(l.of(tryWrites("f", "lefthook.yml")...), withEnv("HOME=/work"))).OK().Prints("wrote f", "refused lefthook.yml")

	// An image chooses its WORKDIR, and could choose one inside what is protected.
	w.Git()
	w.Mkdir(".git/hooks")
	w.Mkdir(".github/workflows")
	for dir, file := range map[string]string{"/work/.git/hooks": "pre-commit", "/work/.github": "workflows/ci.yml"} {
		w.Run(d.runEdited(launch{runtime: paddockOCI()}.of(tryWrites(file)...), in(dir))).OK().Prints("wrote " + file)
		d.create(l.of("true"), in(dir)).Exits(1).Says("protected")
	}
}

func TestCommandHasNoPrivileges(t *testing.T) {
	w, d, l := newDirect(t)
	status := []string{"grep", "-E", "^(Cap|NoNewPrivs)", "/proc/self/status"}
	const none = "CapPrm:\t0000000000000000\nCapEff:\t0000000000000000\nCapBnd:\t0000000000000000\n"
	w.Run(d.run(launch{runtime: paddockOCI()}.of(status...))).OK().Hides(none)
	l = l.of("sleep", "600").inBackground()
	w.Run(d.run(l)).OK()
	d.call(l, append([]string{"exec", "--cap", "CAP_SYS_ADMIN", l.id}, status...)...).OK().Prints(none, "NoNewPrivs:\t1")
	d.call(l, "exec", "--user", "1000", l.id, "true").Exits(255).Says("the container's own user")
}

func TestExecSharesTheSandboxButNotPaddock(t *testing.T) {
	w, d, l := newDirect(t)
	l = l.of(sh("echo $$ > main.pid; exec sleep 600")...).inBackground()
	w.Run(d.run(l)).OK()
	rig.Await(t, "the command", func() bool { return w.Exists("main.pid") && w.Read("main.pid") != "" })
	// Every process that is not the sandbox's is paddock's: the first, its init, and this exec's stand-in.
	result := w.Run(d.exec(l, false, sh(`for p in /proc/[0-9]*; do p=${p#/proc/}; kind=paddock
		case $p in $$|$(cat main.pid)) kind=sandbox;; esac
		kill -CONT $p 2>/dev/null && echo "signalled $kind"; cat /proc/$p/environ >/dev/null 2>&1 && echo "inspected $kind"; echo "tried $kind"; done`)...))
	result.OK().Prints("tried paddock", "inspected sandbox").Hides("signalled paddock", "inspected paddock")
	if strings.Count(result.Stdout, "signalled sandbox") != 2 {
		t.Fatalf("an exec cannot signal the main command: %v", result)
	}

	pidFile := filepath.Join(w.Dir, "exec.pid")
	w.Run(d.detached(d.command(l.runtime, "exec", "--detach", "--pid-file", pidFile, l.id, "sleep", "601"))).OK()
	running := func() bool { return strings.Contains(d.call(l, "ps", l.id).OK().Stdout, "sleep 601") }
	rig.Await(t, "the exec to run", running)
	w.Native("kill -KILL " + w.Read(pidFile)).OK()
	rig.Await(t, "a killed exec to end", func() bool { return !running() })
}

func TestSeccompProfileThatBlocksTheFenceFailsCreate(t *testing.T) {
	w, d, l := newDirect(t)
	for syscall, message := range map[string]string{"landlock_create_ruleset": "Landlock", "landlock_restrict_self": "Landlock", "seccomp": "seccomp"} {
		l = l.of("touch", "ran")
		d.create(l, refuseSyscalls(unix.EPERM, syscall)).Exits(1).Says(message)
		requireNoTrace(w, l.id)
	}
	if w.Exists("ran") {
		t.Fatal("the command ran")
	}
}

func TestPolicyLimits(t *testing.T) {
	w, d, l := newDirect(t)
	live := l.annotated("limits.pids = 200").of("sleep", "600").inBackground()
	w.Run(d.run(live)).OK()
	for _, step := range [][2]string{{"", "200"}, {"100", "100"}, {"5000", "200"}} {
		if step[0] != "" {
			d.call(live, "update", "--pids-limit", step[0], live.id).OK()
		}
		if got := pidsLimit(w, live.id); got != step[1] {
			t.Fatalf("after asking for %q, pids.max is %s, want %s", step[0], got, step[1])
		}
	}
	w.Run(d.run(l.annotated(`limits.timeout = "200ms"`).of("sleep", "600"))).Exits(124)

	user := direct{rig.New(t)}
	user.create(l.annotated("limits.pids = 200").of("true")).Exits(1).Says("cgroup")
}

func TestReadDenyOutsideTheProject(t *testing.T) {
	w, d, l := newDirect(t)
	w.Write(w.Outside+"/token", "secret\n")
	edits := []func(*specs.Spec){bind(w.Outside, "/run/secrets"), inImage(w, func(rootfs string) {
		w.Write(rootfs+"/run/open", "public\n")
		w.Symlink("../run", rootfs+"/var/run")
	})}
	read := sh("cat /run/open /run/secrets/token; ls /run/secrets; touch ran")
	w.Run(d.runEdited(l.of(read...), edits...)).OK().Prints("public\nsecret\ntoken\n")
	w.Run(d.runEdited(l.annotated(`read.deny = ["/var/run/secrets"]`).of(read...), edits...)).OK().Prints("public\n").Hides("secret\n", "token\n")
}

func TestImageCannotSteerAGrantIntoAVolume(t *testing.T) {
	w, d, _ := newDirect(t)
	l, volume := operated(w, `write.allow = ["/cache", "~/.cache"]`), bind(w.Outside, "/data")
	w.Run(d.runEdited(l.of(tryWrites("/cache/f", "/data/f")...), volume, writableRoot, inImage(w, func(rootfs string) { w.Mkdir(rootfs + "/cache") }))).
		OK().Prints("wrote /cache/f", "refused /data/f")
	d.create(l.of("true"), volume, inImage(w, func(rootfs string) { w.Symlink("/data", rootfs+"/cache") })).Exits(1).Says("in a volume")
	d.create(l.of("true"), volume, withEnv("HOME=/data")).Exits(1).Says("in a volume")
}

func TestOtherNamespaceLayouts(t *testing.T) {
	w, d, l := newDirect(t)
	rig.Must(t, os.Chmod(w.Project, 0o777))
	ids := []specs.LinuxIDMapping{{HostID: 200000, Size: 65536}}
	for name, edit := range map[string]func(*specs.Spec){
		"shared pids": func(spec *specs.Spec) {
			spec.Linux.Namespaces = slices.DeleteFunc(spec.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == specs.PIDNamespace })
		},
		"mapped ids": func(spec *specs.Spec) {
			inImage(w, func(rootfs string) { rig.Must(t, os.Chown(rootfs, 200000, 200000)) })(spec)
			spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.UserNamespace})
			spec.Linux.UIDMappings, spec.Linux.GIDMappings = ids, ids
		},
	} {
		within(t, w, name, func(*testing.T) {
			live := l.of("sleep", "600").inBackground()
			w.Run(d.runEdited(live, edit)).OK()
			w.Run(d.exec(live, false, tryWrites("notes", "lefthook.yml")...)).OK().Prints("wrote notes", "refused lefthook.yml")
			d.call(live, "kill", "--all", live.id, "TERM").OK()
			awaitStatus(w, d, live, "stopped")
			d.remove(live)
			requireNoTrace(w, live.id)
		})
	}
}

func TestAnnotationAloneLeavesTheBundlesEnvironment(t *testing.T) {
	w, d, l := newDirect(t)
	const replace = `env.set = { FROM_IMAGE = "replaced" }`
	w.Run(d.run(operated(w, replace).of("env"))).OK().Prints("FROM_IMAGE=replaced")
	d.create(l.annotated(replace).of("env")).Exits(1).Says(policyAnnotation, "FROM_IMAGE")
	d.create(l.annotated(`network.ca = "ca.pem"`).of("env")).Exits(1).Says(policyAnnotation, "SSL_CERT_FILE")

	l = l.annotated(`env.set = { FROM_IMAGE = "kept", ADDED = "annotation" }`).of("sleep", "600").inBackground()
	w.Run(d.run(l)).OK()
	d.call(l, "exec", l.id, "env").OK().Prints("ADDED=annotation")
	d.call(l, "exec", "--env", "ADDED=exec", l.id, "env").OK().Prints("ADDED=exec").Hides("ADDED=annotation")
}

func TestEnvironmentIsReadAsWithNoPolicy(t *testing.T) {
	w, d, fenced := newDirect(t)
	for _, l := range []launch{{runtime: paddockOCI()}, fenced} {
		d.create(l.of("true"), withEnv("NO_VALUE")).Exits(1).Says("invalid environment variable")
		l = l.of("sleep", "600").inBackground()
		w.Run(d.run(l)).OK()
		d.call(l, "exec", "--env", "FROM_IMAGE=changed", l.id, "env").OK().Prints("FROM_IMAGE=changed").Hides("FROM_IMAGE=kept")
	}
}
