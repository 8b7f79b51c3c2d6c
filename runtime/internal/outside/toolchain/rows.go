package toolchain

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// installedDir takes, in the private HOME, the programs that are installed inside.
const installedDir = ".paddock/installed"

// Cache is a folder of downloads that the host has.
type Cache struct {
	// Host is its real path, and Named the path by which the host's tool knows it.
	Host, Named string
	// Name is where the tool looks for it inside, below HOME, or "" if only by its path.
	Name string
	// Hidden and Indexes are relative to Host. See the type cache.
	Hidden, Indexes []string
}

// row is a tool with the host's text of its settings, which can move its caches.
type row struct {
	tool
	texts []string
}

func (f *finder) findTool(t tool) {
	r := row{tool: t}
	for _, s := range t.settings {
		r.texts = append(r.texts, f.settings(f.locate(s.place, nil)))
	}
	for _, p := range t.programs {
		if !f.findPrograms(p) {
			continue
		}
		if name, value, ok := strings.Cut(t.sets, "="); ok {
			f.setenv(name, value)
		}
		break
	}
	for _, c := range t.caches {
		for _, found := range f.expand(c) {
			f.findCache(found, f.locate(found.place, r.texts))
		}
	}
	for i := range t.settings {
		f.copySettings(r, i)
	}
	f.pass(strings.Fields(t.variables)...)
}

// locate returns the path of a place on the host, which need not exist.
func (f *finder) locate(p place, settingsTexts []string) string {
	for moved := range strings.FieldsSeq(p.moved) {
		name, below, _ := strings.Cut(moved, "/")
		value := f.env.Get(name)
		for _, text := range settingsTexts {
			value = cmp.Or(value, settingValue(text, name))
		}
		for _, home := range []string{"~/", "${user.home}/"} {
			if rest, ok := strings.CutPrefix(value, home); ok {
				value = filepath.Join(f.home, rest)
			}
		}
		// GOPATH is a list, of which the first entry takes the downloads.
		if value, _, _ = strings.Cut(value, ":"); filepath.IsAbs(value) {
			return filepath.Join(value, below)
		}
	}
	for _, xdg := range [][2]string{{".local/share/", "XDG_DATA_HOME"}, {".local/state/", "XDG_STATE_HOME"}, {".config/", "XDG_CONFIG_HOME"}, {".cache/", "XDG_CACHE_HOME"}} {
		if rest, ok := strings.CutPrefix(p.name, xdg[0]); ok && filepath.IsAbs(f.env.Get(xdg[1])) {
			return filepath.Join(f.env.Get(xdg[1]), rest)
		}
	}
	return filepath.Join(f.namedHome, p.name)
}

func (f *finder) findPrograms(p programs) bool {
	root, ok := f.resolve(f.locate(p.place, nil))
	if !ok || !f.grantParts(root, p.parts) {
		return false
	}
	f.managerRoots = append(f.managerRoots, root)
	f.setenv(p.moved, root)
	f.hideEach(root, p.checked)
	return true
}

func (f *finder) grantParts(root, parts string) bool {
	if parts == "" {
		return f.grant(root)
	}
	found := false
	for part := range strings.FieldsSeq(parts) {
		_, ok := f.grantPath(filepath.Join(root, part))
		found = found || ok
	}
	return found
}

// expand gives one cache for each match of a name with a wildcard.
func (f *finder) expand(c cache) (found []cache) {
	if !strings.Contains(c.name, "*") {
		return []cache{c}
	}
	for _, c.name = range matches(f.home, c.name) {
		found = append(found, c)
	}
	return found
}

