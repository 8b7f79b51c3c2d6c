package content

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// indexFrom has git make an index, and returns a function that runs git on one.
func indexFrom(tb testing.TB, format, version string) (index []byte, git func(index []byte, args ...string) string) {
	dir := tb.TempDir()
	file := filepath.Join(dir, ".git/index")
	git = func(index []byte, args ...string) string {
		if index != nil {
			if err := os.WriteFile(file, index, 0o600); err != nil {
				tb.Fatal(err)
			}
		}
		cmd := exec.CommandContext(tb.Context(), "git", args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			tb.Fatalf("git %q: %v: %s", args, err, out)
		}
		return string(out)
	}
	git(nil, "init", "-q", "--object-format="+format)
	for _, name := range []string{"a", "ab", "abcdefgh", "later"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	git(nil, "add", "a", "ab", "abcdefgh")
	if version != "2" {
		git(nil, "add", "--intent-to-add", "later")
	}
	git(nil, "update-index", "--index-version", version)
	index, err := os.ReadFile(file)
	if err != nil {
		tb.Fatal(err)
	}
	return index, git
}

func TestAssumeUnchangedDoesWhatGitDoes(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		for _, version := range []string{"2", "3", "4"} {
			index, git := indexFrom(t, format, version)
			marked := AssumeUnchanged(index, func(e IndexEntry) bool { return e.Path == "ab" && e.Size == 2 })
			if got := git(marked, "ls-files", "-v", "a*"); got != "H a\nh ab\nH abcdefgh\n" {
				t.Errorf("%s, version %s: git lists %q", format, version, got)
			}
			git(marked, "fsck")
			if back := AssumeUnchanged(marked, func(IndexEntry) bool { return false }); !bytes.Equal(back, index) {
				t.Errorf("%s, version %s: without the mark it is another index", format, version)
			}
		}
	}
}

func FuzzAssumeUnchanged(f *testing.F) {
	for _, version := range []string{"3", "4"} {
		index, _ := indexFrom(f, "sha1", version)
		f.Add(index)
	}
	f.Fuzz(func(t *testing.T, index []byte) {
		marked := AssumeUnchanged(index, func(IndexEntry) bool { return true })
		for _, e := range IndexEntries(marked) {
			if !e.Assumed || len(marked) != len(index) {
				t.Fatalf("%q is not marked", e.Path)
			}
		}
	})
}
