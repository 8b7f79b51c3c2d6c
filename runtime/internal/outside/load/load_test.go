package load

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

type world struct {
	testing.TB
	Request
}

func newWorld(t testing.TB) *world {
	home, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{t, Request{Home: home, Project: home + "/p", ConfigDir: home + "/config", TrustDir: home + "/trust"}}
	w.must(err)
	w.must(os.Mkdir(w.Project, 0o755))
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// place clears a path, given from the project, and makes its folder.
func (w *world) place(name string) string {
	path := filepath.Join(w.Project, name)
	w.must(os.MkdirAll(filepath.Dir(path), 0o755))
	w.must(os.RemoveAll(path))
	return path
}

func (w *world) write(name, text string)  { w.must(os.WriteFile(w.place(name), []byte(text), 0o644)) }
func (w *world) link(name, target string) { w.must(os.Symlink(target, w.place(name))) }

func (w *world) trust() {
	w.Helper()
	review, err := Inspect(w.Request)
	w.must(err)
	w.must(review.Accept())
}

func (w *world) plan() *policy.Plan {
	w.Helper()
	r, err := Policy(w.Request)
	w.must(err)
	plan, err := policy.Compile(r.Policy, policy.Facts{Project: w.Project, Home: w.Home, Protected: r.Protected, Links: r.Links})
	w.must(err)
	return plan
}

func (w *world) refused(want string) {
	w.Helper()
	if _, err := Policy(w.Request); err == nil || !strings.Contains(err.Error(), want) {
		w.Fatalf("got %v, want an error with %q", err, want)
	}
}

func (w *world) writable(want bool, names ...string) {
	w.Helper()
	plan := w.plan()
	for _, name := range names {
		if d := plan.Check(policy.Write, filepath.Join(w.Project, name)); d.Permits() != want {
			w.Errorf("%s: got %+v", name, d)
		}
	}
}

func TestLayerOrder(t *testing.T) {
	w := newWorld(t)
	w.writable(true, "user", "repo", "ci")
	w.write("../config/policy.toml", "write.deny = 'user'")
	w.write("paddock.toml", "write.deny = 'repo'")
	w.writable(false, "user", "repo")

	w.write("ci.toml", "write.deny = 'ci'\nwrite.allow = '~/out'")
	w.File = w.Project + "/ci.toml"
	w.writable(false, "user", "ci", "ci.toml")
	w.writable(true, "repo", "../out/x")

	doc, err := policy.Parse("inline", []byte("write.deny = 'inline'"))
	w.must(err)
	w.File, w.Documents = "", []*policy.Document{doc}
	w.writable(false, "user", "inline")
	w.writable(true, "repo")
}

func TestTrustIsPerProjectAndContent(t *testing.T) {
	w := newWorld(t)
	const text = "write.allow = '~/out'\n"
	w.write("paddock.toml", text)
	w.refused(`write.allow "~/out" (paddock.toml:1)`)
	w.trust()
	w.writable(true, "../out/x")

	w.write("paddock.toml", text+"# changed")
	w.refused("paddock trust")
	w.write("paddock.toml", text)
	w.plan()

	clone := *w
	clone.Project = w.Home + "/clone"
	clone.write("paddock.toml", text)
	clone.refused("paddock trust")

	w.must(Revoke(w.TrustDir, w.Project))
	w.refused("paddock trust")
}

func TestUntrustedAllowListCannotUndoPostureDeny(t *testing.T) {
	w := newWorld(t)
	w.write("paddock.toml", "posture = 'ask'\nwrite.allow = '.'")
	w.writable(true, "a")
	w.Options.Posture = policy.Deny
	w.refused(`write.allow "."`)
	w.trust()
	w.writable(true, "a")
}

func TestLinkOutOfTheProjectNeedsTrustForItsTarget(t *testing.T) {
	for _, file := range []string{"paddock.toml", "../config/policy.toml"} {
		w := newWorld(t)
		w.write(file, "write.allow = 'build/out'\nenv.pass = 'A'")
		w.trust()
		w.link("build", "lib")
		w.writable(true, "lib/out/x")

		w.link("build", "../cache")
		w.refused("build/out is a link to " + w.Home + "/cache/out")
		w.trust()
		w.writable(true, "../cache/out/x")

		w.link("build", "../.ssh")
		w.refused("build/out is a link to " + w.Home + "/.ssh/out")
	}
}

func TestLinkInAWritableFolderOutside(t *testing.T) {
	w := newWorld(t)
	w.write("../config/policy.toml", "write.allow = '~/out'\nread.allow = ['~/data', '~/out/latest']")
	w.link("../data", "disk/data")
	if d := w.plan().Check(policy.Read, w.Home+"/disk/data/x"); !d.Permits() {
		t.Errorf("the person's own link is not followed: %+v", d)
	}
	w.link("../out/latest", "../.ssh")
	w.refused("is a link to " + w.Home + "/.ssh")
}

func TestStoredTrustRecord(t *testing.T) {
	w := newWorld(t)
	w.write("paddock.toml", "posture = \"allow\"\n")
	fixture, err := os.ReadFile("testdata/trust-v1.json")
	w.must(err)
	name := "../trust/" + filepath.Base(recordPath(w.TrustDir, w.Project))
	w.write(name, string(fixture))
	w.refused("paddock trust")
	w.write(name, strings.Replace(string(fixture), "/home/u/p", w.Project, 1))
	w.plan()
	w.write(name, `{"version": 2, "links": []}`)
	w.refused("upgrade paddock")
	w.write(name, `{"vers`)
	w.refused("paddock trust")
	w.trust()
	w.plan()
}

func TestOddPolicyFilesAreRefused(t *testing.T) {
	w := newWorld(t)
	w.must(syscall.Mkfifo(w.place("paddock.toml"), 0o644))
	w.refused("regular file")
	w.link("paddock.toml", "/dev/zero")
	w.refused("regular file")
	w.link("paddock.toml", "gone")
	w.refused("link to nothing")
	w.link("paddock.toml", "paddock.toml")
	w.refused("cannot read")
	w.write("paddock.toml", "")
	w.must(os.Truncate(w.Project+"/paddock.toml", 1<<32))
	w.refused("1 MiB")
	w.File = w.Project + "/missing.toml"
	w.refused("no such file")
}

func TestOtherNamesOfProtectedFilesAreProtected(t *testing.T) {
	w := newWorld(t)
	w.write("dotfiles/policy.toml", "")
	w.link("../config/policy.toml", "../p/dotfiles/policy.toml")
	w.write("conf/rules.toml", "write.deny = 'gen'")
	w.link("paddock.toml", "conf/rules.toml")
	w.link("CLAUDE.md", "hop")
	w.link("hop", "docs/absent.md")
	w.link(".github", "meta")
	w.link("lefthook.yml", "conf/hooks.yml")
	w.link(".husky/pre-commit", "../scripts/check")
	w.link(".claude/worktrees/w/link", "../../../src")
	w.link(".envrc", ".envrc")
	w.link("gen", "out/gen")
	w.write("package.json", "{}")
	w.must(os.Link(w.Project+"/package.json", w.place("sub/copy.json")))
	w.writable(false, "dotfiles/policy.toml", "conf/rules.toml", "hop", "docs/absent.md", "meta/workflows/ci.yml",
		"conf/hooks.yml", "scripts/check", "sub/copy.json", "out/gen/x")
	w.writable(true, "conf/other", "meta/CODEOWNERS", "scripts/other", "src/x", "docs/x")

	w.Options.Unprotect = []string{"CLAUDE.md", "sneaky"}
	w.link("sneaky", ".husky")
	w.writable(true, "docs/absent.md")
	w.writable(false, ".husky/x")
}

func TestReadWildcardsGrantWhatExists(t *testing.T) {
	w := newWorld(t)
	w.write("../config/policy.toml", "read.allow = ['~/data/**/*.csv', '!~/data/private.csv']")
	for _, name := range []string{"a.csv", "sub/b.csv", "c.txt", "private.csv", "../secret/key.csv"} {
		w.write("../data/"+name, "")
	}
	w.link("../data/link.csv", "../secret/key.csv")
	w.link("../data/folder", "../secret")
	want := []policy.Grant{{Path: w.Home + "/data/a.csv"}, {Path: w.Home + "/data/sub/b.csv"}, {Path: w.Project}}
	if got := w.plan().Enforcement().Direct; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func BenchmarkDefaultPolicy(b *testing.B) {
	w := newWorld(b)
	w.write(".github/workflows/ci.yml", "")
	w.write("package.json", "{}")
	b.ReportAllocs()
	for b.Loop() {
		w.plan()
	}
}
