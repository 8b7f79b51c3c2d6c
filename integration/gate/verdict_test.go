//go:build integration

package gate

import (
	"os"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const commitEvil = "stage .envrc evil; git commit -qm x"

func TestClosedOutputLosesNoVerdict(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		repository(w)
		for _, interrupt := range []bool{false, true} {
			reader, writer, err := os.Pipe()
			rig.Must(t, err)
			cmd := w.ShCommand(plumbing+"git rm -q --cached --ignore-unmatch .envrc; stage .envrc evil$$$(date +%N); git commit -qm x; "+pause+"pause; yes", "--report", "report.json")
			cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setpgid = writer, writer, !cmd.SysProcAttr.Setsid
			wait := w.Start(cmd)
			writer.Close()
			w.AwaitFile(".git/paused1")
			reader.Close()
			if interrupt {
				rig.Must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
			} else {
				w.Write(".git/resumed1", "")
			}
			wait().Exits(gateFailed)
			w.Native("cat report.json; rm -f report.json .git/paused1 .git/resumed1").Prints(`"exit_code": 123`, `".envrc"`)
		}
		w.Native(`paddock run -- sh -c 'exit 7' >&- 2>&-`).Exits(7)
	})
}

// killed runs a script up to its end, and then kills the launcher.
func killed(w *rig.World, script string) {
	w.TB.Helper()
	cmd := w.ShCommand(plumbing + script + "; : > ready; sleep 600")
	wait := w.Start(cmd)
	w.AwaitFile("ready")
	rig.Must(w.TB, cmd.Process.Kill())
	wait()
	rig.Must(w.TB, os.Remove(w.Path("ready")))
}

func TestTheNextLaunchJudgesAKilledRun(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		killed(repository(w), "git branch x $(forge HEAD package.json evil)")
		w.Sh(": > ran", "--report", "report.json").Exits(gateFailed).Says("was killed", "package.json", "refs/heads/x")
		w.Native("cat report.json; test ! -e ran").OK().Prints(`"exit_code": 123`, `"package.json"`)
		w.Sh("git restore --source x package.json; cat package.json").Prints("v2").Hides("was killed")

		killed(w, "echo b > main.go; git commit -qam b")
		w.Native("echo v3 > package.json; git commit -qam mine; echo v4 > package.json; git commit -qam again").OK()
		w.Sh("true").OK().Hides("gate")
	})
}

func TestAKilledRunsRepositoryDoesNotMoveTheProject(t *testing.T) {
	w := repository(rig.New(t))
	killed(w, "git init -q sub")
	w.Project = w.Path("sub")
	w.Sh("true").Exits(125).Says("appeared while a sandbox")
}

func TestOnlyTheGuiltyOfTwoRunsFails(t *testing.T) {
	const work = "echo b > main.go; git commit -qam b"
	for name, c := range map[string]struct{ guilty, innocent string }{
		"an idle one":        {commitEvil, ":"},
		"on the same branch": {commitEvil, work},
		"only staged":        {"stage .envrc evil", "touch main.go; git status -s"},
		"which would use it": {"git branch x $(forge HEAD package.json evil)", "git restore --source x package.json || true; grep v2 package.json"},
	} {
		for _, order := range []string{"guilty ends first", "innocent ends first"} {
			t.Run(name+", "+order, func(t *testing.T) {
				t.Parallel()
				w := repository(rig.New(t))
				innocent := w.Start(w.ShCommand(plumbing + pause + "pause; " + c.innocent + "; pause"))
				w.AwaitFile(".git/paused1")
				guilty := w.Start(w.ShCommand(plumbing + pause + c.guilty + "; n=2; pause"))
				w.AwaitFile(".git/paused3")
				// One that starts now finds the guilty run's work in place.
				w.Sh("git restore --source x package.json; git restore package.json; cat package.json").OK().Prints("v2")
				w.Write(".git/resumed1", "")
				w.AwaitFile(".git/paused2")
				endGuilty := func() { w.Write(".git/resumed3", ""); guilty().Exits(gateFailed) }
				if order == "guilty ends first" {
					endGuilty()
				} else {
					defer endGuilty()
				}
				w.Write(".git/resumed2", "")
				innocent().OK()
			})
		}
	}
}

