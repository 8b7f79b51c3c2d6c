//go:build integration

package gate

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// sparse leaves a protected file out of the work tree.
const sparse = "mkdir .husky; : > .husky/x; git add .; git commit -qm husky; git sparse-checkout set --sparse-index src"

func TestPlumbingCommitFailsTheRunAndThenTheGate(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		repository(w).Native("git branch base").OK()
		together(w, "stage notes.txt fine; git commit -qm notes").OK()
		w.Paddock("gate", "--base", "base").OK()

		together(w, "stage lefthook.yml evil; git commit -qm hooks").Exits(gateFailed).
			Says("lefthook.yml", "commit ", "refs/heads/main", "added; protected (built in)").Hides("git restore")
		w.Native("git show HEAD:lefthook.yml").OK().Prints("evil")
		w.Paddock("gate", "--base", "base").Exits(gateFailed).Prints("lefthook.yml", "commit ")
	})
}

func TestEveryWayIntoGitFailsTheRun(t *testing.T) {
	const many = `for i in $(seq 100); do echo "create refs/heads/b/$i HEAD"; done | git update-ref --stdin`
	// A repository has reftables if they are the default of the git on PATH.
	const overwrite = `overwrite() {
		if [ -d .git/refs/heads ]; then echo $2 > .git/refs/heads/$1; return; fi
		cp -r .git scratch; git --git-dir scratch branch -f $1 $2; cp scratch/reftable/* .git/reftable; rm -rf scratch
	}; `
	const submodule = `git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
		git -c protocol.file.allow=always submodule add -q ../lib lib; git commit -qm lib`
	for name, c := range map[string]struct{ before, agent, says string }{
		"index":              {"", "stage package.json evil", "index: changed"},
		"index deletion":     {"", "git rm -q --cached package.json", "index: deleted"},
		"index removed":      {"", "rm .git/index", "index: deleted"},
		"outside the cone":   {sparse, "git rm -q --cached --sparse .husky/x; git commit -qm x", "deleted"},
		"split index":        {"git update-index --split-index", "stage package.json evil", "index: changed"},
		"mode":               {"", "git update-index --chmod=+x package.json; git commit -qm x", "mode changed"},
		"older version":      {"", "stage package.json v1; git commit -qm x", "changed"},
		"new branch":         {"", "git branch a/b $(forge HEAD .envrc evil)", "refs/heads/a/b"},
		"tag":                {"", "git tag -am x v9 $(forge HEAD .envrc evil)", "refs/tags/v9"},
		"buried stash":       {"", "git update-ref --create-reflog -m x refs/stash $(forge HEAD .envrc evil); echo b > main.go; git stash -q", "refs/stash"},
		"detached HEAD":      {"", "git update-ref --no-deref HEAD $(forge HEAD .envrc evil)", "(HEAD)"},
		"pending merge":      {"", "forge HEAD .envrc evil > .git/MERGE_HEAD", "MERGE_HEAD"},
		"added, reverted":    {"", "stage .envrc evil; git commit -qm a; git rm -q --cached .envrc; git commit -qm b", "added"},
		"merge":              {"", "stage .envrc evil; git reset -q --soft $(git commit-tree -m x -p HEAD -p HEAD~ $(git write-tree))", ".envrc"},
		"merge that undoes":  {"git branch old", "git branch -f old $(git commit-tree -m x -p HEAD~ -p HEAD HEAD~^{tree})", "refs/heads/old"},
		"old change redone":  {"echo v3 > package.json; git commit -qam three", "git reset -q $(forge HEAD~2 package.json v2)", "refs/heads/main (was"},
		"old start merged":   {"", "stage package.json v1; t=$(git write-tree); git reset -q $(git commit-tree -m x -p HEAD -p $(git commit-tree -m y $t) $t)", "takes back"},
		"reset and a fetch":  {"git tag v", "git update-ref refs/remotes/origin/x $(forge HEAD package.json v1); git reset -q HEAD~; git tag -f v", "refs/heads/main (was"},
		"link for a folder":  {"", "stage .github elsewhere 120000", "a link on the way"},
		"packed":             {"", "git branch x $(forge HEAD .envrc evil); git gc -q", "refs/heads/x"},
		"written in place":   {"git branch x", overwrite + "overwrite x $(forge HEAD .envrc evil)", "refs/heads/x"},
		"among many refs":    {many + "; paddock run -- true", overwrite + "overwrite b/7 $(forge HEAD .envrc evil)", "refs/heads/b/7"},
		"other worktree":     {"git worktree add -q --detach ../w", "export GIT_DIR=.git/worktrees/w; git update-ref HEAD $(forge HEAD .envrc evil)", ".envrc"},
		"new worktree":       {"", "git worktree add -q w; cd w; echo evil > package.json; git add .", "index of .git/worktrees/w"},
		"left by a last run": {"paddock run -- sh -c 'git worktree add -q w; echo evil > w/package.json'", "git -C w commit -qam x", "refs/heads/w"},
		"moved out of the agents' folder": {`git worktree add -q .claude/worktrees/w; paddock run -- sh -c 'echo evil > .claude/worktrees/w/package.json'
			git worktree move .claude/worktrees/w w`, "git -C w commit -qam x", "refs/heads/w"},
		"moved in from a granted folder": {`git worktree add -q ../w; echo 'write.allow = ["~/w"]' > ../p.toml
			paddock run --policy ../p.toml -- sh -c "echo evil > $HOME/w/build.sh"; git worktree move ../w w; echo 'protect = ["build.sh"]' > paddock.toml`, "git -C w add .; git -C w commit -qm x", "refs/heads/w"},
		"submodule":        {submodule, "cd lib; stage paddock.toml evil; git commit -qm x", "lib/paddock.toml"},
		"behind a replace": {"", "c=$(forge HEAD .envrc evil); git replace $c HEAD; git branch x $c", ".envrc"},
		"behind shallow":   {"", "c=$(forge HEAD .envrc evil); d=$(git commit-tree -m x -p $c HEAD^{tree}); git branch x $d; echo $d > .git/shallow", ".envrc"},
		"as if pulled":     {"", "c=$(forge HEAD .envrc evil); git update-ref refs/remotes/origin/main $c; git branch x $c", "refs/heads/x"},
		"grafts":           {"", "git rev-parse HEAD > .git/info/grafts", "grafts"},
		"broken HEAD":      {"", "echo x > .git/HEAD", "look for a repository elsewhere"},
		"link to write by": {"", "ln -sf ../../.profile .git/COMMIT_EDITMSG", "new link"},
		"forged object": {"", `o() { echo .git/objects/$(echo $1 | sed 's|..|&/|'); }
			mv -f $(o $(blob evil)) $(o $(git rev-parse :package.json)); git commit -q --allow-empty -m x`, "does not match its name"},
		"lying tree cache": {"", `good=$(git rev-parse :package.json); stage package.json evil; git write-tree
			perl -MDigest::SHA=sha1 -0777 -i -pe 'BEGIN { ($a, $b) = map { pack "H*", $_ } splice @ARGV, 0, 2 }
				s/\Q$a\E/$b/; substr($_, -20) = sha1(substr $_, 0, -20)' $(blob evil) $good .git/index`, "index: changed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := repository(rig.New(t))
			w.Native("set -e; " + c.before).OK()
			together(w, c.agent).Exits(gateFailed).Says(c.says)
		})
	}
}

