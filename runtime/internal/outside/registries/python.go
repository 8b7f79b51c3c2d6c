package registries

import (
	"cmp"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// pipDefaults prints pip's own index and the host of its files. Without pip, Python may still carry pip's wheel.
const pipDefaults = `
import glob, sys, sysconfig
for folder in sysconfig.get_path("stdlib") + "/ensurepip/_bundled", sysconfig.get_config_var("WHEEL_PKG_DIR"):
    sys.path += glob.glob(folder + "/pip-*.whl") if folder else []
from pip._internal.models.index import PyPI
print(PyPI.simple_url)
print("https://" + PyPI.file_storage_domain)
`

// python covers pip and uv, which have the same default.
func (p Person) python() (f found) {
	values := p.values("/etc/xdg/pip/pip.conf", "/etc/pip.conf", p.Home+"/.pip/pip.conf", p.config("pip/pip.conf"), p.Env.Get("PIP_CONFIG_FILE"))
	main := cmp.Or(p.Env.Get("PIP_INDEX_URL"), values["index-url"], values["index_url"])
	f.chosen = urlsIn(main + " " + cmp.Or(p.Env.Get("PIP_EXTRA_INDEX_URL"), values["extra-index-url"], values["extra_index_url"]))
	uv, uvHasMain := p.uv()
	f.chosen = append(f.chosen, uv...)

	defaults := p.ask([]string{"python3", "-I", "-B", "-c", pipDefaults})
	namesDefault := len(defaults) > 0 && slices.ContainsFunc(f.chosen, func(url string) bool { return publicPart(url) == defaults[0] })
	if main == "" || namesDefault || !uvHasMain && p.program("uv") != "" {
		f.defaults = defaults
	}
	return f
}

func (p Person) uv() (urls []string, hasMain bool) {
	main := cmp.Or(p.Env.Get("UV_DEFAULT_INDEX"), p.Env.Get("UV_INDEX_URL"))
	urls, hasMain = urlsIn(main+" "+p.Env.Get("UV_INDEX")+" "+p.Env.Get("UV_EXTRA_INDEX_URL")), main != ""
	for _, file := range []string{"/etc/uv/uv.toml", cmp.Or(p.Env.Get("UV_CONFIG_FILE"), p.config("uv/uv.toml"))} {
		var settings struct {
			Main  string   `toml:"index-url"`
			Extra []string `toml:"extra-index-url"`
			Index []struct {
				URL     string
				Default bool
			}
		}
		if toml.Unmarshal([]byte(p.read(file)), &settings) != nil {
			continue
		}
		urls, hasMain = append(append(urls, settings.Main), settings.Extra...), hasMain || settings.Main != ""
		for _, index := range settings.Index {
			urls, hasMain = append(urls, index.URL), hasMain || index.Default
		}
	}
	return urls, hasMain
}
