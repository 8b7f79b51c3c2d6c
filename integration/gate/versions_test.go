//go:build integration

package gate

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// diverged has main and next, which each changed a line of package.json. next also adds and removes protected paths.
const diverged = `set -e; git init -q; seq 9 > package.json; echo a > main.go; mkdir src .husky; echo a > src/CLAUDE.md; echo a > .husky/pre-push
echo 'version = 1' > paddock.toml; git add -A; git commit -qm start
git switch -qc next; sed -i s/1/one/ package.json; mkdir -p .github/workflows; echo a > .github/workflows/ci.yml; git rm -qr .husky; chmod +x src/CLAUDE.md
git add -A; git commit -qm next
git switch -q main; sed -i s/9/nine/ package.json; git commit -qam main
`

// state prints all that an operation can have changed.
const state = `
git status --porcelain=v2 --branch; git for-each-ref; git ls-files -s
find . -name .git -prune -o -type f -printf '%m ' -exec cksum {} \; | sort -k4`

const fixedDates = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' GIT_EDITOR=true\n"

// sameAsNative plays a script in a sandbox, and outside on a copy, and compares what is left.
func sameAsNative(t *testing.T, w *rig.World, before, script string) {
	t.Helper()
	w.Native(fixedDates + before + "\ncp -a . ../native").OK()
	want := w.Native(fixedDates + "cd ../native; (set -e; " + script + ") >&2 || exit; " + state).OK().Stdout
	inside := w.Sh(fixedDates+"set -e; "+script).OK().Hides("denied", "gate failed", "error:")
	if got := w.Native(state).OK().Stdout; got != want {
		t.Errorf("%s\nleft:\n%s\nnatively:\n%s", inside, got, want)
	}
}

func TestGitWritesThePersonsVersions(t *testing.T) {
	const edit = "sed -i s/5/five/ package.json; echo mine > .envrc"
	const crlf = "git config core.autocrlf true; git rm -qr --cached .; git reset -q --hard"
	for name, c := range map[string]struct{ before, script string }{
		"switch":             {"", "git switch -q next; echo b > main.go; git commit -qam b"},
		"and back":           {"", "git switch -q next; git switch -q main"},
		"merge":              {"", "git merge -q next"},
		"rebase":             {"", "git rebase -q main next"},
		"patch":              {"", "git rebase -q --apply main next"},
		"squash":             {"", "git merge -q --squash next; git commit -qm x"},
		"cherry-pick":        {"", "git cherry-pick next"},
		"reset":              {"", "git reset -q --hard HEAD~; echo b > main.go; git commit -qam b"},
		"soft reset":         {"", "git reset -q --soft HEAD~"},
		"restore":            {edit, "git restore package.json"},
		"stash":              {edit, "git stash -qu; git switch -q next; git switch -q main; git stash pop -q"},
		"stash onto another": {edit, "git stash -q; git switch -q next; git stash pop -q"},
		"and committed":      {edit, "git rebase -q --autostash next; git add -A; git commit -qm x"},
		"staged only":        {edit + "; git add -A; echo later > .envrc", "git commit -qm x; git checkout -- .envrc"},
		"bisect":             {"git commit -q --allow-empty -m x", "git bisect start HEAD HEAD~2; git bisect run grep -qv nine package.json; git bisect reset"},
		"worktree":           {"", "git worktree add -q wt next; git -C wt merge -q main; git worktree remove wt"},
		"clone":              {"", "git clone -q . copy; git -C copy switch -q next"},
		"line ends":          {crlf, "git switch -q next; git merge -q main"},
		"line ends, stashed": {crlf + "; sed -i s/5/five/ package.json", "git stash -q; git switch -q next; git stash pop -q; git commit -qam x"},
		"conflict, aborted":  {"git switch -qc x HEAD~; echo x > main.go; git commit -qam x; git switch -q next; echo y > main.go; git commit -qam y", "git rebase -q x 2>/dev/null && exit 9; git rebase --abort"},
		"nested repository":  {"git clone -q . sub; cd sub; echo b > src/CLAUDE.md; git commit -qam b; cd ..; echo sub > .git/info/exclude", "git -C sub checkout -q HEAD~; git -C sub checkout -q main"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sameAsNative(t, rig.New(t), diverged+c.before, c.script)
		})
	}
	rig.Each(t, func(t *testing.T, w *rig.World) {
		sameAsNative(t, w, diverged, "git switch -q next; git rebase -q main")
	})
}

