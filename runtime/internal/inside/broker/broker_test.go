package broker

import (
	"errors"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
)

func rulesFor(t *testing.T, toml string, masks ...string) rules {
	t.Helper()
	document, err := policy.Parse("paddock.toml", []byte("version = 1\n"+toml))
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := policy.Resolve([]*policy.Document{policy.Default(), document}, policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := policy.Compile(resolved, policy.Facts{
		Host:    policy.Host{LandlockABI: 6, Namespaces: true, PIDNamespace: true, Seccomp: true, Broker: true},
		Project: "/p", Home: "/h", Protected: []policy.Protected{{Path: "/p/.git/hooks", Reason: "git"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return newRules(plan, masks)
}

func TestMove(t *testing.T) {
	r := rulesFor(t, `read.deny = ["**/.env"]`+"\n"+`delete.deny = ["tests/**"]`, "/p/conf/.env")
	for _, c := range []struct {
		from, to string
		kind     kind
		refused  string
	}{
		{"a", "b", kindFile, ""},
		{"a", "package.json", kindFile, "write"},
		{"package.json", "a", kindFile, "delete"},
		{"tests/a", "a", kindFile, "delete"},
		{"a", "tests/a", kindFile, ""},
		{"a", ".github", kindFolder, ""},
		{"a", ".github", kindSymlink, "write"},
		{".github", "a", kindSymlink, "delete"},
		{"a", ".git", kindFile, "write"},
		{"a", "sub/.git", kindFile, ""},
		{"conf", "a", kindFolder, "delete"},
		{"a", "conf/.env", kindFile, "write"},
		{"a", "new/.env", kindSymlink, "write"},
		{"a", "new/.env", kindFile, ""},
		{"new/.env", "a", kindFile, "read"},
		{"new/.env", "other/.env", kindFile, ""},
	} {
		got := ""
		if why := r.move("/p/"+c.from, "/p/"+c.to, c.kind); why != nil {
			got = why.op
		}
		if got != c.refused {
			t.Errorf("%+v: refused %q", c, got)
		}
	}
}

func TestSpansNestAsPathsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		p, outer := "/", spanOf("/")
		for range 20 {
			p = join(p, strings.Repeat(string(rune('a'+random.IntN(26))), 1+random.IntN(3)))
			s := spanOf(p)
			if s.length < 1 || s.start < outer.start || s.start+s.length > outer.start+outer.length {
				t.Fatalf("%s has %v, outside its parent's %v", p, s, outer)
			}
			outer = s
		}
	}
}

func TestLocksConflictOnlyAlongAPath(t *testing.T) {
	file := filepath.Join(t.TempDir(), "lock")
	var locks [2]pathLock
	for i := range locks {
		f, err := os.Create(file)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
		locks[i].fd = int(f.Fd())
	}
	if err := locks[0].take(exclusive, "/p/stage", "/p/.vscode"); err != nil {
		t.Fatal(err)
	}
	for p, free := range map[string]bool{"/p/stage/a/b": false, "/p/.vscode": false, "/p": false, "/p/src/a": true, "/q": true} {
		if locks[1].try(shared, p) != free {
			t.Errorf("%s: want free = %v", p, free)
		}
		locks[1].release()
	}
	locks[0].release()
	if !locks[1].try(exclusive, "/") {
		t.Error("a released lock still holds")
	}
}

func TestLocate(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r, err := New(Config{Plan: &policy.Plan{}}).begin(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.end(r)
	locate := func(fd int, err error) *node {
		t.Helper()
		n, err := r.newNode(fd, err)
		if err != nil || r.locate(n) != nil {
			t.Fatal("cannot locate: ", err)
		}
		return n
	}
	gone := locate(unix.Open(dir+"/f", unix.O_CREAT, 0o600))
	lookalike := locate(unix.Open(dir+"/f (deleted)", unix.O_CREAT, 0o600))
	if err := errors.Join(os.Remove(dir+"/f"), r.locate(gone)); err != nil {
		t.Fatal(err)
	}
	if !gone.deleted || gone.foreign || gone.path != dir+"/f" {
		t.Errorf("a deleted file: %q, deleted %v, foreign %v", gone.path, gone.deleted, gone.foreign)
	}
	if lookalike.deleted || lookalike.path != dir+"/f (deleted)" {
		t.Errorf("a live file: %q, deleted %v", lookalike.path, lookalike.deleted)
	}
	if memfd := locate(unix.MemfdCreate(dir, 0)); !memfd.anonymous() {
		t.Errorf("a memfd was taken for %q", memfd.path)
	}
}

func FuzzSplit(f *testing.F) {
	for _, p := range []string{"a", "/", "a/b//", "//a", "../.", "a//b"} {
		f.Add(p)
	}
	f.Fuzz(func(t *testing.T, p string) {
		if p == "" {
			return
		}
		dir, name, slash := split(p)
		if name != path.Base(p) || path.Clean(dir+name) != path.Clean(p) || name != "/" && slash != strings.HasSuffix(p, "/") {
			t.Errorf("split(%q) = %q, %q, %v", p, dir, name, slash)
		}
	})
}

func FuzzSocketPath(f *testing.F) {
	f.Add([]byte("\x01\x00a/b\x00c"))
	f.Add([]byte("\x01\x00\x00abstract"))
	f.Fuzz(func(t *testing.T, address []byte) {
		p := socketPath(address)
		if p != "" && (len(p) > 108 || strings.Contains(p, "\x00") || !strings.HasPrefix(string(address), "\x01\x00"+p)) {
			t.Errorf("socketPath(%q) = %q", address, p)
		}
	})
}
