//go:build integration

package oci

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// plant stages a protected path that no file ever had, which only the gate can see. It needs no git in the image.
const plant = "cat planted.index > .git/index"

// repository makes the project one, with an ignored file and what plant needs.
func repository(w *rig.World) {
	w.Write("notes.txt", "first\n")
	w.Write("package.json", `{"dependencies": {"left-pad": "1.0.0"}}`+"\n")
	w.Write(".gitignore", ".env\nplanted.index\n")
	w.Write(".env", "ignored\n")
	w.Git()
	w.Native(`cp .git/index planted.index && GIT_INDEX_FILE=planted.index git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),lefthook.yml"`).OK()
}

type report struct {
	Project         string
	ExitCode        int `json:"exit_code"`
	CommandExitCode int `json:"command_exit_code"`
	Gate            struct{ Violations []struct{ Path string } }
	Changes         struct{ Count int }
	Denials         []struct{ Target string }
}

func reports(w *rig.World, l launch) []string {
	found, err := filepath.Glob(w.Path("~/.local/state/paddock/projects/*/runs/*-" + l.id + "/report.json"))
	rig.Must(w.TB, err)
	return found
}

// onlyReport waits for the report of the world's one container.
func onlyReport(w *rig.World) (r report) {
	w.TB.Helper()
	rig.Await(w.TB, "the report", func() bool { return len(reports(w, launch{id: "*"})) == 1 })
	rig.Must(w.TB, json.Unmarshal([]byte(w.Read(reports(w, launch{id: "*"})[0])), &r))
	return r
}

func TestAMountedWorkTreeHasTheGateProposalsAJournalAndAReport(t *testing.T) {
	eachEngine(t, func(t *testing.T, w *rig.World, e engine) {
		repository(w)
		fenced := launch{runtime: paddockOCI(), policy: plainPolicy}

		w.Run(e.run(fenced.of(sh("rm .env; echo second >> notes.txt; echo '{}' | cat > package.json; echo hi | paddock propose AGENTS.md && "+plant)...))).
			Exits(123).Says("lefthook.yml", "2 files changed", "paddock undo", "report.json")

		got := onlyReport(w)
		if got.ExitCode != 123 || got.CommandExitCode != 0 || got.Project != w.Project || got.Changes.Count != 2 || len(got.Denials) == 0 ||
			len(got.Gate.Violations) != 1 || got.Gate.Violations[0].Path != "lefthook.yml" {
			t.Errorf("the report is %+v", got)
		}
		w.Paddock("log").OK().Prints("gate failed", "package.json")
		w.Paddock("diff").OK().Prints("+second", ".env")
		w.Paddock("proposals").OK().Prints("package.json", "AGENTS.md")
		w.Paddock("undo").OK()
		w.Native(`test -z "$(git status --porcelain)" && test "$(stat -c %u .env notes.txt | sort -u)" = "$(id -u)" && cat .env`).OK().Prints("ignored")

		w.Run(e.run(fenced.of(sh("echo again >> notes.txt; exit 7")...))).Exits(7).Says("1 file changed")
		w.Run(e.run(launch{runtime: paddockOCI()}.of(sh(plant)...))).OK()
	})
}

func TestGitWorksInAContainerAsOnAHost(t *testing.T) {
	w, d, l := newDirect(t)
	repository(w)
	w.Native(`git switch -qc next && echo '{"scripts": {}}' >package.json && git commit -qam next && git switch -q main`).OK()
	git := func(l launch, script string) rig.Result {
		return w.Run(d.runEdited(l.of(sh("set -e; git config user.name Agent; git config user.email agent@example.com\n"+script)...), withHostPrograms(w)))
	}

	git(l, "git switch -q next; echo x >notes.txt; git commit -qam notes; cat package.json; git switch -q main; git init -q sub").
		OK().Prints("scripts").Says("1 commit on next")
	git(l, "git config core.pager planted").Says("proposed")
	w.Native("cat .git/config").Prints("Agent").Hides("planted")

	const bump = "sed -i s/1.0.0/1.3.0/ package.json; git commit -qam bump"
	git(l, bump).Says("proposed")
	w.Native("git log --format=%s").Hides("bump")
	git(operated(w, "").annotated(`approve = ["dependencies"]`), bump).Exits(1).Says("approve")
	git(operated(w, `approve = ["dependencies"]`), bump).OK()
	w.Native("git show").Prints("1.3.0")

	git(l, `git update-index --add --cacheinfo "100644,$(echo y | git hash-object -w --stdin),.envrc"; git commit -qm planted`).Exits(123).Says(".envrc")
}

