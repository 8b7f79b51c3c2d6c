package gate

import (
	"crypto/sha1"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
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
	watch, err := Begin(plan, repo, Options{StateDir: t.TempDir(), SharedDir: t.TempDir()})
	must(t, err)
	for _, name := range []string{"lefthook.yaml", ".git/hooks/pre-commit", ".github/workflows/a/b", "deep/er/Makefile", "main.go"} {
		write(t, filepath.Join(plan.Project, name), "x")
	}
	must(t, os.Chmod(plan.Project+"/package.json", 0o755))
	must(t, os.RemoveAll(plan.Project+"/.husky"))
	must(t, os.Symlink("deep", plan.Project+"/.vscode"))
	result, _ := watch.Finish(Run{})
	var got []string
	for _, v := range result.Violations {
		if verb, _, _ := strings.Cut(v.Reason, ";"); v.Where == "work tree" {
			got = append(got, v.Path+" "+verb)
		}
	}
	want := []string{".git/hooks/pre-commit added", ".github/workflows/a/b added", ".husky/x deleted", ".vscode added",
		"deep/er/Makefile changed", "lefthook.yaml added", "package.json mode changed"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestGitIsNeededOnlyAfterAChangeAndFailureFailsClosed(t *testing.T) {
	for _, branches := range []int{1, 4 * fewRefFiles} {
		plan, repo := project(t, branches, true)
		options := Options{StateDir: t.TempDir(), SharedDir: t.TempDir()}
		for _, changed := range []bool{false, false, true} {
			watch, err := Begin(plan, repo, options)
			must(t, err)
			if changed {
				write(t, plan.Project+"/.git/refs/heads/0", two+"\n")
			}
			result, err := watch.Finish(Run{Brokered: true})
			if (err != nil) != changed || strings.Contains(result.Text(), "cannot tell") != changed {
				t.Errorf("%d branches, changed %v: got %v, %v", branches, changed, result, err)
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
		watch, err := Begin(plan, repo, Options{StateDir: t.TempDir(), SharedDir: t.TempDir()})
		if err == nil {
			watch.Close()
		}
		if (err != nil) != refused {
			t.Errorf("%s: got %v", storage, err)
		}
	}
}

func TestOnlyAnIndexThatNobodyOverwroteIsEvidence(t *testing.T) {
	for _, size := range []int{100, 2 * smallIndex} {
		content := strings.Repeat("x", size)
		sum := sha1.Sum([]byte(content))
		for name, trail := range map[string]string{"checksum": string(sum[:]), "index.skipHash": string(make([]byte, sha1.Size))} {
			path, copied := filepath.Join(t.TempDir(), "index"), filepath.Join(t.TempDir(), "copy")
			write(t, path, content+trail)
			held, err := holdIndex(path, false)
			must(t, err)
			before := snapshot{index: held}
			must(t, before.copyIndex(copied))
			if got, _ := os.ReadFile(copied); string(got) != content+string(sum[:]) {
				t.Errorf("%s, %d bytes: the copy differs", name, size)
			}
			write(t, path, "y"+content[1:]+trail)
			if before.copyIndex(copied) == nil {
				t.Errorf("%s, %d bytes: an overwritten index was copied", name, size)
			}
			before.close()
		}
	}
}

func TestRefCacheFormat(t *testing.T) {
	store := &refStore{gitDir: t.TempDir()}
	fixture, err := os.ReadFile("testdata/refs-v1.jsonl")
	must(t, err)
	path := filepath.Join(t.TempDir(), "cache")
	write(t, path, string(fixture))
	if ok, err := store.openCache(path); !ok {
		t.Fatal("not opened:", err)
	}
	defer store.close()
	if files, err := store.load(); err != nil || parseRefs(files)["refs/heads/main"] != one {
		t.Errorf("got %q, %v", files, err)
	}
	write(t, path, `{"version":2}`)
	if _, err := store.openCache(path); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestParseRefs(t *testing.T) {
	all := parseRefs(refFiles{
		"packed-refs":     []byte("# pack-refs with: peeled\n" + one + " refs/heads/a\n^" + two + "\n" + one + " refs/heads/b\n"),
		"refs/heads/b":    []byte(strings.Repeat("A", 40) + " trailing\n"),
		"refs/heads/loop": []byte("ref:refs/heads/loop"),
		"HEAD":            []byte("ref: refs/heads/a\n"),
	})
	if all.resolve("HEAD", nil) != one || all["refs/heads/b"] != strings.Repeat("a", 40) || all.resolve("refs/heads/loop", nil) != "" || len(all) != 4 {
		t.Errorf("got %q", all)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add(one + "\x00::100644 100644 100755 " + one + " " + one + " " + two + " MM\x00a\x00")
	f.Add(one + " refs/heads/a\n")
	f.Fuzz(func(t *testing.T, text string) {
		data := []byte(text)
		all := parseRefs(refFiles{"packed-refs": data, "HEAD": data, "refs/x": data, "logs/refs/stash": data, "MERGE_HEAD": data})
		for name := range all {
			if id := all.resolve(name, nil); id != "" && strings.ContainsAny(id, "-^\n ") {
				t.Fatalf("%q would reach git as an id", id)
			}
		}
		if changes, err := parseRaw(text); err == nil && 2*len(changes) > strings.Count(text, "\x00") {
			t.Fatalf("%d changes from %q", len(changes), text)
		}
	})
}

// BenchmarkQuietRun is what the gate adds to a launch that changes nothing in git.
func BenchmarkQuietRun(b *testing.B) {
	for _, branches := range []int{1, 10_000} {
		b.Run(fmt.Sprint("refs=", branches), func(b *testing.B) {
			plan, repo := project(b, branches, true)
			options := Options{StateDir: b.TempDir(), SharedDir: b.TempDir()}
			run := func() {
				watch, err := Begin(plan, repo, options)
				must(b, err)
				_, err = watch.Finish(Run{Brokered: true})
				must(b, err)
			}
			run()
			for b.Loop() {
				run()
			}
		})
	}
}
