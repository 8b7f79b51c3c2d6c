package gate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

var one, two = strings.Repeat("1", 40), strings.Repeat("2", 40)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func write(tb testing.TB, path, content string) {
	tb.Helper()
	must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	must(tb, os.WriteFile(path, []byte(content), 0o644))
}

// project makes a repository by hand, whose refs name objects that it lacks.
func project(tb testing.TB, branches int, broker bool) (*policy.Plan, *gitrepo.Repo) {
	root := abspath.Real(tb.TempDir())
	for name, content := range map[string]string{".git/HEAD": "ref: refs/heads/0\n", ".git/config": "", ".git/objects/keep": "", "package.json": "{}", ".husky/x": ""} {
		write(tb, filepath.Join(root, name), content)
	}
	for i := range branches {
		write(tb, fmt.Sprint(root, "/.git/refs/heads/", i), one+"\n")
	}
	repo, err := gitrepo.Inspect(root, "/home/user", nil)
	must(tb, err)
	document, err := policy.Parse("policy.toml", []byte("version = 1\nprotect = ['**/Makefile']"))
	must(tb, err)
	resolved, err := policy.Resolve([]*policy.Document{policy.Default(), document}, policy.Options{})
	must(tb, err)
	plan, err := policy.Compile(resolved, policy.Facts{Project: root, Home: "/home/user", Protected: repo.Protected, Host: policy.Host{Broker: broker}})
	must(tb, err)
	return plan, repo
}

func TestWithoutABrokerEveryWorkTreeChangeCounts(t *testing.T) {
	plan, repo := project(t, 1, false)
	watch, err := Begin(plan, repo, testOptions(t))
	must(t, err)
	for _, name := range []string{"lefthook.yaml", ".git/hooks/pre-commit", ".github/workflows/a/b", "deep/er/Makefile", "main.go"} {
		write(t, filepath.Join(plan.Project, name), "x")
	}
	must(t, os.Chmod(plan.Project+"/package.json", 0o755))
	must(t, os.RemoveAll(plan.Project+"/.husky"))
	must(t, os.Symlink("deep", plan.Project+"/.vscode"))
	result := finish(watch)
	var got []string
	for _, v := range result.Violations {
		if verb, _, _ := strings.Cut(v.Reason, ";"); v.Where == "work tree" {
			got = append(got, v.Path+" "+verb)
		}
	}
	want := []string{".git/hooks/pre-commit added", ".github/workflows/a/b added", ".husky/x deleted", ".vscode added",
		"deep/er/Makefile added", "lefthook.yaml added", "package.json mode changed"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestGitIsNeededOnlyAfterAChangeAndFailureFailsClosed(t *testing.T) {
	for _, branches := range []int{1, 200} {
		plan, repo := project(t, branches, true)
		options := testOptions(t)
		for _, changed := range []bool{false, false, true} {
			watch, err := Begin(plan, repo, options)
			must(t, err)
			if changed {
				write(t, plan.Project+"/.git/refs/heads/0", two+"\n")
			}
			if result := finish(watch); strings.Contains(result.Text(), "cannot tell") != changed {
				t.Errorf("%d branches, changed %v: got %v", branches, changed, result)
			}
		}
	}
}

func TestRefsThatTheGateCannotFindRefuseTheLaunch(t *testing.T) {
	for storage, refused := range map[string]bool{"files": false, "reftable": false, "files:///refs": true, "reftable://../refs": true, "future": true} {
		plan, _ := project(t, 1, true)
		write(t, plan.Project+"/.git/config", "[extensions]\nrefStorage = "+storage)
		repo, err := gitrepo.Inspect(plan.Project, "/home/user", nil)
		must(t, err)
		watch, err := Begin(plan, repo, testOptions(t))
		if err == nil {
			watch.Close()
		}
		if (err != nil) != refused {
			t.Errorf("%s: got %v", storage, err)
		}
	}
}

func testOptions(tb testing.TB) Options {
	return Options{Options: versions.Options{Dir: tb.TempDir(), ProjectDir: tb.TempDir()}}
}

func finish(w *Watch) Result {
	defer w.Finish()
	return w.Judge()
}

// BenchmarkQuietRun is what the gate adds to a launch that changes nothing in git.
func BenchmarkQuietRun(b *testing.B) {
	for _, branches := range []int{1, 10_000} {
		b.Run(fmt.Sprint("refs=", branches), func(b *testing.B) {
			plan, repo := project(b, branches, true)
			options := testOptions(b)
			run := func() {
				watch, err := Begin(plan, repo, options)
				must(b, err)
				finish(watch)
			}
			run()
			for b.Loop() {
				run()
			}
		})
	}
}