func TestWhatGitOnTheHostWouldRunIsProtected(t *testing.T) {
	w, d, l := newDirect(t)
	repository(w)
	w.Mkdir("hooks")
	w.Mkdir("sub/hooks")
	w.Native("git init -q sub").OK()
	attempt := l.of(tryWrites("hooks/pre-commit", "sub/hooks/pre-commit")...)
	w.Run(d.run(attempt)).OK().Hides("refused")

	// The first is a path that the container does not have.
	w.Native(`git config core.hooksPath "$PWD/hooks" && git -C sub config core.hooksPath hooks`).OK()
	w.Run(d.run(attempt)).OK().Prints("refused hooks/pre-commit", "refused sub/hooks/pre-commit")
}

func TestTheGateNeverRunsTheImagesGit(t *testing.T) {
	w, d, l := newDirect(t)
	repository(w)
	fake := inImage(w, func(rootfs string) {
		for _, dir := range []string{"bin", "usr/bin"} {
			w.Write(filepath.Join(rootfs, dir, "git"), "#!/bin/sh\ntouch /work/ran\n")
		}
	})
	w.Run(d.runEdited(l.of(sh(plant)...), fake)).Exits(123).Says("lefthook.yml")
	if w.Exists("ran") {
		t.Fatal("the image's git ran")
	}
	w.Run(d.runEdited(l.of("git"), fake)).OK()
	w.Native("ls ran").OK()
}

// A repository's links must not have a steward, which may be root, read the host for it.
func TestTheStewardReadsOnlyTheVolumes(t *testing.T) {
	w, d, l := newDirect(t)
	repository(w)
	w.Native("mv .git/objects " + w.Outside + " && ln -s " + w.Outside + "/objects .git/objects && cp .git/index same.index && git status").OK()
	const rewrite = "cat same.index > .git/index"

	w.Run(d.runEdited(l.of(sh(rewrite)...), bind(w.Outside, "/elsewhere", "ro"))).OK()
	w.Run(d.run(l.of(sh(rewrite)...))).Exits(123).Says("cannot")
}

func TestAKilledContainerIsJudged(t *testing.T) {
	w, d, l := newDirect(t)
	repository(w)
	l = l.of(sh("rm .env; " + plant + "; touch planted; sleep 600")...).inBackground()
	w.Run(d.run(l)).OK()
	w.AwaitFile("planted")
	w.Paddock("undo").Exits(125).Says(l.id)

	d.kill(l, "KILL")

	if got := onlyReport(w); got.ExitCode != 123 || got.CommandExitCode != 137 {
		t.Errorf("the report is %+v", got)
	}
	rig.Await(t, "the verdict in the container's log", func() bool { return strings.Contains(d.log(), "lefthook.yml") })
	w.Paddock("undo").OK()
	w.Native("cat .env").OK()
}

func stewardOf(w *rig.World) int {
	var listed struct{ PID int }
	rig.Must(w.TB, json.Unmarshal([]byte(strings.Trim(w.Paddock("ps", "--json").OK().Stdout, "[]\n")), &listed))
	return listed.PID
}

func TestWithoutItsStewardAContainerChangesNothingAndFails(t *testing.T) {
	w, d, l := newDirect(t)
	repository(w)
	wait := w.Start(d.run(l.of(sh(plant + "; touch planted; until [ -e go ]; do sleep 0.05; done; rm .env; true")...)))
	w.AwaitFile("planted")
	pid := stewardOf(w)
	rig.Must(t, unix.Kill(pid, unix.SIGKILL))
	rig.Await(t, "the steward to end", func() bool { return !exists("/proc/" + strconv.Itoa(pid)) })
	w.Write("go", "")

	wait().Exits(125).Says("Input/output error", "the gate gave no verdict")

	w.Native("cat .env").OK()
	if next := w.Run(d.run(l.of("true"))).Says("earlier run", "lefthook.yml"); next.Code == 0 {
		t.Fatalf("the next container ran: %v", next)
	}
	w.Run(d.run(l.of("true"))).OK()
}