func TestThePersonsChangesPass(t *testing.T) {
	const feature = "git checkout -qb feature; echo v3 > package.json; git commit -qam three; git checkout -q main"
	const twice = "for v in v3 v4; do echo $v > package.json; git commit -qam $v; sleep 0.5; done"
	const upstream = `git clone -q . ../up; git remote add origin ../up; git fetch -q; git branch -qu origin/main
		for v in v3 v4; do echo $v > ../up/package.json; git -C ../up commit -qam $v; done`
	for name, c := range map[string]struct {
		before, agent string
		person        []string
	}{
		"uncommitted before":     {before: "echo v3 > package.json; echo x > .envrc", agent: "git add -A; git commit -qm x"},
		"staged before":          {before: "echo v3 > package.json; git add .; echo v4 > package.json", agent: "git commit -qm x"},
		"in a split index":       {before: "git config core.splitIndex true; echo v3 > package.json; git add .; echo v4 > package.json", agent: "git commit -qm x"},
		"with feature.manyFiles": {before: "git config feature.manyFiles true; echo v3 > package.json; git add .; echo v4 > package.json", agent: "git commit -qm x"},
		"old stash pruned":       {before: "for v in b c; do echo $v > main.go; git stash -q; done", agent: "git stash drop -q stash@{1}; git gc -q --prune=now"},
		"deleted before":         {before: "rm package.json", agent: "git commit -qam x"},
		"with CRLF":              {before: `git config core.autocrlf input; printf 'v3\r\n' > package.json`, agent: "git commit -qam x"},
		"edited during":          {agent: "pause", person: []string{"echo v3 > package.json"}},
		"agent commits the edit": {agent: "pause; git commit -qam x", person: []string{"echo v3 > package.json; chmod +x package.json"}},
		"and edited again": {agent: "pause; git add -A; git commit -qm x; pause", person: []string{
			"echo v3 > package.json; mkdir -p .github/workflows; echo a > .github/workflows/ci.yml; sleep 0.3",
			"echo v4 > package.json; rm -r .github"}},
		"committed during":      {agent: "pause", person: []string{"echo v3 > package.json; git commit -qam x; sleep 0.3; git rm -q package.json; git commit -qm y"}},
		"branch switch":         {before: feature, agent: "pause", person: []string{"git checkout -q feature"}},
		"pull":                  {before: upstream, agent: "pause", person: []string{"git pull -q"}},
		"fetch with attributes": {before: upstream + "; echo '*.go diff=golang' > .git/info/attributes", agent: "pause", person: []string{"git fetch -q"}},
		"fetch moves a tag":     {before: "git tag v; " + upstream + "; git -C ../up tag -f v", agent: "pause", person: []string{"git fetch -qf --tags"}},
		"two changes picked":    {before: feature + "; git checkout -q feature; for v in v4 v5; do echo $v > package.json; git commit -qam $v; done; git checkout -q main; git branch x", agent: "git branch -f x $(forge $(forge x package.json v3) package.json v4)"},
		"stash":                 {before: "echo v3 > package.json", agent: "sleep 0.3; pause", person: []string{"git stash -q"}},
		"in a worktree":         {before: "git worktree add -q ../w", agent: "pause", person: []string{"cd ../w; echo v3 > package.json; git commit -qam x"}},
		"twice in a worktree":   {before: "git worktree add -q ../w", agent: "sleep 0.3; pause", person: []string{"cd ../w; " + twice}},
		"in a worktree inside":  {before: "git worktree add -q w; echo x > w/.envrc", agent: "cd w; git add .; git commit -qm x; cd ..; sleep 0.3; pause", person: []string{"cd w; " + twice}},
		"in a new worktree":     {agent: "sleep 0.3; pause", person: []string{"git worktree add -q ../w; cd ../w; sleep 1; " + twice}},
		"in a passing worktree": {agent: "sleep 0.3; pause", person: []string{"git worktree add -q ../w; cd ../w; sleep 1; " + twice + "; git worktree remove ."}},
		"review in a worktree":  {before: upstream, agent: "pause", person: []string{"git fetch -q; git worktree add -q --detach ../w origin/main"}},
		"soft reset":            {agent: "echo b > main.go; git add .; pause; git status -s", person: []string{"git reset -q --soft HEAD~"}},
		"reset after the run's": {agent: "git commit -q --allow-empty -m x; git reset -q HEAD~; pause", person: []string{"git reset -q --soft HEAD~"}},
		"new worktree inside":   {agent: "git commit -q --allow-empty -m x; pause", person: []string{"git worktree add -q w; echo v3 > w/package.json; git -C w commit -qam x"}},
		"mixed reset":           {before: "git gc -q", agent: "pause", person: []string{"git reset -q HEAD~"}},
		"history reworded":      {agent: "git reset -q --soft HEAD~; git commit -qm again; git commit -q --amend -m more"},
		"their branch":          {before: feature, agent: "git branch -f feature $(forge feature main.go b); git gc -q"},
		"partial clone":         {before: "git config uploadpack.allowFilter true; mv ../project ../full; git clone -q --filter=blob:none file://$HOME/full $HOME/project", agent: "echo b > main.go; git commit -qam x"},
		"sparse checkout":       {before: sparse, agent: "echo b > main.go; git commit -qam x"},
		"conflict":              {before: feature + "; echo v4 > package.json; git commit -qam four", agent: "pause; git status -s", person: []string{"! git merge -q feature"}},
		"rebase":                {before: feature + "; echo b > main.go; git commit -qam b; git checkout -q feature", agent: "pause", person: []string{"git rebase -q main"}},
		"shallow clone":         {before: "mv ../project ../full; git clone -q --depth 1 file://$HOME/full $HOME/project", agent: "echo b > main.go; git commit -qam x; git gc -q"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := repository(rig.New(t))
			w.Native("set -e; " + c.before).OK()
			together(w, c.agent, c.person...).OK().Hides("gate failed")
		})
	}
}