// randomHistory grows branches whose commits each change a line of their own, so that they merge cleanly.
func randomHistory(random *rand.Rand) (script string, branches []string) {
	files := []string{"package.json", ".github/workflows/ci.yml", "src/AGENTS.md", "main.go"}
	script = "set -e; git init -q; mkdir -p src .github/workflows; for f in " + strings.Join(files, " ") + "; do seq 60 > $f; done\n" +
		"for i in $(seq 0 11); do mkdir -p .husky/h$i; seq $i 13 999 > .husky/h$i/hook; done; git add -A; git commit -qm start\n"
	branches = []string{"main"}
	for i := range 12 {
		script += "git switch -q " + branches[random.IntN(len(branches))] + "; "
		if random.IntN(3) == 0 {
			branches = append(branches, fmt.Sprint("b", i))
			script += fmt.Sprintf("git switch -qc b%d; ", i)
		}
		switch random.IntN(7) {
		case 2:
			script += fmt.Sprintf("git rm -qr .husky/h%d", i)
		case 0:
			script += fmt.Sprintf("mkdir -p d%d/.claude; echo %[1]d > d%[1]d/.claude/settings.json", i)
		case 1:
			script += fmt.Sprintf("echo %d > mise.e%[1]d.toml; chmod +x mise.e%[1]d.toml", i)
		default:
			script += fmt.Sprintf("sed -i '%ds/$/ changed/' %s", 4*i+1, files[random.IntN(len(files))])
		}
		script += fmt.Sprintf("; git add -A; git commit -qm c%d\n", i)
	}
	if random.IntN(3) == 0 {
		script += "git config core.autocrlf true; git rm -qr --cached .; git reset -q --hard\n"
	}
	if random.IntN(2) == 0 {
		script += "sed -i '58s/^/uncommitted /' package.json\n"
	}
	return script, branches
}

var seeds = flag.Uint64("seeds", 8, "how many random histories to play")

func TestRandomOperationsEndAsTheyDoNatively(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 11))
			history, branches := randomHistory(random)
			script := "git stash -q\n"
			for i := range 8 {
				script += strings.ReplaceAll([]string{
					"git switch -q BRANCH",
					"git switch -q BRANCH",
					"git merge -q BRANCH",
					"git rebase -q BRANCH",
					"git cherry-pick BRANCH 2>/dev/null || git reset -q --hard",
					"git reset -q --hard BRANCH",
					fmt.Sprintf("echo x > new%d; git add -A; git commit -qm new%[1]d", i),
					"git worktree add -q --detach wt BRANCH; git worktree remove wt",
					"git restore -SW --source BRANCH .; git reset -q --hard",
					fmt.Sprintf("git clone -q -b BRANCH . copy%d; echo copy%[1]d >> .git/info/exclude", i),
				}[random.IntN(10)], "BRANCH", branches[random.IntN(len(branches))]) + "\n"
			}
			w := rig.New(t)
			if seed%4 == 3 {
				rig.Without(rig.Namespaces)(w)
			}
			sameAsNative(t, w, history, script+"if git rev-parse -q --verify stash; then git stash pop -q; fi")
		})
	}
}

