package registries

import (
	"archive/zip"
	"cmp"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

func (p Person) golang() (f found) {
	user := p.values(cmp.Or(p.Env.Get("GOENV"), p.config("go/env")))
	for _, name := range []string{"GOPROXY", "GOSUMDB"} {
		if value := cmp.Or(p.Env.Get(name), user[name]); value != "" {
			f.chosen = append(f.chosen, goURLs(value)...)
		} else if program := p.program("go"); program != "" {
			f.defaults = append(f.defaults, p.remember(name+stamps([]string{program}), func() []string {
				output, _ := run(p.toolEnv().Set("GOENV", "off"), program, "env", name)
				if len(strings.Fields(output)) != 1 {
					return nil
				}
				return goURLs(output)
			})...)
		}
	}
	return f
}

// goURLs reads a list of proxies, or a checksum database: a name, perhaps with +key, and then perhaps a URL.
func goURLs(value string) (urls []string) {
	for _, entry := range strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == '|' }) {
		words := strings.Fields(entry)
		if len(words) == 0 {
			continue
		}
		if last := words[len(words)-1]; strings.Contains(last, "://") {
			urls = append(urls, last)
		} else if name, _, _ := strings.Cut(last, "+"); strings.ContainsAny(name, ".:") {
			urls = append(urls, "https://"+name)
		}
	}
	return urls
}

func (p Person) gem() (f found) {
	files := []string{"/etc/gemrc", p.Home + "/.gemrc", p.config("gem/gemrc")}
	f.defaults = p.ask([]string{"gem", "sources", "--list"}, files...)
	for _, file := range files {
		for line := range strings.Lines(p.read(file)) {
			if strings.HasPrefix(strings.TrimSpace(line), "- ") {
				f.chosen = append(f.chosen, urlsIn(line)...)
			}
		}
	}
	for line := range strings.Lines(p.read(p.Home + "/.bundle/config")) {
		if key, value, _ := strings.Cut(line, ": "); strings.HasPrefix(key, "BUNDLE_MIRROR__") {
			f.chosen = append(f.chosen, urlsIn(value)...)
		}
	}
	return f
}

// maven reads the mirrors and repositories of the person's settings. Maven's default is in the
// parent of all projects, which one of its own archives holds.
func (p Person) maven() (f found) {
	program, mirrored := p.program("mvn"), false
	for _, block := range xmlElements(p.read(p.Home+"/.m2/settings.xml"), "mirror|repository|pluginRepository") {
		f.chosen = append(f.chosen, xmlElements(block, "url")...)
		for _, of := range xmlElements(block, "mirrorOf") {
			mirrored = mirrored || !strings.Contains(of, "!central") && !strings.Contains(of, "http") && (strings.Contains(of, "*") || strings.Contains(of, "central"))
		}
	}
	if mirrored || program == "" {
		return f
	}
	f.defaults = p.remember("maven"+stamps([]string{program}), func() (urls []string) {
		archives, _ := filepath.Glob(filepath.Join(filepath.Dir(filepath.Dir(abspath.Real(program))), "lib/maven-model-builder*.jar"))
		for _, path := range archives {
			if archive, err := zip.OpenReader(path); err == nil {
				parent, _ := fs.ReadFile(archive, "org/apache/maven/model/pom-4.0.0.xml")
				archive.Close()
				for _, block := range xmlElements(string(parent), "repository") {
					urls = append(urls, xmlElements(block, "url")...)
				}
			}
		}
		return urls
	})
	return f
}

// xmlElements returns the contents of the elements with one of these names, outside comments.
func xmlElements(text, names string) (contents []string) {
	if text == "" {
		return nil
	}
	for _, match := range regexp.MustCompile(`(?s)<!--.*?-->|<(?:`+names+`)>(.*?)</(?:`+names+`)>`).FindAllStringSubmatch(text, -1) {
		if match[1] != "" {
			contents = append(contents, match[1])
		}
	}
	return contents
}