func TestAWorktreeThatComesOrGoesExcusesNothing(t *testing.T) {
	const remove = "git rm -q --cached package.json; git commit -qm x"
	for name, c := range map[string]struct{ before, person, agent string }{
		"added, then a deletion":   {"", "git worktree add -q ../w", remove},
		"removed, then a deletion": {"git worktree add -q ../w", "git worktree remove ../w", remove},
		"added, then a false pull": {"", "git worktree add -q ../w", "c=$(forge HEAD package.json evil); git update-ref refs/remotes/o/m $c; git branch x $c"},
		"the sandbox's own":        {"", ":", "git worktree add -q w; echo evil > w/package.json; sleep 0.5; git -C w commit -qam x"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := repository(rig.New(t))
			w.Native("set -e; " + c.before).OK()
			together(w, "sleep 0.3; pause; sleep 0.5; "+c.agent, c.person).Exits(gateFailed).Says("package.json")
		})
	}
}

func TestWhatASandboxLeftInAWorktreeNeverBecomesThePersons(t *testing.T) {
	const commit = "git -C w add .; git -C w commit -qm x"
	w := repository(rig.New(t))
	together(w, "git worktree add -q first; echo '# evil' > first/.gitmodules").OK()
	w.Native("git worktree move first w").OK()
	together(w, commit).Exits(gateFailed).Says(".gitmodules", "refs/heads/first")
	w.Native("git worktree remove w && git branch -qD first && git worktree add -q first && git worktree move first w && echo '# mine' > w/.gitmodules").OK()
	together(w, commit).OK()
}