func TestThePersonsVerbsReachALiveContainer(t *testing.T) {
	w, d, l := newDirect(t)
	repository(w)
	l = l.of("sleep", "600")
	wait := w.Start(d.run(l))
	awaitStatus(w, d, l, "running")

	w.Paddock("ps").OK().Prints(l.id)
	w.Paddock("questions").OK()
	w.Paddock("exec", l.id, "true").Exits(125).Says("use its engine")
	w.Run(d.exec(l, false, "ls", "-l", "/proc/self/fd/")).OK().Prints("2 ->").Hides("socket:")
	w.Run(d.exec(l, false, sh("echo kept > notes.txt")...)).OK()
	w.Paddock("checkpoint", "half").OK()
	w.Run(d.exec(l, false, sh("echo wrecked > notes.txt; echo x | paddock propose AGENTS.md")...)).OK()
	w.Paddock("undo", "--to", "half").OK()
	id, _, _ := strings.Cut(strings.TrimSpace(w.Native(`ls ~/.local/state/paddock/projects/*/proposals`).OK().Stdout), ".")
	w.Paddock("proposals", "apply", id).OK()
	w.Run(d.exec(l, false, "cat", "notes.txt", "AGENTS.md")).OK().Prints("kept\nx\n")

	w.Paddock("stop", l.id).OK()
	wait().Exits(143)
}

func TestEveryWritableVolumeIsInTheJournal(t *testing.T) {
	w, d, l := newDirect(t)
	const user = 1234
	for _, path := range []string{"data/a", "nested/b"} {
		w.Write(filepath.Join(w.Outside, path), "kept\n")
	}
	w.Write("c", "kept\n")
	w.Mkdir("nested")
	w.Mkdir("scratch")
	w.Native("chown -R " + strconv.Itoa(user) + " . " + w.Outside).OK()
	mounts := func(spec *specs.Spec) {
		// The image's link moves the project from where the bundle puts it.
		inImage(w, func(rootfs string) { w.Mkdir(rootfs + "/srv/real"); w.Symlink("srv/real", rootfs+workdir) })(spec)
		bind(w.Outside+"/data", "/data")(spec)
		bind(w.Outside+"/nested", workdir+"/nested")(spec)
		spec.Mounts = append(spec.Mounts, specs.Mount{Type: "tmpfs", Source: "tmpfs", Destination: workdir + "/scratch", Options: []string{"mode=1777"}})
		spec.Process.User = specs.User{UID: user, GID: user}
	}

	w.Run(d.runEdited(l.annotated(`write.allow = [".", "/data"]`).of(sh("rm /data/a c && echo x > nested/b && touch scratch/gone")...), mounts)).OK().Says("3 files changed")

	w.Paddock("undo").OK()
	w.Native("stat -c %u c " + w.Outside + "/*/* && cat c " + w.Outside + "/*/*").OK().Prints("1234\n1234\n1234\nkept\nkept\nkept\n")
}

func TestAProjectInTheImageLeavesNothingOnTheHost(t *testing.T) {
	w, d, l := newDirect(t)
	inside := func(spec *specs.Spec) { spec.Process.Cwd = "/app" }
	w.Run(d.runEdited(l.of(sh("touch a && echo x | paddock propose AGENTS.md")...), inside, writableRoot)).Exits(125).Says("nobody can review")
	if _, err := os.Stat(w.Path("~/.local/state/paddock")); err == nil {
		t.Error("it has state on the host")
	}
}

func TestAGitFolderThatTheHostDoesNotSeeIsRefused(t *testing.T) {
	w, d, l := newDirect(t)
	repository(w)
	w.Native("cp -a .git " + w.Outside).OK()
	w.Run(d.runEdited(l.of("true"), bind(w.Path(".git"), workdir+"/.git", "ro"))).OK()
	if result := w.Run(d.runEdited(l.of("true"), bind(w.Outside+"/.git", workdir+"/.git"))).Says("cannot follow the git folder"); result.Code == 0 {
		t.Fatalf("it ran: %v", result)
	}
}
