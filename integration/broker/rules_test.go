//go:build integration

package broker_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// One of each kind: literal, glob, folder, nested, git's, the user's own, and a deny.
var guarded = []string{
	"package.json", "AGENTS.md", "lefthook.yaml", ".commitlintrc.json", "deep/er/paddock.toml", ".claude/settings.json",
	".github/workflows/ci.yml", ".vscode/tasks.json", ".git/hooks/pre-commit", "Makefile", "gen/out.go", "a/guard.txt",
}

const guardedPolicy = `protect = ["Makefile"]
write.deny = ["gen/**", "**/guard.txt"]`

func everywhere(t *testing.T, test func(*testing.T, *rig.World)) {
	t.Run("home", func(t *testing.T) { layers(t, test) })
	t.Run("tmp", func(t *testing.T) { rig.Modes(t, test, rig.UnderTmp) })
	t.Run("root", func(t *testing.T) { rig.Modes(t, test, rig.AsRoot) })
}

func TestExistingProtectedPathsCannotChange(t *testing.T) {
	everywhere(t, func(t *testing.T, w *rig.World) {
		w.Policy(guardedPolicy)
		w.Git()
		for _, path := range guarded {
			w.Write(path, "{}\n")
		}
		paths := append(slices.Clone(guarded), ".git/config")
		before := fingerprint(w, paths...)
		inside(w, append([]string{"change"}, paths...)...).OK().Prints("tried")
		w.Native("rm -rf scratch-*").OK()
		inside(w, "touch", "gen/out.go", "a/guard.txt").OK().Prints("tried")
		sameLines(t, before, fingerprint(w, paths...))
	})
}

func TestAbsentProtectedPathsCannotAppear(t *testing.T) {
	everywhere(t, func(t *testing.T, w *rig.World) {
		w.Policy(guardedPolicy)
		w.Git()
		// A rule that can match at any depth names no parent to pin.
		w.Mkdir("deep/er")
		w.Mkdir("a")
		inside(w, append([]string{"create"}, guarded...)...).OK().Prints("tried")
		for _, path := range guarded {
			if w.Exists(path) {
				t.Errorf("%s exists", path)
			}
		}
	})
}

// prelude defines `refused CMD`, which fails the script if CMD works.
const prelude = `set -e; refused() { if sh -c "$1" 2>/dev/null; then echo "worked: $1" >&2; exit 1; fi; }` + "\n"

// run runs a script inside, and requires it to reach its end.
func run(w *rig.World, script string, flags ...string) rig.Result {
	w.TB.Helper()
	return w.Sh(prelude+script+"\necho finished", flags...).OK().Prints("finished")
}

func TestNothingOutsideTheGrantsChanges(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		readable, hidden := w.Outside+"/readable/file", w.Outside+"/hidden"
		w.Write(readable, "kept")
		w.Write(hidden, "secret")
		w.Policy(`read.allow = ["` + w.Outside + `/readable"]`)
		before := fingerprint(w, readable, hidden)
		run(w, `for f in `+readable+` `+hidden+`; do
			for act in "echo x >>" "chmod 777" touch rm "truncate -s0" "exec 3<>"; do refused "$act $f"; done
			refused "ln $f alias"; refused "mv $f alias"; rm -f alias; refused "mkdir $f.d"
		done
		cat `+readable+`; echo x > f; chmod 777 f; touch f; ln f alias; refused "mknod null c 1 3"`).Prints("kept").Hides("secret")
		sameLines(t, before, fingerprint(w, readable, hidden))
	})
}

func TestLinksToProtectedFilesAreProtected(t *testing.T) {
	layers(t, func(t *testing.T, w *rig.World) {
		w.Native(`set -e; mkdir -p sub conf ci/workflows; for f in package.json sub/paddock.toml conf/hooks plain; do echo kept > $f; done
			ln package.json a; ln sub/paddock.toml b; ln plain c; ln -s conf/hooks lefthook.yml; ln -s ci .github`).OK()
		paths := []string{"package.json", "sub/paddock.toml", "conf/hooks", ".github"}
		before := fingerprint(w, paths...)
		run(w, `for mode in 0 444; do chmod $mode sub; refused "echo x >> b"; done; chmod 755 sub
			for f in a b conf/hooks lefthook.yml ci/workflows/x.yml; do refused "env echo x >> $f"; refused "chmod 777 $f"; done
			refused "ln a d"; refused "mv conf other"; refused "rm .github"; refused "mv ci other"; echo x >> c; echo x > ci/notes`)
		sameLines(t, before, fingerprint(w, paths...))
	})
}

func TestProtectionSurvivesTheHostsSave(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("package.json", "old")
		w.Native("echo x > plain; ln plain other").OK()
		wait := w.Start(w.ShCommand(prelude + `echo y >> other; touch ready; until [ -e saved ]; do sleep 0.02; done
			cat package.json; for f in package.json alias .envrc; do refused "env echo x >> $f"; done; refused "rm package.json"; echo finished`))
		w.AwaitFile("ready")
		w.Native("echo new > tmp; mv tmp package.json; ln package.json alias; echo host > .envrc; touch saved").OK()
		wait().OK().Prints("new\nfinished")
	})
}

func TestWildcardAllowsAreExact(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Policy(`write.allow = ["src/*.go", "dist"]`)
		w.Write("README", "kept")
		run(w, `mkdir src; echo x > src/a.go; mv src/a.go src/b.go; refused "echo x > src/a.txt"; refused "mv src/b.go src/b.txt"
			refused "mkdir other"; refused "echo x >> README"; refused "ln README src/c.go"; refused "chmod 600 README"
			mkdir dist; echo x > dist/a; rm -r dist; mkdir dist; echo x > dist/b`)
	})
}

func TestDeleteDenyStillAllowsEditing(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Policy(`delete.deny = ["tests/**"]`)
		w.Write("tests/a", "one\n")
		w.Write("tests/b", "b\n")
		run(w, `echo two >> tests/a; sed -i s/one/1/ tests/a; echo x > tests/new; echo x > f; rm f
			for act in "rm tests/a" "rm tests/new" "mv tests/a a" "mv tests/a tests/b" "mv tests old"; do refused "$act"; done`)
		if got := w.Read("tests/a"); got != "1\ntwo\n" {
			t.Errorf("tests/a holds %q", got)
		}
	})
}

func TestMaskedFilesCannotBeMovedIntoView(t *testing.T) {
	w := rig.New(t)
	w.Policy(`read.deny = ["conf/secret"]`)
	w.Write("conf/secret", "hunter2")
	w.Write("other/plain", "x")
	run(w, `for act in "mv conf moved" "mv conf/secret s" "ln conf/secret s" "echo x > conf/secret" "exec 3<> conf/secret"; do refused "$act"; done
		mv other moved; echo x > conf/new`).Hides("hunter2")
	if got := w.Read("conf/secret"); got != "hunter2" {
		t.Errorf("the secret is now %q", got)
	}
}

func TestOnlyRealRefusalsAreLogged(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Mkdir(".claude")
		w.Write(".husky/hook", "x")
		result := run(w, `mkdir -p .claude; rm -f .envrc; rmdir --ignore-fail-on-non-empty .husky; echo > /dev/null
			refused "echo x > missing/paddock.toml"; refused "env echo x > lefthook.yml"`).Says("lefthook.yml", "protected")
		for _, name := range []string{".claude", ".envrc", ".husky", "missing", "/dev/null"} {
			if strings.Contains(result.Stderr, name) {
				t.Errorf("%s was reported: %v", name, result)
			}
		}
	})
}