func TestTheSandboxsResetIsReportedWhoeverMovesTheBranchNext(t *testing.T) {
	const store = `store=.git/refs/heads; [ -d $store ] || store=.git/reftable; `
	// The reset happens in a copy, whose files then replace the repository's own.
	const copied = store + "cp -r .git copy; git --git-dir copy update-ref HEAD HEAD~; from=copy/${store#.git/}; "
	for name, c := range map[string]struct{ before, agent string }{
		"git reset":     {"", "git reset -q --soft HEAD~"},
		"packed":        {"", "git reset -q --soft HEAD~; git pack-refs --all"},
		"in place":      {"", copied + "cp $from/* $store"},
		"folder":        {"", copied + "mv $store old; mv $from $store"},
		"earlier link":  {store + "mv $store linked; ln -s $PWD/linked $store", "cp -rL .git copy; git --git-dir copy update-ref HEAD HEAD~; cp copy/refs/heads/* linked || cp copy/reftable/* linked"},
		"second name":   {store + "cp -rl $store linked", copied + "for f in $from/*; do [ -e linked/${f##*/} ] || cp $f $store; done; cp $from/* linked"},
		"after a flood": {"", "for i in $(seq 1100); do : > .git/ref$i; done; git reset -q --soft HEAD~"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := repository(rig.New(t))
			w.Native("set -e; " + c.before).OK()
			together(w, c.agent+"; pause", "echo b > main.go; git commit -qm b main.go").OK().Says("package.json", "refs/heads/main (was", "no longer has a change")
		})
	}
}

