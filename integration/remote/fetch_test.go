//go:build integration

package remote

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const bump = "sed -i s/1/one/ package.json; git commit -qam bump; "

func TestGitPullsAndPushesWithTheCredentialsOutside(t *testing.T) {
	for name, over := range map[string]transport{"ssh": overSSH, "https": overHTTPS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Modes(t, func(t *testing.T, w *rig.World) {
				colleague(cloned(w, over, ""), bump+"git tag -am x v1; git push -q origin main v1")
				if w.Sh("git fetch").Code == 0 {
					t.Fatal("control: the fetch works without git.fetch")
				}
				w.Policy(mayPush)
				w.Sh(script+`git pull -q; grep one package.json; git describe; git remote -v
					git switch -qc agent/fix; head -c 2000000 /dev/urandom > large; work b; git push -u origin agent/fix
					work c; git push; git status -sb; env; ! cat `+w.Home+`/.ssh/id `+w.Home+`/.git-credentials`).
					OK().Prints("v1\n", w.Native("git remote -v").Stdout, "agent/fix...origin/agent/fix\n").Hides(token, "PRIVATE KEY", "gate", "worth a look")
				if got := onServer(w, "agent/fix"); got != local(w, "HEAD") {
					t.Errorf("the server has %q", got)
				}
			})
		})
	}
}

func TestEveryPlaceOfATokenWorks(t *testing.T) {
	header := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("x:"+token))
	for name, setting := range map[string]func(url string) string{
		"the URL":         func(url string) string { return "git remote set-url origin " + withUser(url, "x:"+token) },
		"the user's name": func(url string) string { return "git remote set-url origin " + withUser(url, token) },
		"a header":        func(url string) string { return "git config http." + url + ".extraheader '" + header + "'" },
		"a rewrite": func(url string) string {
			return "git remote set-url origin short:; git config --global url." + withUser(url, "x:"+token) + ".insteadOf short:"
		},
		"a file for this folder": func(string) string {
			return "git config -f ~/work http.extraheader '" + header + "'; git config --global includeIf.gitdir:~/project/.path ~/work"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var url string
			w := cloned(rig.New(t), func(w *rig.World) string { url = serveHTTPS(w); return url }, mayPush)
			w.Sh("git fetch").Exits(128).Says("could not read Username", "check that `git fetch` works outside")
			w.Native(setting(url)).OK()
			w.Setenv("GIT_TRACE_CURL", "1")
			w.Setenv("GIT_TRACE_REDACT", "0")
			w.Sh(script+"git fetch; work b; git push origin HEAD:agent/x").OK().Hides(token, header)
		})
	}
}

func TestWaysToFetch(t *testing.T) {
	const again = "cd ..; rm -rf project; git -C $SERVER config uploadpack.allowFilter true; git clone -q file://$SERVER project "
	for name, c := range map[string]struct{ before, colleague, script, prints string }{
		"listing":       {"", "git push -q origin HEAD:refs/pull/1/head", "git ls-remote --symref origin", "ref: refs/heads/main\tHEAD"},
		"a pull's head": {"", "echo b > main.go; git commit -qam pulled; git push -q origin HEAD:refs/pull/1/head", "git fetch origin pull/1/head; git log -1 FETCH_HEAD", "pulled"},
		"pruning":       {"git push -q origin main:a", "git push -q origin :a; git push -q origin main:a/b", "git fetch --prune; git branch -r", "origin/a/b"},
		"a rebase":      {"", bump + "git push -q", "work b; git pull -q --rebase; cat package.json", "one"},
		"a merge":       {"sed -i s/9/nine/ package.json; git commit -qam mine", bump + "git push -q", "git pull -q --no-rebase --no-edit; cat package.json", "one"},
		"a new branch":  {"", bump + "git push -q origin HEAD:next", "git fetch -q; git switch -q next; cat package.json", "one"},
		"a worktree":    {"git worktree add -q wt", bump + "git push -q", "cd wt; git pull -q origin main; cat package.json", "one"},
		"one branch":    {again + "--single-branch", bump + "git push -q origin HEAD:next", "git pull -q origin next; cat package.json", "one"},
		"shallow":       {"git commit -q --allow-empty -m x; git push -q; " + again + "--depth 1", "git pull -q;" + bump + "git push -q", "git pull -q; git fetch -q --unshallow; git log", "start"},
		"partial":       {again + "--filter=blob:none", bump + "git push -q", "git pull -q; cat package.json", "one"},
		"another clone": {"", "", "git clone -q . $TMPDIR/copy; work b; git -C $TMPDIR/copy pull -q; cat $TMPDIR/copy/main.go", "a\nb\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := cloned(rig.New(t), byPath, "git.fetch = true")
			w.Native("set -e; SERVER=" + byPath(w) + "; " + c.before).OK()
			colleague(w, c.colleague)
			w.Sh(script+c.script).OK().Prints(c.prints).Hides("gate", "denied")
		})
	}
}

