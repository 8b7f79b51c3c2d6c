package toolchain

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const privateGoDownloads = "go/pkg/mod/cache/download"

// findGo gives Go a private module cache that is filled from the host's
// downloads first, and from the user's own proxies after that.
func (f *finder) findGo() {
	user := f.settings(f.location("GOENV", ".config/go/env"))
	setting := func(name string) string { return cmp.Or(f.env.Get(name), goSetting(user, name)) }

	var file strings.Builder
	for _, name := range []string{"GOFLAGS", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOINSECURE", "GOTOOLCHAIN", "GOEXPERIMENT", "CGO_ENABLED"} {
		if value := withoutUserinfo(setting(name)); value != "" && !hasCredential(value) && !strings.Contains(value, "\n") {
			file.WriteString(name + "=" + value + "\n")
		}
	}
	proxy := withoutUserinfo(setting("GOPROXY"))
	gopath, _, _ := strings.Cut(cmp.Or(setting("GOPATH"), filepath.Join(f.home, "go")), ":")
	cache := cmp.Or(setting("GOMODCACHE"), filepath.Join(gopath, "pkg/mod"))
	if downloads, ok := f.grantPath(filepath.Join(cache, "cache/download")); ok {
		proxy = fileProxy(downloads) + "," + cmp.Or(proxy, f.defaultGoProxy())
		if setting("GOPRIVATE") != "" || setting("GONOPROXY") != "" {
			f.seedFromLockfiles("go.sum", downloads, linkGoModules)
		}
		if f.look(filepath.Join(downloads, "golang.org/toolchain")).exists {
			f.seedGoChecksums(downloads, filepath.Join(gopath, "pkg/sumdb"))
		}
	}
	if proxy != "" && !strings.Contains(proxy, "\n") {
		file.WriteString("GOPROXY=" + proxy + "\n")
	}
	f.seedFile(".config/go/env", file.String())
}

// fileProxy escapes the separators of GOPROXY too.
func fileProxy(dir string) string {
	return strings.NewReplacer(",", "%2C", "|", "%7C").Replace((&url.URL{Scheme: "file", Path: dir}).String())
}

func goSetting(file, name string) string {
	for line := range strings.Lines(file) {
		if value, ok := strings.CutPrefix(line, name+"="); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// defaultGoProxy reads the default from the go.env of an installed Go.
func (f *finder) defaultGoProxy() string {
	var roots []string
	for _, dir := range f.needs.Path {
		if program, ok := f.resolve(filepath.Join(dir, "go")); ok {
			roots = append(roots, filepath.Dir(filepath.Dir(program)))
			break
		}
	}
	roots = append(roots, f.env.Get("GOROOT"), "/snap/go/current")
	for _, root := range roots {
		if proxy := goSetting(f.settings(filepath.Join(root, "go.env")), "GOPROXY"); proxy != "" {
			return withoutUserinfo(proxy)
		}
	}
	// The go on PATH is a manager's shim.
	for _, root := range f.managerRoots {
		for _, pattern := range []string{"installs/go/*/go.env", "installs/golang/*/go/go.env", "versions/*/go.env"} {
			files, _ := filepath.Glob(filepath.Join(root, pattern))
			for _, file := range files {
				if proxy := goSetting(f.settings(file), "GOPROXY"); proxy != "" {
					return withoutUserinfo(proxy)
				}
			}
		}
	}
	return "direct"
}

// linkGoModules serves private modules, for which Go asks no proxy.
func linkGoModules(h *privateHome, downloads, goSum string) error {
	var errs []error
	for line := range strings.Lines(goSum) {
		fields := strings.Fields(line)
		if len(fields) != 3 {
			continue
		}
		suffixes := []string{".zip", ".ziphash"}
		version, isMod := strings.CutSuffix(fields[1], "/go.mod")
		if isMod {
			suffixes = []string{".mod", ".info"}
		}
		for _, suffix := range suffixes {
			if name := escapeGoPath(fields[0] + "/@v/" + version + suffix); filepath.IsLocal(name) {
				errs = append(errs, h.link(filepath.Join(privateGoDownloads, name), filepath.Join(downloads, name)))
			}
		}
	}
	return errors.Join(errs...)
}

// escapeGoPath spells capitals as the module cache does.
func escapeGoPath(path string) string {
	var escaped strings.Builder
	for _, r := range path {
		if 'A' <= r && r <= 'Z' {
			escaped.WriteByte('!')
			r += 'a' - 'A'
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

// seedGoChecksums lets Go verify, offline, a toolchain that the host downloaded:
// no go.sum vouches for those, so it needs the checksum database's answers.
func (f *finder) seedGoChecksums(downloads, heads string) {
	for _, database := range list(filepath.Join(downloads, "sumdb"), 4) {
		name := database.Name()
		head, ok := f.resolve(filepath.Join(heads, name, "latest"))
		if !ok {
			continue
		}
		f.seed(func(h *privateHome) error {
			return h.once("go-sumdb-"+name, []string{head}, func() error {
				errs := []error{h.write(filepath.Join("go/pkg/sumdb", name, "latest"), readRegular(os.OpenFile, head, maxSettings))}
				for _, part := range []string{"lookup/golang.org", "tile"} {
					errs = append(errs, h.linkTree(filepath.Join(privateGoDownloads, "sumdb", name, part), filepath.Join(downloads, "sumdb", name, part)))
				}
				return errors.Join(errs...)
			})
		})
	}
}