func (f *finder) findCache(c cache, path string) {
	real, ok := f.resolve(path)
	overlaps := func(other Cache) bool { return abspath.Within(other.Host, real) || abspath.Within(real, other.Host) }
	if !ok || f.tooBroad(real) || f.holdsCredentials(real) || slices.ContainsFunc(f.needs.Caches, overlaps) {
		return
	}
	if info, err := os.Lstat(real); err != nil || !info.IsDir() {
		return
	}
	found := Cache{Host: real, Named: path, Name: c.name, Hidden: matches(real, c.hidden), Indexes: matches(real, c.indexes)}
	for _, link := range matches(real, c.hiddenTargets) {
		if target, ok := strings.CutPrefix(abspath.Real(filepath.Join(real, link)), real+"/"); ok && target != link {
			found.Hidden = append(found.Hidden, target)
		}
	}
	for _, name := range matches(real, c.checked) {
		if holdsCredential(filepath.Join(real, name)) {
			found.Hidden = append(found.Hidden, name)
		}
	}
	f.needs.Caches = append(f.needs.Caches, found)
	for _, name := range found.Hidden {
		f.needs.Secrets = append(f.needs.Secrets, filepath.Join(real, name))
	}
}

// findOwnCache follows a row of the policy's: a path that is absolute or starts with "~/".
func (f *finder) findOwnCache(path string) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(f.home, rest)
	}
	var c cache
	if rest, ok := strings.CutPrefix(path, f.home+"/"); ok {
		c.name = rest
	}
	f.findCache(c, path)
	if _, err := os.Stat(path); err == nil && !slices.ContainsFunc(f.needs.Caches, func(c Cache) bool { return abspath.Within(c.Host, abspath.Real(path)) }) {
		f.needs.Refused = append(f.needs.Refused, path)
	}
}

// matches lists the names below dir that the patterns stand for. A name without a wildcard need not exist.
func matches(dir, patterns string) (names []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		if !strings.Contains(pattern, "*") {
			names = append(names, pattern)
			continue
		}
		found, _ := fs.Glob(os.DirFS(dir), pattern) // the table's patterns are well formed
		names = append(names, found...)
	}
	return names
}

func (f *finder) copySettings(r row, i int) {
	s, text := r.settings[i], strings.TrimPrefix(r.texts[i], "\ufeff")
	if hasCredential(text) {
		// The host's own file may lie in a folder that is shown.
		f.hideIfVisible(f.locate(s.place, nil))
	}
	switch {
	case s.clean != nil && text != "":
		text = s.clean(text)
	case hasCredential(text):
		text = ""
	}
	if s.adds == "" {
		f.seedFile(s.name, text)
		return
	}
	named := f.locate(r.caches[0].place, r.texts)
	f.seed(func(h *privateHome) error {
		path := named
		if !slices.ContainsFunc(h.Caches, func(c Cache) bool { return c.Named == named }) {
			path = filepath.Join(h.Inside, r.caches[0].name)
		}
		return h.seedFile(s.name, text+fmt.Sprintf(s.adds, path)+"\n")
	})
}

// redirectInstalls runs once PATH is known.
func (f *finder) redirectInstalls(t tool) {
	if t.installs[0] == "" || !f.visible(filepath.Join(f.home, t.installs[0])) {
		return
	}
	variable, below, _ := strings.Cut(t.installs[1], "/")
	installed := filepath.Join(f.layout.Home.Inside, installedDir)
	f.setenv(variable, filepath.Join(installed, below))
	f.addToPath(filepath.Join(installed, "bin"))
}

func (f *finder) findInstallations() {
	for name := range strings.FieldsSeq(inheritedFiles) {
		f.showAbove(filepath.Join(f.home, name))
	}
	for name := range strings.FieldsSeq(installVariables) {
		root, _, ok := f.trace(f.env.Get(name))
		if ok && f.grantPrefix(root) || abspath.Within(f.project, root) {
			f.setenv(name, root)
		}
	}
}

// showAbove shows a settings file of HOME to a project below HOME, unless it holds a credential.
func (f *finder) showAbove(path string) {
	if text := f.settings(path); abspath.Within(f.home, f.project) && text != "" && !hasCredential(text) {
		f.grantPath(path)
	}
}
