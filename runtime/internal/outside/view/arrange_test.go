package view

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

func fakeHost(dir string) []Entry {
	return map[string][]Entry{
		"/":    {{Name: "bin", Link: "usr/bin"}, {Name: "etc"}, {Name: "run"}, {Name: "tmp"}, {Name: "usr"}},
		"/etc": {{Name: "agent"}, {Name: "mtab", Link: "/proc/mounts"}, {Name: "passwd"}},
		"/run": {{Name: "paddock"}, {Name: "user"}},
		"/tmp": {{Name: "old"}},
	}[dir]
}

func describe(list []wire.Mount) string {
	var words []string
	for _, m := range list {
		kind := map[wire.MountKind]string{wire.Bind: "ro", wire.Link: "link", wire.Scratch: "scratch", wire.Scaffold: "scaffold"}[m.Kind]
		if m.Write {
			kind = "rw"
		}
		if m.Create {
			kind += "+"
		}
		words = append(words, kind+" "+m.Path)
	}
	return strings.Join(words, ", ")
}

func TestArrange(t *testing.T) {
	scratch := []wire.Mount{{Kind: wire.Scratch, Path: "/tmp"}}
	for name, c := range map[string]struct {
		own, links []wire.Mount
		grants     []policy.Grant
		want       string
	}{
		"a covered grant gets no mount": {
			grants: []policy.Grant{{Path: "/p/a", Write: true}, {Path: "/p", Write: true}, {Path: "/p/b"}, {Path: "/p-2"}},
			want:   "rw+ /p, ro+ /p-2",
		},
		"a write inside a read makes nothing on the host": {
			grants: []policy.Grant{{Path: "/p"}, {Path: "/p/a", Write: true}},
			want:   "ro+ /p, rw /p/a",
		},
		"the way to a project under /tmp is read-only": {
			own: scratch, grants: []policy.Grant{{Path: "/tmp/x/p", Write: true}, {Path: "/tmp/x/q"}, {Path: "/tmp/y"}},
			want: "scratch+ /tmp, scaffold+ /tmp/x, rw+ /tmp/x/p, ro+ /tmp/x/q, ro+ /tmp/y",
		},
		"a folder is split to make room for paddock's own": {
			own: []wire.Mount{{Path: "/etc/agent", Source: "/projection"}}, grants: []policy.Grant{{Path: "/etc"}},
			want: "ro+ /etc/agent, link+ /etc/mtab, ro+ /etc/passwd",
		},
		"a write grant on /tmp is the host's": {
			own: scratch, grants: []policy.Grant{{Path: "/tmp", Write: true}}, want: "rw+ /tmp",
		},
		"a read grant on /tmp keeps the private one": {
			own: scratch, grants: []policy.Grant{{Path: "/tmp"}}, want: "scratch+ /tmp, ro+ /tmp/old",
		},
		"a link yields to a mount below its name, and to a bind that shows it": {
			own: scratch, grants: []policy.Grant{{Path: "/etc"}},
			links: []wire.Mount{{Kind: wire.Link, Path: "/tmp"}, {Kind: wire.Link, Path: "/etc/mtab"}, {Kind: wire.Link, Path: "/bin"}, {Kind: wire.Link, Path: "/bin"}},
			want:  "link+ /bin, ro+ /etc, scratch+ /tmp",
		},
	} {
		if got := describe(Arrange(c.own, c.grants, c.links, fakeHost)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestArrangeShowsExactlyTheGrantsAndCreatesNothingOnTheHost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	somePath := func() string {
		path := []string{"/tmp/a", "/home", "/home2"}[random.IntN(3)]
		for range random.IntN(4) {
			path += []string{"/a", "/a-b", "/b"}[random.IntN(3)]
		}
		return path
	}
	for range 2000 {
		var grants []policy.Grant
		for range random.IntN(6) {
			grants = append(grants, policy.Grant{Path: somePath(), Write: random.IntN(2) == 0})
		}
		list := Arrange([]wire.Mount{{Kind: wire.Scratch, Path: "/tmp"}}, grants, nil, fakeHost)
		top := func(path string, among []wire.Mount) (found wire.Mount) {
			found.Kind = wire.Scaffold
			for _, m := range among {
				if abspath.Within(m.Path, path) {
					found = m
				}
			}
			return found
		}
		for i, m := range list {
			if m.Create == (top(m.Path, list[:i]).Kind == wire.Bind) {
				t.Fatalf("%v gives %s, with the wrong mount point for %s", grants, describe(list), m.Path)
			}
		}
		path := somePath()
		read := slices.ContainsFunc(grants, func(g policy.Grant) bool { return abspath.Within(g.Path, path) })
		write := slices.ContainsFunc(grants, func(g policy.Grant) bool { return g.Write && abspath.Within(g.Path, path) })
		if m := top(path, list); read != (m.Kind == wire.Bind) || write != m.Write {
			t.Fatalf("%v gives %s, which is wrong for %s", grants, describe(list), path)
		}
	}
}

func TestSplit(t *testing.T) {
	trees, links := Split("/", []string{"/etc/agent", "/run"}, fakeHost)
	if got := fmt.Sprint(trees, describe(links)); got != "[/etc/passwd /tmp /usr]link /bin, link /etc/mtab" {
		t.Fatal(got)
	}
}

func TestTrace(t *testing.T) {
	dir, _ := Trace(t.TempDir())
	for _, err := range []error{
		os.MkdirAll(dir+"/real/sub", 0o755), os.Symlink("real/sub", dir+"/near"), os.Symlink(dir+"/near/..", dir+"/far"), os.Symlink("loop", dir+"/loop"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if real, links := Trace(dir + "/far/sub"); real != filepath.Join(dir, "real/sub") || describe(links) != "link "+dir+"/far, link "+dir+"/near" {
		t.Errorf("got %s by %s", real, describe(links))
	}
	for _, name := range []string{"/loop", "/absent"} {
		if real, _ := Trace(dir + name); real != "" {
			t.Errorf("%s leads to %s", name, real)
		}
	}
}