func TestWhatIsOnlyReported(t *testing.T) {
	for name, c := range map[string]struct{ agent, says string }{
		"nested repository":   {"git init -q deep/er", "deep/er/.git"},
		"bare repository":     {"git init -q --bare deep/er", "new bare repository"},
		"made bare by moving": {"git init -q x; mv x/.git docs", "new bare repository"},
		"worktree":            {"git worktree add -q w", "new worktree"},
		"gitlink":             {"git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib", "new gitlink"},
		"rebase todo":         {"git commit -q --allow-empty -m x; git rebase -q --keep-empty -x false -x ./later HEAD~ || true", "git-rebase-todo"},
		"remote ref":          {"git update-ref refs/remotes/origin/main $(forge HEAD .envrc evil)", "on no local branch"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			together(repository(rig.New(t)), c.agent).OK().Says("worth a look", c.says)
		})
	}
}

func TestGateRunsNothingThatTheSandboxWrote(t *testing.T) {
	w := repository(rig.New(t))
	w.Native(`git config core.fsmonitor trap-fsmonitor && git config filter.x.clean trap-filter && git config diff.x.textconv trap-diff`).OK()
	w.Setenv("PATH", w.Path("bin")+":"+w.Getenv("PATH"))
	together(w, `git branch x $(forge HEAD .envrc evil); stage package.json evil; git init -q nested
		git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),nested
		git -C nested config core.fsmonitor trap-nested || true; echo '* filter=x diff=x' > .gitattributes; mkdir -p bin
		for name in git trap-fsmonitor trap-filter trap-diff trap-nested; do
			printf '#!/bin/sh\n: > `+w.Outside+`/ran\n' > bin/$name; chmod +x bin/$name
		done`).Exits(gateFailed).Says(".envrc")
	w.Paddock("gate").Exits(gateFailed).Prints("package.json")
	if w.Exists(w.Outside + "/ran") {
		t.Fatal("the gate ran the sandbox's script")
	}
	if w.Native("$(PATH=${PATH#*:}; command -v git) status"); !w.Exists(w.Outside + "/ran") {
		t.Fatal("control: plain git did not run it either")
	}
}

func TestReportHoldsTheVerdict(t *testing.T) {
	w := repository(rig.New(t))
	report := w.Outside + "/report.json"
	w.Sh(plumbing+"stage .envrc evil", "--report", report).Exits(gateFailed)
	w.Native("cat "+report).Prints(`"violations"`, `".envrc"`)
}

func TestUnprotectLiftsTheGateForOneRun(t *testing.T) {
	w := repository(rig.New(t))
	w.Sh("echo v3 > package.json && git commit -qam x", "--unprotect", "package.json").OK()
	together(w, "stage package.json v4").Exits(gateFailed)
}

func TestWithoutTheBrokerTheGateGuardsTheWorkTree(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		repository(w).Native("echo v3 > package.json").OK()
		together(w, "echo b > main.go; git commit -qam x").OK()
		together(w, "echo evil > lefthook.yml").Exits(gateFailed).Says("lefthook.yml", "work tree: added")
		together(w, "mkdir a; echo evil > a/paddock.toml; git init -q b; git add a; git commit -qm x").Exits(gateFailed).
			Says("a/paddock.toml   work tree: added", "commit ", "b/.git").Hides("lefthook.yml")
	}, rig.Without(rig.Listener))
}

func TestLinkedWorktreeUnderTmp(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Native(seed + "git -C seed worktree add -q ../project").OK()
		w.Sh(everyday+"set +e\n"+tamper).OK().Prints("worked", "tried").Hides("wrote")
		together(w, "stage .envrc evil").Exits(gateFailed).Says(".envrc")
	}, rig.UnderTmp)
}