func TestWhatASandboxWroteProvesNothing(t *testing.T) {
	const take = `git restore --source "$(cat target)" package.json || true`
	const name = "; echo $c > target"
	for kind, c := range map[string]struct {
		earlier string
		exit    int
		person  string
	}{
		"a branch":              {"c=$(forge HEAD package.json evil); git branch x $c" + name, gateFailed, ""},
		"a remote-tracking ref": {"c=$(forge HEAD package.json evil); git update-ref refs/remotes/o/x $c" + name, 0, ""},
		"no ref":                {"c=$(forge HEAD package.json evil)" + name, 0, "git branch x $(cat target)"},
		"built upon":            {"c=$(forge HEAD package.json evil); git branch x $c" + name, gateFailed, "git branch -f x $(git commit-tree -m on -p x x^{tree})"},
		"packed and moved":      {"c=$(forge HEAD package.json evil); git branch x $c; git gc -q" + name, gateFailed, "git gc -q; mv ../project ../moved; ln -s moved ../project"},
		"the index":             {"stage package.json evil; c=$(git write-tree)" + name, gateFailed, ""},
		"unreadable at the end": {"c=$(forge HEAD package.json evil); git branch x $c" + name + "; mv .git/objects/$(echo $c | sed 's|..|&/|') hidden", gateFailed,
			"mv hidden .git/objects/$(sed 's|..|&/|' target)"},
		"behind their id": {`o() { echo .git/objects/$(echo $1 | sed 's|..|&/|'); }; c=$(git rev-parse HEAD~)
			mv -f $(o $(git rev-parse $(forge HEAD package.json evil)^{tree})) $(o $(git rev-parse $c^{tree}))` + name, gateFailed, ""},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := repository(rig.New(t))
			together(w, c.earlier+"; "+take).Exits(c.exit)
			w.Native("set -e; " + c.person).OK()
			w.Sh(take).Says("package.json")
			if got := w.Read("package.json"); got != "v2\n" {
				t.Errorf("got %q", got)
			}
			if kind != "behind their id" {
				w.Native(take + "; cat package.json").Prints("evil")
			}
		})
	}
}

func TestTakingUpAnEarlierSandboxsCommitFailsTheRun(t *testing.T) {
	w := repository(rig.New(t))
	together(w, "git update-ref refs/remotes/o/x $(forge HEAD .envrc evil)").OK().Says("on no local branch")
	together(w, "git branch x o/x").Exits(gateFailed).Says(".envrc", "an earlier sandbox")
	together(w, "git branch y main").OK()
}

func TestWhatPassedTheGateCountsInLaterRuns(t *testing.T) {
	w := repository(rig.New(t))
	w.Sh("git switch -qc x; echo v3 > package.json; git commit -qam x; git switch -q main", "--unprotect", "package.json").OK()
	together(w, "git switch -qc y; pause; git commit -qam y; git switch -q main", "echo v4 > package.json").OK()
	together(w, "for b in x y main; do git switch -q $b; cat package.json; done").OK().Prints("v3\nv4\nv2\n")
}

func TestThePersonsCommitsDuringTheRunCount(t *testing.T) {
	w := repository(rig.New(t))
	w.Native("git clone -q . ../up; git remote add origin ../up; for v in v3 v4; do echo $v > ../up/package.json; git -C ../up commit -qam $v; done").OK()
	together(w, "pause; git merge -q origin/main; cat package.json", "git fetch -q").OK().Prints("v4")
}

func TestTakingBackAChangeFails(t *testing.T) {
	for name, script := range map[string]string{
		"an older version":        "git checkout HEAD~ -- package.json; git commit -qm x",
		"a revert":                "git revert --no-edit HEAD",
		"another branch's":        "git checkout next -- package.json; git commit -qm x",
		"the one at launch":       "git switch -q next; git checkout main -- package.json; git commit -qm x",
		"a merge that keeps ours": "git merge -q --no-edit -s ours next",
		"a deleted file":          "git switch -q next; git checkout main -- .husky; git commit -qm x",
		"an added file":           "git switch -q next; git rm -qr --cached .github; git commit -qm x",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			w.Native(diverged).OK()
			together(w, script).Exits(gateFailed).Says("commit ", "takes back")
		})
	}
	w := rig.New(t)
	w.Native(diverged + "git checkout -q HEAD~ -- package.json").OK()
	together(w, "git commit -qm 'the person took it back'").OK()
}

func TestARunMustNotLeaveAnotherVersionBehind(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Native(diverged).OK()
		together(w, "git restore --source next package.json; git restore package.json").OK()
		together(w, "git restore --source next package.json").Exits(gateFailed).Says("package.json", "neither as at launch")
		together(w, "git restore --source next .husky").Exits(gateFailed).Says(".husky/pre-push", "deleted")
	})
}

