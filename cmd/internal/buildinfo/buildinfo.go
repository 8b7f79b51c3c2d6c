// Package buildinfo says which source a binary was built from.
package buildinfo

import (
	"cmp"
	"runtime/debug"
	"strings"
	"time"
)

// The Makefile sets these with -ldflags -X, since VCS stamping may be switched off.
var release, commit string

// Version is the release, then a "commit:" line.
func Version() string {
	info, _ := debug.ReadBuildInfo()
	return describe(release, commit, cmp.Or(info, new(debug.BuildInfo)))
}

func describe(release, commit string, info *debug.BuildInfo) string {
	return cmp.Or(release, info.Main.Version, "(devel)") + "\ncommit: " +
		cmp.Or(commit, stampedCommit(info.Settings), pseudoCommit(info.Main.Version), "unknown")
}

func stampedCommit(settings []debug.BuildSetting) string {
	var revision, dirty string
	for _, setting := range settings {
		switch {
		case setting.Key == "vcs.revision":
			revision = setting.Value
		case setting.Key == "vcs.modified" && setting.Value == "true":
			dirty = "-dirty"
		}
	}
	if revision == "" {
		return ""
	}
	return revision + dirty
}

// pseudoCommit reads a version such as v0.0.0-20260102150405-0123456789ab, which is
// all that `go install module@branch` records.
func pseudoCommit(version string) string {
	const layout, hashLength = "20060102150405", 12
	version, _, _ = strings.Cut(version, "+")
	parts := strings.FieldsFunc(version, func(r rune) bool { return r == '-' || r == '.' })
	if len(parts) < 2 {
		return ""
	}
	when, hash := parts[len(parts)-2], parts[len(parts)-1]
	if _, err := time.Parse(layout, when); err != nil || len(hash) != hashLength {
		return ""
	}
	return hash
}