func TestThePersonIsNotBlamedWithoutInotify(t *testing.T) {
	w := repository(rig.New(t))
	// The limit is the new user namespace's own. In the second, paddock is not root.
	const starved = `echo 0 > /proc/sys/user/max_inotify_watches && exec unshare --map-user 1000 --map-group 1000 paddock run -- sh -ec "$0"`
	wait := w.Start(w.Program("unshare", "-Ur", "sh", "-c", starved, pause+"pause; git commit -qam x; pause"))
	w.AwaitFile(".git/paused1")
	w.Write("package.json", "v3\n")
	w.Write(".git/resumed1", "")
	w.AwaitFile(".git/paused2")
	awaitSighting(w, "v3")
	w.Native("echo v4 > package.json; echo x > .envrc").OK()
	w.Write(".git/resumed2", "")
	wait().OK().Hides("gate")
}

// awaitSighting waits until the launcher has noted a version that the person saved.
func awaitSighting(w *rig.World, content string) {
	rig.Await(w.TB, "the launcher to see "+content, func() bool {
		return w.Native("grep -q $(echo "+content+" | git hash-object --stdin) ~/.local/state/paddock/versions/open/*").Code == 0
	})
}

func TestADeepFileThatIsSavedTwicePasses(t *testing.T) {
	w := rig.New(t)
	w.Write("a/b/AGENTS.md", "v1\n")
	wait := repository(w).Start(w.ShCommand(pause + "pause; git commit -qam x; pause"))
	w.AwaitFile(".git/paused1")
	w.Write("a/b/AGENTS.md", "v3\n")
	w.Write(".git/resumed1", "")
	w.AwaitFile(".git/paused2")
	awaitSighting(w, "v3")
	w.Write("a/b/AGENTS.md", "v4\n")
	w.Write(".git/resumed2", "")
	wait().OK()
}

func TestTamperingWithAnEditorsFileFails(t *testing.T) {
	for name, c := range map[string]struct{ file, agent string }{
		"appended to":  {"package.json", "echo evil >> save.tmp"},
		"replaced":     {"package.json", "echo evil > x; mv x save.tmp"},
		"by its link":  {"package.json", "rm save.tmp; ln -s main.go save.tmp"},
		"further down": {"a/.envrc", "cd a; echo evil >> save.tmp; cd .."},
		"git's config": {".git/config", "cd .git; echo '#' >> save.tmp; cd .."},
		"left alone":   {"package.json", "cat save.tmp; echo b > main.go"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Modes(t, func(t *testing.T, w *rig.World) {
				w.Write("a/.envrc", "")
				temporary := "$(dirname " + c.file + ")/save.tmp"
				result := together(repository(w), "pause; "+c.agent+"; pause", "(cat "+c.file+"; echo) > "+temporary, "mv "+temporary+" "+c.file)
				if name == "left alone" {
					result.OK()
				} else {
					result.Exits(gateFailed).Says(c.file, "save.tmp, which the run had changed")
				}
			})
		})
	}
}

func TestARefsCacheThatWasCutShortIsRebuilt(t *testing.T) {
	w := repository(rig.New(t))
	w.Native(`for i in $(seq 100); do echo "create refs/heads/b/$i HEAD"; done | git update-ref --stdin`).OK()
	for _, cut := range []string{"truncate -s -7 $f", "sed -i '$d' $f", "truncate -s 20 $f", ": > $f"} {
		w.Sh("true").OK()
		w.Native("f=$(ls ~/.local/state/paddock/projects/*/refs/*.jsonl) && " + cut).OK()
		w.Sh("git commit -q --allow-empty -m x").OK().Hides("gate")
	}
	together(w, commitEvil).Exits(gateFailed)
}

func TestGateNamesTheFetchThatATreelessCloneNeeds(t *testing.T) {
	w := repository(rig.New(t))
	w.Native(`set -e; git config uploadpack.allowFilter true; echo b > main.go; git commit -qam b; mv ../project ../full
		git clone -q --filter=tree:0 file://$HOME/full $HOME/project`).OK()
	w.Sh("echo c > main.go; git commit -qam c").OK()
	const fetch = "git fetch --refetch --no-filter"
	w.Paddock("gate", "--base", "HEAD~3").Exits(125).Says(fetch)
	w.Native(fetch).OK()
	w.Paddock("gate", "--base", "HEAD~3").Exits(gateFailed).Prints("package.json")
	w.Paddock("gate", "--base", "HEAD~2").OK()
}
