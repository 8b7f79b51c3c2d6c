package proposal

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

type fixture struct {
	*testing.T
	Store
	plan *policy.Plan
}

func setUp(t *testing.T) fixture {
	document, err := policy.Parse("policy.toml", []byte("version = 1\nwrite.deny = ['gen']\nread.deny = ['.envrc']"))
	must(t, err)
	resolved, err := policy.Resolve([]*policy.Document{policy.Default(), document}, policy.Options{})
	must(t, err)
	plan, err := policy.Compile(resolved, policy.Facts{Project: abspath.Real(t.TempDir()), Home: "/home/user"})
	must(t, err)
	return fixture{t, Open(t.TempDir()), plan}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func (f fixture) path(name string) string { return filepath.Join(f.plan.Project, name) }

func (f fixture) propose(path, content string) Proposal {
	f.Helper()
	p, err := f.Add(f.plan, path, strings.NewReader(content))
	must(f.T, err)
	return p
}

func (f fixture) holds(name, want string) {
	f.Helper()
	if got, err := os.ReadFile(f.path(name)); string(got) != want {
		f.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func TestApplyKeepsTheModeAndLeavesNothing(t *testing.T) {
	f := setUp(t)
	must(t, os.WriteFile(f.path("Jenkinsfile"), []byte("old\n"), 0o700))
	p := f.propose("Jenkinsfile", "new\n")
	if diff, obstacle := p.Review(); obstacle != "" || !strings.Contains(diff, "-old\n+new\n") {
		t.Errorf("got %q, %q", diff, obstacle)
	}
	_, err := f.Apply(p.ID)
	must(t, err)
	f.holds("Jenkinsfile", "new\n")
	info, _ := os.Stat(f.path("Jenkinsfile"))
	entries, _ := os.ReadDir(f.plan.Project)
	if pending, _ := f.List(); info.Mode() != 0o700 || len(entries) != 1 || len(pending) != 0 {
		t.Errorf("mode %v, files %v, pending %v", info.Mode(), entries, pending)
	}
	_, err = f.Apply(f.propose(".github/workflows/ci.yml", "on: push\n").ID)
	must(t, err)
	f.holds(".github/workflows/ci.yml", "on: push\n")
}

func TestApplyRefusesAChangedFile(t *testing.T) {
	f := setUp(t)
	for _, edit := range []string{"created", "edited"} {
		p := f.propose("package.json", "proposed")
		must(t, os.WriteFile(f.path("package.json"), []byte(edit), 0o644))
		_, err := f.Apply(p.ID)
		refused(t, err, "has changed since")
		f.holds("package.json", edit)
		_, err = f.Get(p.ID)
		must(t, err)
	}
}

func TestAnIDNeverMeansOtherContent(t *testing.T) {
	f := setUp(t)
	shown := f.propose("package.json", "harmless")
	f.propose("package.json", "harmful")
	for _, id := range []string{shown.ID, "package.json", "../x", ""} {
		_, err := f.Apply(id)
		refused(t, err, "no proposal has the id")
	}
	f.holds("package.json", "")
}

func TestApplyFollowsNoLink(t *testing.T) {
	f := setUp(t)
	elsewhere := t.TempDir()
	for link, path := range map[string]string{".github": ".github/workflows/x", "lefthook.yml": "lefthook.yml"} {
		p := f.propose(path, "x")
		must(t, os.Symlink(elsewhere, f.path(link)))
		_, err := f.Apply(p.ID)
		refused(t, err, "follows no link")
	}
	if entries, _ := os.ReadDir(elsewhere); len(entries) > 0 {
		t.Errorf("wrote %v", entries)
	}
}

func TestAProposalNamesTheFileThatWillChange(t *testing.T) {
	f := setUp(t)
	must(t, os.WriteFile(f.path("AGENTS.md"), nil, 0o644))
	must(t, os.Symlink("AGENTS.md", f.path("CLAUDE.md")))
	if p := f.propose("CLAUDE.md", "x"); p.Path != "AGENTS.md" {
		t.Errorf("got %s", p.Path)
	}
}

func TestAMovedStageIsNoticed(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(dir+"/stage", 0o700))
	stage, err := os.Open(dir + "/stage")
	must(t, err)
	defer stage.Close()
	inPlace := func() bool { return stillAt(unix.AT_FDCWD, dir+"/stage", int(stage.Fd())) }
	if !inPlace() {
		t.Error("an untouched stage counts as moved")
	}
	must(t, os.Rename(dir+"/stage", dir+"/moved"))
	must(t, os.Symlink("moved", dir+"/stage"))
	if inPlace() {
		t.Error("a moved stage counts as in place")
	}
}

func TestBadProposals(t *testing.T) {
	f := setUp(t)
	must(t, os.Mkdir(f.path(".husky"), 0o755))
	for path, want := range map[string]string{
		"main.go": "write it directly", "gen/x": "not a protected file", "../package.json": "not a file in the project",
		"/etc/passwd": "not a file in the project", ".husky/\x1b[2J": "could not review", ".husky/\u202e": "could not review",
		".envrc": "cannot be read", ".husky": "not a regular file", "": "needs a path", strings.Repeat("a", 5000): "needs a path",
	} {
		_, err := f.Add(f.plan, path, strings.NewReader("x"))
		refused(t, err, want)
	}
	_, err := f.Add(f.plan, "package.json", strings.NewReader(strings.Repeat("x", MaxBytes+1)))
	refused(t, err, "1 MiB")
	for i := range MaxPending {
		f.propose(fmt.Sprint(".husky/", i), "x")
	}
	_, err = f.Add(f.plan, "package.json", strings.NewReader("x"))
	refused(t, err, "which is the limit")
	f.propose(".husky/0", "replacing needs no room")
}

func TestStoredFormat(t *testing.T) {
	list, err := Open("testdata").List()
	if err != nil || len(list) != 1 || list[0].Path != "package.json" || string(list[0].Content) != "{}\n" {
		t.Fatalf("got %v, %v", list, err)
	}
	store := Open(t.TempDir())
	must(t, os.WriteFile(store.file("00000000"), []byte(`{"version":3}`), 0o600))
	_, err = store.List()
	refused(t, err, "upgrade")
}

func FuzzVisible(f *testing.F) {
	f.Add("a\x1b[2J\r\u202e\xff\u200b", "a<U+001B>[2J")
	f.Add("\r", "<U+000D>")
	f.Fuzz(func(t *testing.T, a, b string) {
		if strings.ContainsFunc(visible(a), func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }) {
			t.Fatalf("%q is not safe", visible(a))
		}
		if a != b && visible(a) == visible(b) {
			t.Fatalf("%q and %q look the same", a, b)
		}
	})
}
