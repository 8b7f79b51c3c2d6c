package buildinfo

import (
	"runtime/debug"
	"testing"
)

func TestEveryKindOfBuild(t *testing.T) {
	clean := []debug.BuildSetting{{Key: "vcs.revision", Value: "feed"}, {Key: "vcs.modified", Value: "false"}}
	dirty := []debug.BuildSetting{{Key: "vcs.revision", Value: "feed"}, {Key: "vcs.modified", Value: "true"}}
	for _, c := range []struct {
		release, commit, module string
		settings                []debug.BuildSetting
		want                    string
	}{
		{"1.2.3", "abc", "(devel)", clean, "1.2.3\ncommit: abc"},
		{"", "", "v1.0.0", clean, "v1.0.0\ncommit: feed"},
		{"", "", "(devel)", dirty, "(devel)\ncommit: feed-dirty"},
		{"", "", "v0.0.0-20260102150405-0123456789ab", nil, "v0.0.0-20260102150405-0123456789ab\ncommit: 0123456789ab"},
		{"", "", "v1.2.4-0.20260102150405-0123456789ab+dirty", nil, "v1.2.4-0.20260102150405-0123456789ab+dirty\ncommit: 0123456789ab"},
		{"", "", "v1.0.0-rc.1-0123456789ab", nil, "v1.0.0-rc.1-0123456789ab\ncommit: unknown"},
		{"", "", "v1.0.0", nil, "v1.0.0\ncommit: unknown"},
		{"", "", "", nil, "(devel)\ncommit: unknown"},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: c.module}, Settings: c.settings}
		if got := describe(c.release, c.commit, info); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
