package registries

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// npmVariable is a setting from the environment. In a package's script npm exports the project's own
// settings under the same names, so there they do not count.
func (p Person) npmVariable(key string) string {
	if p.Env.Get("npm_lifecycle_event") != "" || p.Env.Get("npm_config_local_prefix") != "" {
		return ""
	}
	return cmp.Or(p.Env.Get("npm_config_"+key), p.Env.Get("NPM_CONFIG_"+strings.ToUpper(key)))
}

// expand fills in ${NAME}, as npm and Yarn do.
func (p Person) expand(text string) string { return os.Expand(text, p.Env.Get) }

// npm also stands for pnpm and Bun, which read its settings and share its default.
func (p Person) npm() (f found) {
	var files []string
	if node := p.program("node"); node != "" {
		files = append(files, filepath.Join(filepath.Dir(filepath.Dir(abspath.Real(node))), "etc/npmrc"))
	}
	files = append(files, "/etc/npmrc", p.npmVariable("globalconfig"), cmp.Or(p.npmVariable("userconfig"), p.Home+"/.npmrc"))
	values := p.values(files...)
	if main := cmp.Or(p.npmVariable("registry"), values["registry"]); main != "" {
		f.chosen = append(f.chosen, p.expand(main))
	} else {
		f.defaults = p.ask([]string{"npm", "config", "get", "registry"}, files...)
	}
	for _, values := range []map[string]string{values, p.values(p.config("pnpm/rc"), p.Home+"/.bunfig.toml")} {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry") || key == "registry" && p.npmVariable(key) == "" {
				f.chosen = append(f.chosen, urlsIn(p.expand(values[key]))...)
			}
		}
	}
	return f
}

func (p Person) yarn() (f found) {
	files := []string{p.Home + "/.yarnrc", p.Home + "/.yarnrc.yml"}
	hasMain := false
	for line := range strings.Lines(p.read(files[0]) + "\n" + p.read(files[1])) {
		if words := strings.Fields(strings.ReplaceAll(line, `"`, "")); len(words) > 1 && words[0][0] != '#' {
			if key := words[0]; key == "registry" || key == "npmRegistryServer:" || strings.HasSuffix(key, ":registry") {
				f.chosen = append(f.chosen, urlsIn(p.expand(words[1]))...)
				hasMain = hasMain || line[0] != ' ' && key[0] != '@'
			}
		}
	}
	if main := cmp.Or(p.Env.Get("YARN_NPM_REGISTRY_SERVER"), p.Env.Get("YARN_REGISTRY")); main != "" {
		f.chosen = append(f.chosen, main)
	} else if files = append(files, p.Home+"/.npmrc"); !hasMain && p.npmVariable("registry") == "" {
		// Yarn 1 has the first key, and later ones the second.
		if f.defaults = p.ask([]string{"yarn", "config", "get", "registry"}, files...); len(f.defaults) == 0 {
			f.defaults = p.ask([]string{"yarn", "config", "get", "npmRegistryServer"}, files...)
		}
	}
	return f
}
