package links

import (
	"strings"
	"testing"
)

func TestFollow(t *testing.T) {
	tree := map[string]string{"/near": "real/sub", "/far": "/near/..", "/loop": "loop"}
	look := func(name, _ string) (string, bool) { return tree[name], name != "/closed" }
	for abs, want := range map[string][3]string{
		"/":           {"/", "", "/"},
		"//a/./b/":    {"/a/b", "", "/a/b"},
		"/near":       {"/real/sub", "/near", "/near"},
		"/near/":      {"/real/sub", "/near", "/real/sub"},
		"/near/../x":  {"/real/x", "/near", "/real/x"},
		"/far/absent": {"/real/absent", "/far /near", "/real/absent"},
		"/closed/x":   {"", "", ""},
		"/loop":       {"", strings.Repeat(" /loop", maxLinks)[1:], "/loop"},
	} {
		real, way := Follow(abs, look)
		unfollowed, _ := FollowFolder(abs, look)
		if got := [3]string{real, strings.Join(Paths(way), " "), unfollowed}; got != want {
			t.Errorf("%s: got %q, want %q", abs, got, want)
		}
	}
}
