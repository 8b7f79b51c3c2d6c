package gitread

import (
	"crypto/sha1"
	"os"
	"path/filepath"
	"strings"
	"testing"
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

func TestOnlyAnIndexThatNobodyOverwroteIsEvidence(t *testing.T) {
	for _, size := range []int{100, 2 * smallIndex} {
		content := strings.Repeat("x", size)
		sum := sha1.Sum([]byte(content))
		for name, trail := range map[string]string{"checksum": string(sum[:]), "index.skipHash": string(make([]byte, sha1.Size))} {
			path, copied := filepath.Join(t.TempDir(), "index"), filepath.Join(t.TempDir(), "copy")
			write(t, path, content+trail)
			held, err := holdIndex(path, false)
			must(t, err)
			before := Snapshot{index: held}
			must(t, before.copyIndex(copied))
			if got, _ := os.ReadFile(copied); string(got) != content+string(sum[:]) {
				t.Errorf("%s, %d bytes: the copy differs", name, size)
			}
			write(t, path, "y"+content[1:]+trail)
			if before.copyIndex(copied) == nil {
				t.Errorf("%s, %d bytes: an overwritten index was copied", name, size)
			}
			held.file.Close()
		}
	}
}

func TestParseRefs(t *testing.T) {
	all := parseRefs(RefFiles{
		"packed-refs":     []byte("# pack-refs with: peeled\n" + one + " refs/heads/a\n^" + two + "\n" + one + " refs/heads/b\n"),
		"refs/heads/b":    []byte(strings.Repeat("A", 40) + " trailing\n"),
		"refs/heads/loop": []byte("ref:refs/heads/loop"),
		"HEAD":            []byte("ref: refs/heads/a\n"),
	})
	if all.Resolve("HEAD", nil) != one || all["refs/heads/b"] != strings.Repeat("a", 40) || all.Resolve("refs/heads/loop", nil) != "" || len(all) != 4 {
		t.Errorf("got %q", all)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add(one + "\x00::100644 100644 100755 " + one + " " + one + " " + two + " MM\x00a\x00")
	f.Add(one + " refs/heads/a\n")
	f.Add("tree " + one + "\nparent " + two + "\nauthor x\n")
	f.Add("100644 a\x00" + one)
	f.Fuzz(func(t *testing.T, text string) {
		data := []byte(text)
		all := parseRefs(RefFiles{"packed-refs": data, "HEAD": data, "refs/x": data, "logs/refs/stash": data, "MERGE_HEAD": data})
		for name := range all {
			if id := all.Resolve(name, nil); id != "" && strings.ContainsAny(id, "-^\n ") {
				t.Fatalf("%q would reach git as an id", id)
			}
		}
		if c := parseCommit(one, data); c != nil && !IsObjectID(c.Tree) {
			t.Fatalf("%q is no tree", c.Tree)
		}
		if v := findEntry(data, "a", 20); !v.Absent() && !IsObjectID(v.ID) {
			t.Fatalf("%q is no id", v.ID)
		}
		if changes, err := parseRaw(text); err == nil && 2*len(changes) > strings.Count(text, "\x00") {
			t.Fatalf("%d changes from %q", len(changes), text)
		}
	})
}

func TestRefCacheFormats(t *testing.T) {
	// A cache that does not give its size cannot be told from one that was cut short, and is rebuilt.
	for fixture, usable := range map[string]bool{"refs-v1.jsonl": false, "refs-v1-sized.jsonl": true} {
		content, err := os.ReadFile("testdata/" + fixture)
		must(t, err)
		store, path := &refStore{gitDir: t.TempDir()}, filepath.Join(t.TempDir(), "cache")
		write(t, path, string(content))
		if ok, err := store.openCache(path); ok != usable || err != nil {
			t.Fatalf("%s: got %v, %v", fixture, ok, err)
		}
		if usable {
			if files, err := store.load(); err != nil || parseRefs(files)["refs/heads/main"] != one {
				t.Errorf("got %q, %v", files, err)
			}
		}
		store.close()
		write(t, path, `{"version":2}`)
		if _, err := store.openCache(path); err == nil || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("got %v", err)
		}
	}
}