func TestASwitchThatLoosensThePolicyNeedsTrust(t *testing.T) {
	for name, policy := range map[string]string{"a wider one": `echo "network.allow = ['example.com']" >> paddock.toml`, "a rule less": "echo 'version = 1' > paddock.toml", "none": "rm paddock.toml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			w.Write("paddock.toml", "version = 1\nwrite.deny = ['keep']\n")
			repository(w).Native("set -e; git switch -qc loose; " + policy + "; git commit -qam x; git switch -qc tight main; echo \"protect = ['x']\" >> paddock.toml; git commit -qam x; git switch -q main").OK()
			w.Sh("git switch -q loose; git switch -q main").OK()
			w.Sh("git switch -q loose").OK()
			w.Sh("echo x > keep").Exits(125).Says("paddock trust")
			w.Native("git switch -q main").OK()
			w.Sh("git switch -q tight").OK()
			w.Sh("git switch -q loose").OK()
			w.Paddock("trust").OK()
			w.Sh("true").OK()
		})
	}
}

func TestDependenciesMayHoldAnyName(t *testing.T) {
	const dependency = `set -e; git init -q ../dep; cd ../dep; mkdir -p .claude src; for f in AGENTS.md .envrc .npmrc paddock.toml .claude/settings.json src/CLAUDE.md; do echo dep > $f; done
		echo '{"scripts":{"postinstall":"x"}}' > package.json; git add -A; git commit -qm a; echo newer > AGENTS.md; git commit -qam b; git archive -o ../dep.tar HEAD`
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Policy(`read.allow = ["~/dep", "~/dep.tar"]`)
		w.Write("lib/main.go", "")
		repository(w).Native(dependency).OK()
		together(w, `for d in node_modules/dep lib/vendor/dep "$TMPDIR/dep"; do mkdir -p $d; tar xf `+w.Home+`/dep.tar -C $d; done
			git add -f lib; git commit -qm vendored; git clone -q file://`+w.Home+`/dep tools/dep`).OK().Hides("denied")
		together(w, "git -C tools/dep checkout -q HEAD~; cat tools/dep/AGENTS.md").OK().Prints("dep\n").Hides("denied")
		together(w, "! echo x | tee tools/dep/AGENTS.md; ! tar xf "+w.Home+"/dep.tar -C lib").OK().Says("tools/dep/AGENTS.md", "protected")
		if w.Exists("lib/AGENTS.md") || w.Read("tools/dep/AGENTS.md") != "dep\n" {
			t.Error("a protected file was written")
		}
		// A clone is no way to put such files among the project's own.
		together(w, "git clone -q "+w.Home+"/dep own; rm -rf own/.git").Exits(gateFailed).Says("own/AGENTS.md")
		w.Native("rmdir lib/.claude").OK()
		together(w, "mv lib old; git clone -q "+w.Home+"/dep lib").Exits(gateFailed).Says("lib/AGENTS.md")
	})
}

func TestTheListHoldsAtDepthAndInEveryGrant(t *testing.T) {
	const script = `for f in CLAUDE.local.md AGENTS.override.md src/CLAUDE.md src/.claude/settings.json src/.envrc .pnpmfile.cjs .npmrc .yarnrc.yml mise.toml \
		lefthook-local.yml lefthook.toml .devcontainer.json transfer.sh ../other/.envrc ../other/x/.github/workflows/ci.yml ../other/main.go src/Jenkinsfile; do
		mkdir -p $(dirname $f); echo x | tee $f >/dev/null && echo $f; done; true`
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Mkdir("~/other")
		w.Policy(`write.allow = ["~/other"]`)
		repository(w).Native("git config lfs.customtransfer.x.path ./transfer.sh").OK()
		if got := w.Sh(script).OK().Says("protected (built in").Stdout; got != "../other/main.go\nsrc/Jenkinsfile\n" {
			t.Errorf("got %q", got)
		}
		w.Paddock("why", "write", "src/.envrc").Prints("protected (built in)")
		w.Native(script).Prints("src/CLAUDE.md", "transfer.sh", "../other/.envrc")
	})
}

func TestThePersonsResolutionOfAConflictCanBeCommitted(t *testing.T) {
	const conflict = `git init -q; echo first > AGENTS.md; git add .; git commit -qm first
		git switch -qc side; echo A > AGENTS.md; git commit -qam A; git switch -q main; echo B > AGENTS.md; git commit -qam B
		git merge side; `
	w := rig.New(t)
	w.Native(conflict + "echo AB > AGENTS.md; git add AGENTS.md").OK()
	w.Sh("git commit -qm merged").OK()

	w = rig.New(t)
	w.Native(conflict + "git checkout -q --ours AGENTS.md").OK()
	w.Sh("git commit -qam merged").Exits(gateFailed).Says("takes back")
}
