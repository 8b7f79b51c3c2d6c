package load

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// ignoresCase reports whether case is ignored in the project, in a folder that a deny of any role
// starts in, or around a folder of paddock's own that lies in a write grant.
func (l *loaded) ignoresCase() bool {
	folders := map[string]bool{l.Project: true}
	for _, p := range l.everyRole {
		for _, r := range p.Rules {
			switch {
			case !isPathRule(r):
			case r.Action == policy.Deny:
				l.facts.Locate(r, func(base, wildcard string) {
					if base = l.realPath(base); wildcard == "" {
						base = filepath.Dir(base)
					}
					folders[base] = true
				})
			case r.Class != policy.Read && grants(r):
				l.facts.Locate(r, func(base, _ string) {
					for _, own := range []string{l.ConfigDir, l.TrustDir} {
						if real, _ := l.resolver.resolve(own); own != "" && abspath.Within(l.realPath(base), real) {
							folders[filepath.Dir(real)] = true
						}
					}
				})
			}
		}
	}
	for dir := range folders {
		for {
			ignores, known := tryCase(dir)
			if ignores {
				return true
			}
			if dir = filepath.Dir(dir); known || dir == "/" {
				break
			}
		}
	}
	return false
}

// tryCase looks up one of a folder's names in other capitals. A mount's type does not tell: FUSE
// and 9p pass on whatever lies behind them, and ext4 decides folder by folder.
func tryCase(dir string) (ignores, known bool) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return false, false
	}
	defer folder.Close()
	exists := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	name := ".git" // the best witness, since no sandbox can take it away meanwhile
	for otherCase(name) == name || !exists(name) {
		next, err := folder.Readdirnames(1)
		if err != nil {
			return false, false
		}
		name = next[0]
	}
	if !exists(otherCase(name)) {
		return false, true
	}
	entries, _ := os.ReadDir(dir)
	listed := func(name string) bool {
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
	}
	return !listed(name) || !listed(otherCase(name)), true
}

// otherCase changes only ASCII names, on which all file systems agree.
func otherCase(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return name
	}
	if upper := strings.ToUpper(name); upper != name {
		return upper
	}
	return strings.ToLower(name)
}
