package policy

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// WriteElsewhere is the remedy for a write that only too wide a grant would allow.
const WriteElsewhere = "write in the project, $HOME or $TMPDIR instead"

// Narrowest returns the smallest permit under which a read, write or delete of a path would work. There
// is none if a rule denies the act, or if it would take a system folder or all of HOME. lstat looks at the host.
func (p *Plan) Narrowest(c Class, name string, lstat func(string) (fs.FileInfo, error)) (Permit, bool) {
	if !p.Check(c, name).Liftable() {
		return Permit{}, false
	}
	exists := func(name string) bool { _, err := lstat(name); return err == nil }
	permit := Permit{Operation: OpWrite, Target: path.Clean(name)}
	switch dotGit := path.Join(p.Project, ".git"); {
	case c == Read:
		permit.Operation = OpRead
		if !exists(name) {
			return Permit{}, false
		}
	case abspath.Within(dotGit, name) || abspath.WithinAny(p.GitDirs, name):
		permit.Target = dotGit // git never writes just one of its files
	case abspath.Within(p.Project, name):
		// The broker can grant a name in the project before it exists, but the next temporary name will be another.
		for dir := permit.Target; dir != p.Project; dir = path.Dir(dir) {
			if base := path.Base(dir); base == "__pycache__" || looksTemporary(base) && !exists(dir) {
				permit.Target = path.Dir(dir)
			}
		}
	default:
		// Elsewhere only what exists can be granted, and removing a name changes its folder.
		if c == Delete {
			permit.Target = path.Dir(permit.Target)
		}
		for permit.Target != "/" && !exists(permit.Target) {
			permit.Target = path.Dir(permit.Target)
		}
	}
	return permit, !p.TooWide(permit)
}

// TooWide reports whether a path is more than paddock will ever suggest: a system folder, a write to
// the system or a toolchain, or a folder that holds HOME, the project or every program's settings.
func (f *Facts) TooWide(permit Permit) bool {
	name := permit.Target
	if abspath.Within(f.Project, name) {
		return false
	}
	if abspath.Within(name, f.Home) || abspath.Within(name, f.Project) || permit.Operation == OpWrite && abspath.WithinAny(f.System, name) {
		return true
	}
	if rest, inHome := strings.CutPrefix(name, f.Home+"/"); inHome && f.Home != "" {
		return slices.Contains([]string{".cache", ".config", ".local", ".local/bin", ".local/share", ".local/state"}, rest)
	}
	parts := strings.Split(name[1:], "/")
	switch parts[0] {
	case "bin", "boot", "dev", "etc", "lib", "lib32", "lib64", "libx32", "proc", "sbin", "sys", "usr":
		return true
	case "home", "run", "var":
		return len(parts) <= 2
	case "media", "mnt", "nix", "opt", "root", "snap", "srv", "tmp":
		return len(parts) == 1
	}
	return false
}

// looksTemporary recognises the names that mkstemp, editors and atomic writers make up.
func looksTemporary(name string) bool {
	if strings.HasSuffix(name, "~") || strings.HasPrefix(name, ".#") || len(name) == len("sedXXXXXX") && strings.HasPrefix(name, "sed") && !strings.Contains(name, ".") {
		return true
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return name != "tmp" && name != "temp" && slices.ContainsFunc(words, func(word string) bool {
		lower := strings.ToLower(word)
		return strings.HasPrefix(lower, "tmp") && lower != "tmpl" || slices.Contains([]string{"temp", "swp", "swx", "part"}, lower) || looksRandom(word)
	})
}

// looksRandom reports whether a word is a process id or a time, or changes between cases and digits too often to be language.
func looksRandom(word string) bool {
	if strings.Trim(word, "0123456789") == "" {
		return len(word) >= 5
	}
	changes, last := 0, ' '
	for _, r := range word {
		if last != ' ' && (unicode.IsDigit(r) != unicode.IsDigit(last) || unicode.IsUpper(r) && unicode.IsLower(last)) {
			changes++
		}
		last = r
	}
	return len(word) >= 6 && changes >= 2 && changes*4 >= len(word)
}
