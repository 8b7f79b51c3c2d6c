package volume

import "testing"

func TestToHost(t *testing.T) {
	m := Map{"/": "", "/work": "/home/me/repo", "/work/tmp": "", "/work/tmp/data": "/data", "/host": "/"}
	for inside, want := range map[string]struct {
		host   string
		onHost bool
	}{
		"/work": {"/home/me/repo", true}, "/work/a/b": {"/home/me/repo/a/b", true}, "/host/etc": {"/etc", true},
		"/work/tmp/a": {"/home/me/repo/tmp/a", false}, "/work/tmp/data/a": {"/data/a", true},
		"/worker": {}, "/": {}, "": {},
	} {
		if host, onHost := m.ToHost(inside); host != want.host || onHost != want.onHost {
			t.Errorf("%q is at %q, %v", inside, host, onHost)
		}
	}
}
