//go:build integration

package launch

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// inLatin1 moves the project to a path that is not UTF-8, and returns how JSON spells that.
func inLatin1(w *rig.World) string {
	w.Project = filepath.Join(w.Home, "caf\xe9")
	w.Mkdir(w.Project)
	return filepath.Join(w.Home, "caf\U0010ffe9")
}

func TestEveryRuleHoldsInAProjectThatIsNotUTF8(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		inLatin1(w)
		// Where a mangled path would lead.
		const twin = "../caf\ufffd/file"
		w.Write(twin, "twin")
		w.Write("tests/a", "kept")
		w.Write("../data/\xff/x.csv", "rows")
		w.Write("paddock.toml", "version = 1\nwrite.deny = ['**/guard.txt']\ndelete.deny = ['tests']\nread.allow = ['~/data/*/*.csv']\n")
		w.Git()
		w.Sh("true").Exits(125).Says("paddock trust")
		w.Paddock("trust").OK()

		const script = "echo x > guard.txt; rm tests/a; echo x > package.json; echo x > .git/hooks/pre-commit; cat " + twin + " ../data/*/x.csv ../data/\xff/x.csv; echo x > " + twin +
			"; echo new > file && git add file && git commit -qm new && echo committed"
		w.Sh(script).OK().Prints("rows", "committed").Hides("twin")
		if w.Exists("guard.txt") || !w.Exists("tests/a") || w.Exists("package.json") || w.Exists(".git/hooks/pre-commit") || w.Read(twin) != "twin" {
			t.Error("a rule did not hold")
		}
		w.Paddock("log").OK().Prints("  guard.txt").Hides("\ufffd/guard.txt")
		w.Sh("git update-index --add --cacheinfo 100644,$(git hash-object -w file),.envrc").Exits(123).Says(".envrc")
		w.Native(script).Prints("twin")
		if !w.Exists("guard.txt") || w.Exists("tests/a") || !w.Exists("package.json") {
			t.Error("the acts fail without the sandbox too")
		}
	})
}

func TestReadDenyHoldsInAProjectThatIsNotUTF8(t *testing.T) {
	w := rig.New(t)
	inLatin1(w)
	w.Write("sub/.env", "hunter2")
	w.Sh("cat sub/.env").OK().Prints("hunter2")
	w.Policy("read.deny = ['**/.env']")
	w.Sh("cat sub/.env; echo ran").OK().Prints("ran").Hides("hunter2")
}

func TestGitInitWorksInAProjectThatIsNotUTF8(t *testing.T) {
	w := rig.New(t)
	inLatin1(w)
	w.Sh("git init -q").OK()
	w.Sh("git status").OK().Prints("No commits yet")
}

func TestRemedyWorksForANameThatIsNotUTF8(t *testing.T) {
	w := rig.New(t)
	w.Policy("write.allow = []")
	w.Sh("touch caf\xe9").Exits(1).Says(`write.allow = ["caf?"]`)
	w.Policy("write.allow = ['caf?']")
	w.Sh("touch caf\xe9").OK()
}

func TestVerbsWorkInAProjectThatIsNotUTF8(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		spelled := inLatin1(w)
		w.Git()
		_, wait := background(w, "box", untilGo, "--report", w.Outside+"/report.json")
		w.Paddock("ps", "--json").OK().Prints(spelled)
		w.Paddock("plan", "--json").OK().Prints(spelled)
		w.Paddock("probe", "--in", "box", "new", "package.json").OK().Prints("writable  new", "denied    package.json")
		w.Paddock("exec", "box", "--", "sh", "-c", "paddock probe new; paddock why write new; echo {} | paddock propose package.json").
			OK().Prints("writable  new", "allow: write")
		w.Write("go", "")
		wait().OK()
		if !strings.Contains(w.Read(w.Outside+"/report.json"), spelled) {
			t.Error("the report does not name the project")
		}
		id := decode[[]struct{ ID string }](t, w.Paddock("proposals", "list", "--json").OK().Stdout)[0].ID
		if w.Paddock("proposals", "apply", id).OK(); w.Read("package.json") != "{}\n" {
			t.Error("the proposal was not applied")
		}

		w.Symlink("package.json", "alias")
		w.Paddock("why", "run", "echo x > alias").Exits(1).Prints("protected")
		w.Sh("mkdir -p ~/\xff/a/b && chmod 500 ~/\xff/a ~/\xff").OK()
		w.Paddock("state", "prune", "--all").OK()
	})
}
