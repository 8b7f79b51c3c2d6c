package versions

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

func TestAFloodOfChangesIsBoundedAndHidesNone(t *testing.T) {
	w, saved := newWrites(0, []string{"/p/bare"}), filepath.Join(t.TempDir(), "AGENTS.md")
	write := func(path string, mode uint32, id Identity) {
		w.add(&journal.Record{Kind: journal.Write, Path: path, File: journal.State{Mode: mode, ID: journal.ID{Inode: id.Inode, Born: id.Born}}})
	}
	for i := range 2 * maxExact {
		write(fmt.Sprint("/p/many/", i), unix.S_IFREG, Identity{Inode: uint64(i), Born: 1})
	}
	if err := os.WriteFile(saved, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	write(saved+".tmp", unix.S_IFREG, IdentityOf(saved))
	write("/p/link", unix.S_IFLNK, Identity{Born: 2})
	for _, path := range []string{"/p/.git/refs/heads/x", "/p/bare/packed-refs", "/p/new/HEAD"} {
		if write(path, unix.S_IFREG, Identity{Born: 3}); !w.Paths[path] {
			t.Errorf("%s is not listed", path)
		}
	}
	if len(w.Paths) > maxExact+3 || len(w.Files) > maxExact+1 {
		t.Errorf("%d paths and %d files are listed", len(w.Paths), len(w.Files))
	}
	for path, want := range map[string]bool{fmt.Sprint("/p/many/", 2*maxExact-1): true, "/p/link/below": true, "/p/many/other": false} {
		if w.Put(path) != want {
			t.Errorf("Put(%s) is not %t", path, want)
		}
	}
	if _, wrote := w.Source(saved); !wrote || !w.Holders[filepath.Dir(saved)] {
		t.Error("the editor's temporary file is forgotten")
	}
}