func TestWhatWasFetchedStaysThePersons(t *testing.T) {
	w := cloned(rig.New(t), byPath, mayPush)
	colleague(w, bump+"git push -q origin HEAD:agent/x HEAD:refs/pull/1/head")
	// Anybody's sandbox could have filled these two.
	for _, ref := range []string{"agent/x", "pull/1/head"} {
		w.Sh("git fetch -q origin "+ref+"; git restore --source FETCH_HEAD package.json").Says("package.json", "protected")
		if strings.Contains(w.Read("package.json"), "one") {
			t.Fatalf("the version of %s has landed", ref)
		}
	}
	colleague(w, "git push -q")
	w.Sh("git fetch -q").OK().Hides("worth a look")
	w.Policy("")
	w.Sh("git merge -q origin/main; cat package.json").OK().Prints("one")
}

func TestAForgedRemoteRefIsNotVouchedFor(t *testing.T) {
	w := cloned(rig.New(t), byPath, mayPush)
	w.Sh(script+"c=$(forge package.json); git update-ref refs/remotes/origin/next $c; git fetch -q; git branch x $c").Exits(gateFailed).Says("package.json", "refs/heads/x")
}

func TestOnlyThePersonsRemotesAreReached(t *testing.T) {
	w := cloned(rig.New(t), byPath, mayPush)
	other := w.Outside + "/colleague"
	w.Sh("git -c remote.x.vcs=paddock -c remote.x.url=" + other + " fetch x").Exits(128).Says(`"x" is not among the remotes`)
	colleague(w, "git branch private")
	w.Sh("git ls-remote paddock::" + other).Exits(128).Says("is not among the remotes")
	w.Sh("git archive --remote origin main").Says("only fetch and push")

	// A folder that the sandbox can write proves nothing.
	w.Native("git clone -q --bare . in.git; git remote add in ./in.git").OK()
	w.Sh("git ls-remote in; ! git -c remote.in.vcs=paddock ls-remote in").OK().Prints("refs/heads/main").Says("is not among the remotes")

	w.Native("rm -rf .git in.git").OK()
	refused := func() {
		w.Sh("git ls-remote origin").Exits(128).Says("a sandbox made this repository").Hides("refs/heads/private")
	}
	wait := w.Start(w.ShCommand(script + "git init -q; git remote add origin " + other + "; pause"))
	atPause(w, refused)
	wait().OK()
	refused()
	w.Sh("git ls-remote origin", "--project", ".").OK().Prints("refs/heads/private")
}

func TestTheLauncherRunsNothingThatTheSandboxWrote(t *testing.T) {
	w := cloned(rig.New(t), overSSH, mayPush)
	trap := "#!/bin/sh\n: > " + w.Outside + "/ran\nexit 1\n"
	w.Write("bin/ssh", trap)
	w.Write(".git/hooks/pre-push", trap)
	w.Setenv("PATH", w.Path("bin")+":"+w.Getenv("PATH"))
	w.Sh(script + "git fetch; work b; git -c core.sshCommand=bin/ssh push --no-verify --receive-pack=bin/ssh origin HEAD:agent/x").OK()
	if w.Exists(w.Outside + "/ran") {
		t.Fatal("a script of the project's ran outside")
	}
	if w.Native("git fetch"); !w.Exists(w.Outside + "/ran") {
		t.Fatal("control: plain git did not run it either")
	}
}

func TestADamagedMirrorIsFetchedAgain(t *testing.T) {
	w := cloned(rig.New(t), byPath, mayPush)
	for _, lost := range []string{"nothing", "objects/??", "*"} {
		w.Native("rm -rf ~/.local/state/paddock/projects/*/mirrors/*/" + lost).OK()
		w.Sh(script + "work b; git push origin HEAD:agent/x").OK()
	}
}

func TestAFetchThatHangsEndsWithItsGit(t *testing.T) {
	w := cloned(rig.New(t), func(*rig.World) string { return "forge:x" }, mayPush)
	w.Native(`git config core.sshCommand 'echo $$ > ` + w.Project + `/.git/pid; exec sleep 600 #'`).OK()
	ended := func() {
		rig.Await(t, "ssh to end", func() bool { return w.Native("ps -o stat= -p $(cat .git/pid) | grep -v Z").Code != 0 })
	}
	const start = "rm -f .git/pid; git fetch & while [ ! -s .git/pid ]; do sleep 0.02; done; "
	wait := w.Start(w.ShCommand(script + start + "kill $!; pause"))
	atPause(w, ended)
	wait().OK()
	w.Sh(start).OK()
	ended()
}
